/* What every screen has around its panes, and the pages that stand in their place. */
#pragma once

#include "client/fetch/snapshot.h"
#include "client/top/canvas.h"
#include "client/top/keys.h"

/* Each of these draws at the top or the bottom of the area, and takes its lines off that. */
void border_header(struct canvas *canvas, struct area *area, const char *name, const char *facts,
		   const char *time);
void border_alarm(struct canvas *canvas, struct area *area, const char *prose);
void border_note(struct canvas *canvas, struct area *area, int style, const char *prose);

/* Pairs of a key and its meaning, then NULL. The last two pairs are the last to be left out. */
void border_keys(struct canvas *canvas, struct area *area, const char *const *hints);

/* Start from { 0 }. */
struct page {
	enum action shown; /* ACTION_HELP, ACTION_MISSING, or none */
	int top, lines, room;
};

/* Returns whether the key was for the page: it opens one, or one is open. */
bool page_act(struct page *page, enum action action);

/* Draws the page that is open, with its own keys. missing is the text for ACTION_MISSING. */
void page_draw(struct page *page, const char *missing, struct canvas *canvas, struct area area);

/* Adds what these snapshots lack or mark, and why. */
void page_add_missing(struct text *out, const struct snapshot *const *snapshots, size_t n,
		      int width);
