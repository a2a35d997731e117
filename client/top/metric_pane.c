/* The node's own values. */
#include "client/top/metric_pane.h"

#include "client/render/units.h"
#include "client/top/paint.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define COLUMN_WIDTH 40
#define TALLEST_ROW 6
#define NUMBER_WIDTH 4

static struct plot plot_of(const struct node_state *node, const struct series *series)
{
	return (struct plot){ .trend = node_state_trend(node, series->metric),
			      .lag = latest_snapshot_lag(&node->latest[TOPIC_NODE], node->now_ns,
							 node->step_ns),
			      .unit = series->unit,
			      .ink = paint_ink(series->metric) };
}

int metric_pane_height(size_t n, int width)
{
	size_t columns = n > 6 ? (size_t)MAX(width / COLUMN_WIDTH, 1) : 1;

	return 1 + (int)((n + columns - 1) / columns);
}

/* The blanks after a value that put its number in line with the others. */
static int slack_of(const struct pen *pen, const struct series *series, int unit_width)
{
	struct quantity quantity = human_quantity(series->results->value, series->unit);

	if (series->reason)
		return strlen(series_reason_name(series, series->reason)) > NUMBER_WIDTH
			       ? 0
			       : unit_width;
	return unit_width - (*quantity.unit ? pen_measure(pen, quantity.unit) + 1 : 0);
}

/* Rows of more than one line have the value under the name, and leave more room for the plot. */
static void draw_column(const struct node_state *node, int first, int end, int selected, int tall,
			struct canvas *canvas, struct area area)
{
	struct pen line = pen_at(canvas, area, 0);
	int name_width = 0, number_width = 0, unit_width = 0, value_width = 0;

	for (int i = first; i < end; i++) {
		const struct series *series = node->metrics[i];
		struct quantity quantity = human_quantity(series->results->value, series->unit);
		int digits = MAX((int)strlen(quantity.number), NUMBER_WIDTH);

		name_width = MAX(name_width, pen_measure(&line, series->metric));
		number_width =
			MAX(number_width, digits + (int)strlen(result_mark(series->results)));
		unit_width = MAX(unit_width, paint_value_width(series->unit) - NUMBER_WIDTH);
		value_width =
			MAX(value_width,
			    pen_measure(&line, series_reason_name(series, series->reason) ?: ""));
	}
	value_width = MAX(value_width, number_width + unit_width);
	name_width = MIN(name_width, area.width - value_width - 4);
	for (int i = first; i < end; i++) {
		const struct series *series = node->metrics[i];
		struct plot plot = plot_of(node, series);
		int y = (i - first) * tall, name_line = y + MAX(tall - 2, 0);
		int left =
			tall > 1 ? 3 + MAX(name_width, value_width) : 4 + name_width + value_width;

		line = pen_at(canvas, area, name_line);
		struct pen name = pen_take(&line, name_width + 3), whole = name;

		pen_printf(&name, INK_PLAIN, "%s %s", i == selected ? "▸" : " ", series->metric);
		if (i == selected)
			pen_highlight(whole, INK_CURSOR);
		line = pen_at(canvas, area, y + tall - 1);
		struct pen value = pen_take(&line, left - 1);

		pen_take(&value, tall > 1 ? 0 : name_width + 2);
		if (tall == 1)
			pen_take_end(&value, slack_of(&value, series, unit_width));
		paint_value(value, series, STYLE_BOLD);
		line = pen_at(canvas, area, y);
		pen_take(&line, left);
		paint_sparkline(line, tall, &plot);
	}
}

int metric_pane_draw(const struct node_state *node, int selected, bool focused,
		     struct canvas *canvas, struct area area)
{
	int n = (int)node->n_metrics, lines = MAX(area.height - 1, 1);
	int columns = MAX(MIN(area.width / COLUMN_WIDTH, (n + lines - 1) / lines), 1);
	int page = lines * columns, first = selected / page * page, end = MIN(first + page, n);
	int tall = MIN(MAX(lines / MAX(n, 1), 1), TALLEST_ROW);
	struct pen title = paint_title(pen_at(canvas, area, 0), '1', "metrics", focused);

	if (n > page) {
		char range[48];

		snprintf(range, sizeof(range), " %d-%d of %d", first + 1, end, n);
		pen_add_end(&title, INK_MUTED, range);
	}
	for (int c = 0; c < columns; c++) {
		int width = (area.width + 1) / columns;

		draw_column(node, first + c * lines, MIN(first + (c + 1) * lines, end), selected,
			    tall, canvas,
			    (struct area){ .x = area.x + c * width,
					   .y = area.y + 1,
					   .width = width - 1,
					   .height = area.height - 1 });
	}
	return page;
}

static void draw_summary(const struct node_state *node, const struct plot *plot, int width,
			 struct pen line)
{
	double lowest = NAN, highest = NAN;
	char *span = xasprintf(
		"-%s", human_quantity((double)width * (double)node->step_ns / SECOND_NS, "s").text);

	for (int i = 0; i < width; i++) {
		lowest = fmin(lowest, trend_value(plot->trend, i - plot->lag));
		highest = fmax(highest, trend_value(plot->trend, i - plot->lag));
	}
	pen_add(&line, INK_MUTED, span);
	pen_add_end(&line, INK_MUTED, "now");
	free(span);
	char *range = xasprintf("min %s   max %s", human_quantity(lowest, plot->unit).text,
				human_quantity(highest, plot->unit).text);
	int slack = pen_room(&line) - pen_measure(&line, range);

	pen_take(&line, slack / 2);
	if (slack >= 4 && !isnan(lowest))
		pen_add(&line, INK_MUTED, range);
	free(range);
}

void metric_pane_chart(const struct node_state *node, const struct series *series,
		       struct canvas *canvas, struct area area)
{
	struct plot plot = plot_of(node, series);
	int axis = paint_value_width(series->unit) + 3;
	struct area inner = { .x = area.x + axis,
			      .y = area.y + 1,
			      .width = area.width - axis,
			      .height = area.height - 2 };
	double top = paint_top(paint_highest(&plot, inner.width), series->unit);
	struct pen line = pen_at(canvas, area, 0);

	pen_fill(line, INK_RULE, L'─');
	pen_printf(&line, plot.ink | STYLE_BOLD, "%s ", series->metric);
	pen_printf(&line, INK_MUTED, "%s ", node_state_description(node, series->metric));
	for (int y = 0; y < inner.height; y++) {
		line = pen_at(canvas, area, 1 + y);
		struct pen label = pen_take(&line, axis);

		pen_add_end(&label, INK_RULE, " │");
		if (y == 0 || y == inner.height - 1)
			pen_add_end(&label, INK_MUTED,
				    y ? "0" : human_quantity(top, series->unit).text);
		else if (inner.height >= 6 && y == inner.height / 2 && inner.height % 2 == 0)
			pen_add_end(&label, INK_MUTED, human_quantity(top / 2, series->unit).text);
	}
	plot.ink = canvas->shades ? INK_HEAT : plot.ink;
	paint_plot(canvas, inner, &plot, top);
	line = pen_at(canvas, area, area.height - 1);
	pen_take(&line, axis);
	draw_summary(node, &plot, inner.width, line);
}
