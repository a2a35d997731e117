/* What every screen has around its panes, and the text pages that replace the panes. */
#pragma once

#include "client/top/canvas.h"
#include "client/top/keys.h"
#include "model/series_set.h"

/* Each of these draws at the top or the bottom of the area, and shrinks the area by those lines. */
void border_header(struct canvas *canvas, struct area *area, const char *name, const char *facts,
		   const char *time);
void border_alarm(struct canvas *canvas, struct area *area, const char *message);
void border_note(struct canvas *canvas, struct area *area, int style, const char *message);

/* Pairs of a key and its meaning, then NULL. The last two pairs are the last to be left out. */
void border_keys(struct canvas *canvas, struct area *area, const char *const *hints);

/* A page of text that is shown in place of the panes. All zero is closed. */
struct text_page {
	enum action shown;    /* ACTION_HELP, ACTION_MISSING, or none */
	int top, lines, room; /* the first line shown, all lines, and the lines that fit */
};

/* Returns whether the action was consumed: it opens a page, or a page is open. */
bool text_page_act(struct text_page *page, enum action action);

/* Draws the page that is open, with its own keys. missing is the text for ACTION_MISSING. */
void text_page_draw(struct text_page *page, const char *missing, struct canvas *canvas,
		    struct area area);

/* Adds the footnotes on the missing and the flagged values of these snapshots. */
void text_page_add_missing(struct text *out, const struct series_set *const *snapshots, size_t n,
			   int width);
