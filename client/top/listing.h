/* A table that can be sorted and scrolled: of sockets, GPUs, jobs or hosts. */
#pragma once

#include "client/top/keys.h"
#include "client/top/paint.h"

/* The user's choice of row and sort column. These are kept by key, since rows and columns move. */
struct listing_cursor {
	char sort[256]; /* a column's key; if there is no such column, the first */
	bool reversed;	/* text goes up and numbers go down, unless this is set */
	char row[256];	/* the selected row's key */
	int index;	/* the selected row's index */
	int top, page;	/* the first row on the screen, and how many rows fit */
};

struct listing_column {
	const char *key;
	const char *unit; /* NULL for text */
	int rank;	  /* the lowest is on the left */
	int width;
	size_t index; /* among a row's entries */
};

struct listing_entry {
	const char *text;

	/* If text is NULL. Without a unit, the entry is empty. */
	struct result result;
	const char *unit, *reason;
};

struct listing_row {
	const char *key;
	struct listing_entry *entries;
	size_t n_entries;
	const char *tail; /* free text after the columns, or NULL */
	const char *note; /* a warning that stands in place of the entries, or NULL */
	bool last;	  /* it comes after the others, however they are sorted */
	struct plot plot; /* drawn after the columns, if it has a unit */
};

/* A listing borrows all strings but the rows' keys, so it is built anew for each drawing. */
struct listing {
	const char *name;  /* the title of the keys, which are the first column */
	const char *tail;  /* the title of the tails or plots, or NULL */
	const char *empty; /* what to say if there is no row, or NULL */
	bool keep_order;   /* metrics stay in the order of their arrival */
	char key;	   /* the key that zooms the pane, or ' ' */

	struct strset row_keys, column_keys;
	struct strset notes; /* owns the rows' notes that were made for this drawing */
	struct listing_row *rows;
	struct listing_column *columns;
	size_t n_rows, n_columns;
};

void listing_init(struct listing *listing, const char *name, bool keep_order);

/* Finds or adds a row. The pointer is valid until the next row is added. */
struct listing_row *listing_row(struct listing *listing, const char *key);

/* These columns come before the metrics. text may be NULL, and the value NaN. */
void listing_put_text(struct listing *listing, struct listing_row *row, const char *column,
		      const char *text);
void listing_put_number(struct listing *listing, struct listing_row *row, const char *column,
			struct result result, const char *unit);

/* A metric that no row can measure gets no column. */
void listing_put(struct listing *listing, struct listing_row *row, const struct series *series);

/* After either of these, nothing more can be put in. */
void listing_act(struct listing *listing, struct listing_cursor *cursor, enum action action);
void listing_draw(struct listing *listing, struct listing_cursor *cursor, bool focused,
		  struct canvas *canvas, struct area area);

void listing_free(struct listing *listing);
