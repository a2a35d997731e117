/* What the panes are made of: rules, values, meters and plots. */
#pragma once

#include "client/render/cells.h"
#include "client/top/canvas.h"
#include "client/top/trend.h"

struct plot {
	const struct trend *trend; /* may be NULL */
	int lag; /* steps since the trend's newest value, which are drawn as a gap */
	const char *unit;
	int ink; /* INK_HEAT gives each line the shade of its height */
};

int paint_ink(const char *metric); /* the ink of the metric's family */

/* From 0 to N_SHADES - 1, for a value between 0 and top. */
int paint_shade(double value, double top);

/* A round number at or above highest, for the top of a scale. */
double paint_top(double highest, const char *unit);

/* Draws a rule that starts with a pane's key and name, and gives the pen after them. */
struct pen paint_title(struct pen line, char key, const char *name, bool focused);

/* The room that any value of this unit takes, its marks aside. */
int paint_value_width(const char *unit);

/* Draws the value and its marks, or the reason that there is none, at the right end. */
void paint_value(struct pen pen, const struct series *series, int style);

/* The same for a result alone. reason is the word for a missing one, or NULL. */
void paint_result(struct pen pen, const struct result *result, const char *unit, const char *reason,
		  int style);

void paint_meter(struct pen pen, double value, double top);

/* The highest of the values that fit the width; 0 if there is none. */
double paint_highest(const struct plot *plot, int width);

/* A column for each step, with the newest on the right. A gap is blank, and 0 is not. */
void paint_plot(struct canvas *canvas, struct area area, const struct plot *plot, double top);

/* The same, on a scale that suits the values. The scale of a share is always 100 %. */
void paint_sparkline(struct pen pen, int height, const struct plot *plot);
