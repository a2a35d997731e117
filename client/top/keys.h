/* What a key asks for, whichever key it was. */
#pragma once

#include <stddef.h>

enum action {
	ACTION_NONE, /* no key is waiting */
	ACTION_OTHER,
	ACTION_QUIT,
	ACTION_BACK,
	ACTION_OPEN,
	ACTION_HELP,
	ACTION_MISSING,
	ACTION_UP,
	ACTION_DOWN,
	ACTION_PAGE_UP,
	ACTION_PAGE_DOWN,
	ACTION_FIRST,
	ACTION_LAST,
	ACTION_LEFT,
	ACTION_RIGHT,
	ACTION_NEXT_PANE,
	ACTION_PREVIOUS_PANE,
	ACTION_NEXT_METRIC,
	ACTION_PREVIOUS_METRIC,
	ACTION_COARSER,
	ACTION_FINER,
	ACTION_NEXT_SORT,
	ACTION_PREVIOUS_SORT,
	ACTION_REVERSE,
	ACTION_ZOOM, /* plus the number of a pane */
};

/* Where a key moves to among n things, of which a page is on the screen. */
int keys_move(enum action action, int place, int n, int page);

/* The text for '?'. */
extern const char keys_help[];
