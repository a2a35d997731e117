/* A screenful of characters. Everything is drawn here, and only terminal.c knows curses. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

#define N_SHADES 8

/* A style is one ink (a colour pair), ORed with any STYLE_ bits. */
enum {
	INK_PLAIN,
	INK_MUTED,
	INK_RULE,
	INK_ACCENT,
	INK_WARNING,
	INK_BAR,
	INK_ALARM,
	INK_CURSOR,
	INK_CPU,
	INK_TOPDOWN,
	INK_MEMORY,
	INK_POWER,
	INK_GPU,
	INK_HEAT, /* the coldest of N_SHADES */
	N_INKS = INK_HEAT + N_SHADES,

	INK_MASK = 0xff,
	STYLE_BOLD = 0x100,
};

struct cell {
	uint32_t code; /* 0 for the right half of a wide character */
	int style;
};

struct area {
	int x, y, width, height;
};

/* All zero is an empty ASCII canvas. terminal_open() sets unicode and shades. */
struct canvas {
	bool unicode; /* the locale is UTF-8; otherwise each character gets a stand-in from ASCII */
	bool shades;  /* there are enough colours for a value to be told by its colour alone */
	int width, height;
	struct cell *cells;
};

void canvas_reset(struct canvas *canvas, int width, int height); /* to blanks */
void canvas_free(struct canvas *canvas);

/*
 * Writes along one line, from x to before end; what does not fit is cut, with an ellipsis. Text may
 * be untrusted: control characters are escaped, and zero-width characters are replaced.
 */
struct pen {
	struct canvas *canvas;
	int x, y, end;
};

/* A pen for one line of the area. For a line outside the area, the pen has no room. */
struct pen pen_at(struct canvas *canvas, struct area area, int line);

/* Gives the next columns, or the last ones, to a pen of their own. */
struct pen pen_take(struct pen *pen, int width);
struct pen pen_take_end(struct pen *pen, int width);

int pen_room(const struct pen *pen);
int pen_measure(const struct pen *pen, const char *text);

void pen_add(struct pen *pen, int style, const char *text);
PRINTF_LIKE(3, 4) void pen_printf(struct pen *pen, int style, const char *format, ...);
void pen_add_end(struct pen *pen, int style, const char *text); /* from the right */
void pen_repeat(struct pen *pen, int style, uint32_t code, int n);
void pen_fill(struct pen pen, int style, uint32_t code);

/* Gives all that is in the pen's room this ink. */
void pen_highlight(struct pen pen, int ink);
