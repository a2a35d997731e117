/* What a key asks for, whichever key it was. */
#pragma once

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

/* The index after a movement among n items, of which page fit on the screen. */
int keys_move(enum action action, int index, int n, int page);

/* The text for '?'. */
extern const char keys_help[];
