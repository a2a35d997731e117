/* Rules, values, meters and plots. */
#include "client/top/paint.h"

#include "client/render/units.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

int paint_ink(const char *metric)
{
	static const struct {
		const char *group;
		int ink;
	} inks[] = { { "topdown", INK_TOPDOWN },
		     { "memory", INK_MEMORY },
		     { "power", INK_POWER },
		     { "gpu", INK_GPU } };

	for (size_t i = 0; i < ARRAY_SIZE(inks); i++)
		if (strcmp(builtin_find(metric)->group ?: "", inks[i].group) == 0)
			return inks[i].ink;
	return INK_CPU;
}

static double part_of(double value, double top)
{
	return fmin(fmax(value / top, 0), 1);
}

int paint_shade(double value, double top)
{
	return MIN((int)(part_of(value, top) * N_SHADES), N_SHADES - 1);
}

double paint_top(double highest, const char *unit)
{
	static const double rounds[] = { 1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10 };

	if (!isnormal(highest) || highest < 0)
		return 1;
	double base = strcmp(unit, "B") == 0 ? pow(1024, floor(log2(highest) / 10)) : 1;
	size_t i = 0;

	base *= pow(10, floor(log10(highest / base)));
	while (i + 1 < ARRAY_SIZE(rounds) && rounds[i] * base < highest)
		i++;
	return strcmp(unit, "share") == 0 ? fmin(rounds[i] * base, 1) : rounds[i] * base;
}

struct pen paint_title(struct pen line, char key, const char *name, bool focused)
{
	pen_fill(line, INK_RULE, L'─');
	pen_printf(&line, focused ? INK_ACCENT | STYLE_BOLD : INK_MUTED, "%c%s", key,
		   focused && key != ' ' ? "▸" : " ");
	pen_printf(&line, (focused ? INK_ACCENT : INK_PLAIN) | STYLE_BOLD, "%s ", name);
	return line;
}

int paint_value_width(const char *unit)
{
	if (strcmp(unit, "s") == 0)
		return (int)strlen("10m 10s");
	if (strcmp(unit, "share") == 0 || strcmp(unit, "ratio") == 0)
		return (int)strlen("10.0 %");
	return (int)strlen(human_quantity(1234.5, unit).text) + (strcmp(unit, "B") == 0);
}

void paint_value(struct pen pen, const struct series *series, int style)
{
	paint_result(pen, series->results, series->unit, series_reason_name(series, series->reason),
		     style);
}

void paint_result(struct pen pen, const struct result *result, const char *unit, const char *reason,
		  int style)
{
	if (reason) {
		pen_add_end(&pen, INK_MUTED, reason);
		return;
	}
	struct quantity quantity = human_quantity(result->value, unit);

	/* A cut number would be a wrong one. */
	if (pen_measure(&pen, quantity.text) + (int)strlen(result_mark(result)) > pen_room(&pen)) {
		pen_add_end(&pen, INK_MUTED, "…");
		return;
	}
	if (*quantity.unit) {
		pen_add_end(&pen, INK_MUTED, quantity.unit);
		pen_add_end(&pen, INK_MUTED, " ");
	}
	pen_add_end(&pen, style, quantity.number);
	pen_add_end(&pen, INK_WARNING, result_mark(result));
}

void paint_meter(struct pen pen, double value, double top)
{
	int width = pen_room(&pen);

	if (isnan(value))
		return;
	pen_repeat(&pen, INK_HEAT + paint_shade(value, top), L'■',
		   (int)lround(part_of(value, top) * width));
	pen_fill(pen, INK_RULE, pen.canvas->shades && pen.canvas->unicode ? L'■' : L'·');
}

double paint_highest(const struct plot *plot, int width)
{
	double highest = 0;

	for (int i = 0; i < width; i++)
		highest = fmax(highest, trend_value(plot->trend, i - plot->lag));
	return highest;
}

void paint_plot(struct canvas *canvas, struct area area, const struct plot *plot, double top)
{
	for (int line = 0; line < area.height; line++) {
		struct pen pen = pen_at(canvas, area, line);
		int below = 8 * (area.height - 1 - line);
		int ink = plot->ink +
			  (plot->ink == INK_HEAT ? paint_shade(below + 4, 8 * area.height) : 0);

		for (int back = pen_room(&pen) - 1; back >= 0; back--) {
			double value = trend_value(plot->trend, back - plot->lag);
			int eighths = MAX((int)lround(part_of(value, top) * 8 * area.height), 1);
			struct pen cell = pen_take(&pen, 1);

			if (!isnan(value) && eighths > below)
				pen_fill(cell, ink,
					 (uint32_t)((int)L'▁' + MIN(eighths - below, 8) - 1));
		}
	}
}

void paint_sparkline(struct pen pen, int height, const struct plot *plot)
{
	/* The room at the top keeps a steady series apart from the one above it. */
	double top = strcmp(plot->unit, "share") == 0 ? 1 : paint_highest(plot, pen_room(&pen));
	double headroom = 8.0 * height / (7.0 * height - (height > 1));

	paint_plot(
		pen.canvas,
		(struct area){ .x = pen.x, .y = pen.y, .width = pen_room(&pen), .height = height },
		plot, (top > 0 ? top : 1) * headroom);
}
