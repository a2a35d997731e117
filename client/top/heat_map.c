/* One metric over the CPUs, with each socket's CPUs together. */
#include "client/top/heat_map.h"

#include "client/render/units.h"
#include "client/top/paint.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define METER_WIDTH 30
#define CELLS_PER_BLOCK 8 /* the smallest cells have a gap after this many */

/* The series of one socket, or of all sockets. */
struct cell_group {
	const char *name; /* or NULL */
	const struct series **series;
	int n;
};

struct heat_map {
	struct cell_group *groups;
	size_t n_groups;
	int id_width;
	int run; /* how many of a socket's CPUs have consecutive numbers */
	double top;
};

struct map_layout {
	int pitch;    /* columns per cell; from METER_WIDTH on, a cell is a labelled meter */
	int per_cell; /* series averaged in each cell */
	int across, lines, label_width;
};

static int divide_up(int a, int b)
{
	return (a + b - 1) / b;
}

static const char *id_of(const struct series *series)
{
	return series->scope + strcspn(series->scope, "0123456789");
}

static int consecutive_cpus(const struct node_state *node)
{
	const struct idset *cpus = node->n_sockets ? &node->sockets->cpus : &(struct idset){ 0 };
	int first = idset_next(cpus, 0), n = 0;

	while (first >= 0 && idset_has(cpus, first + n))
		n++;
	return n;
}

/*
 * A line is labelled with its first number, so it should end where the numbers jump to the cores'
 * second threads. Failing that, lines of 16 or 64 are easier to count along.
 */
static int line_length(int most, int n, int run)
{
	int even = 1;

	for (int length = most; run < n && n > most && length > most / 2; length--)
		if (run && run % length == 0)
			return length;
	if (most > CELLS_PER_BLOCK)
		most -= most % CELLS_PER_BLOCK;
	while (even * divide_up(n, most) < n)
		even *= 2;
	return MIN(most, even);
}

static struct map_layout try_fit(const struct heat_map *map, int width, int pitch, int per_cell)
{
	struct map_layout fit = { .pitch = pitch, .per_cell = per_cell };
	int largest = 1;

	for (size_t g = 0; g < map->n_groups; g++)
		largest = MAX(largest, divide_up(map->groups[g].n, per_cell));
	if (pitch < METER_WIDTH)
		fit.label_width = map->id_width + 1 + (map->n_groups < 2 ? 1 : width < 84 ? 3 : 8);
	width -= fit.label_width;
	int most = MAX(pitch == 1 ? (width + 1) * CELLS_PER_BLOCK / (CELLS_PER_BLOCK + 1)
				  : width / pitch,
		       1);

	fit.across = line_length(most, largest, map->run % per_cell ? 0 : map->run / per_cell);
	if (pitch >= METER_WIDTH)
		fit.pitch = width / MAX(fit.across, 1);
	for (size_t g = 0; g < map->n_groups; g++)
		fit.lines += divide_up(divide_up(map->groups[g].n, per_cell), fit.across);
	return fit;
}

/* The largest cells that fit. With more groups than lines, none do. */
static struct map_layout best_fit(const struct heat_map *map, int width, int lines)
{
	static const int pitches[] = { METER_WIDTH, 5, 3, 2, 1 };
	struct map_layout fit = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(pitches) && (!i || fit.lines > lines); i++)
		fit = try_fit(map, width, pitches[i], 1);
	while (fit.lines > MAX(lines, (int)map->n_groups))
		fit = try_fit(map, width, 1, 2 * fit.per_cell);
	return fit;
}

static void map_free(struct heat_map *map)
{
	for (size_t g = 0; g < map->n_groups; g++)
		free(map->groups[g].series);
	free(map->groups);
}

int heat_map_height(const struct node_state *node, int width, int max_lines)
{
	struct heat_map map = { .id_width = 3, .run = consecutive_cpus(node) };
	double cpus = fmin(reply_number_at(node->status, "cpus"), IDSET_MAX_ID);
	size_t n = (int)node->n_sockets < max_lines ? MAX(node->n_sockets, 1) : 1;

	while (map.n_groups < n)
		ARRAY_PUSH(map.groups, map.n_groups)->n =
			node->status ? divide_up((int)fmax(cpus, 1), (int)n) : 1;
	int lines = best_fit(&map, width, MAX(max_lines - 1, 1)).lines;

	map_free(&map);
	return 1 + lines;
}

/* A core has the number of one of its CPUs. Returns n_sockets if the socket is unknown. */
static size_t socket_of(const struct node_state *node, const struct series *series)
{
	long id = strtol(id_of(series), NULL, 10);

	if (!string_after(series->scope, "cpu") && !string_after(series->scope, "core"))
		return node->n_sockets;
	size_t socket = 0;

	while (socket < node->n_sockets &&
	       (id > IDSET_MAX_ID || !idset_has(&node->sockets[socket].cpus, (int)id)))
		socket++;
	return socket;
}

static struct heat_map group_by_socket(const struct node_state *node,
				       const struct series_set *snapshot, int lines)
{
	struct heat_map map = { .run = consecutive_cpus(node) };
	bool apart = (int)node->n_sockets <= lines;
	double highest = 0;

	for (size_t socket = apart ? 0 : node->n_sockets; socket <= node->n_sockets; socket++) {
		struct cell_group group = { socket < node->n_sockets ? node->sockets[socket].name
								     : NULL };
		size_t n = 0;

		for (size_t i = 0; i < snapshot->n_series; i++) {
			const struct series *series = &snapshot->series[i];

			if (apart && socket_of(node, series) != socket)
				continue;
			*ARRAY_PUSH(group.series, n) = series;
			map.id_width = MAX(map.id_width, (int)strnlen(id_of(series), 5));
			highest = fmax(highest, series->results->value);
		}
		group.n = (int)n;
		if (n)
			*ARRAY_PUSH(map.groups, map.n_groups) = group;
	}
	const char *unit = snapshot->series->unit;
	const struct builtin *builtin = builtin_find(snapshot->series->metric);

	map.top = strcmp(unit, "share") == 0 && highest > 0.1 ? 1 : paint_top(highest, unit);
	if (builtin->of_hardware && builtin->level == LEVEL_CPU)
		map.top = 1; /* or an idle node would look hot */
	return map;
}

static uint32_t shade_glyph(const struct canvas *canvas, int shade)
{
	return canvas->shades && canvas->unicode ? L'▇' : (uint32_t)((int)L'▁' + shade);
}

static void draw_meter(const struct heat_map *map, const struct series *series, struct pen pen)
{
	pen_take(&pen, 2);
	struct pen name = pen_take(&pen, (int)(id_of(series) - series->scope) + map->id_width + 1);

	pen_add(&name, INK_MUTED, series->scope);
	paint_value(pen_take_end(&pen, series->reason ? pen_room(&pen)
						      : paint_value_width(series->unit) + 3),
		    series, INK_PLAIN);
	paint_meter(pen, series->results->value, map->top);
}

static void draw_cell(const struct heat_map *map, const struct series *const *series, int n,
		      struct pen pen)
{
	double sum = 0;
	int counted = 0;

	for (int i = 0; i < n; i++) {
		sum += series[i]->reason ? 0 : series[i]->results->value;
		counted += !series[i]->reason;
	}
	pen_take_end(&pen, pen_room(&pen) > 2);
	if (!counted) {
		pen_fill(pen, INK_MUTED, L'×');
		return;
	}
	int shade = paint_shade(sum / counted, map->top);

	pen_fill(pen, INK_HEAT + shade, shade_glyph(pen.canvas, shade));
}

static void draw_line(const struct heat_map *map, const struct cell_group *group, int first,
		      struct map_layout fit, struct pen line)
{
	struct pen label = pen_take(&line, fit.label_width);

	if (fit.label_width) {
		pen_take_end(&label, 1);
		pen_add_end(&label, INK_MUTED, id_of(group->series[first]));
		if (!first && group->name && map->n_groups > 1)
			pen_printf(&label, INK_PLAIN, "%s%s",
				   fit.label_width > map->id_width + 4 ? "socket" : "s",
				   group->name + strcspn(group->name, "0123456789"));
	}
	for (int i = 0; i < fit.across && first < group->n; i++, first += fit.per_cell) {
		pen_take(&line, fit.pitch == 1 && i && i % CELLS_PER_BLOCK == 0);
		struct pen pen = pen_take(&line, fit.pitch);

		if (fit.label_width)
			draw_cell(map, group->series + first, MIN(fit.per_cell, group->n - first),
				  pen);
		else
			draw_meter(map, group->series[first], pen);
	}
}

/* Adds a remark to the legend if there is room, and frees the remark. */
static void add_remark(struct pen *line, int style, char *remark)
{
	if (pen_measure(line, remark) + 3 <= pen_room(line)) {
		pen_take(line, 1);
		pen_printf(line, style, " %s ", remark);
	}
	free(remark);
}

static void draw_legend(const struct heat_map *map, const struct series_set *snapshot,
			struct map_layout fit, struct pen line)
{
	const struct series *lowest = NULL, *highest = NULL;
	const char *unit = snapshot->series->unit, *reason = NULL;
	int n_missing = 0, n_marked = 0;

	pen_printf(&line, INK_PLAIN, "%s ", snapshot->series->metric);
	pen_printf(&line, INK_MUTED, "by %.*s ",
		   (int)(id_of(snapshot->series) - snapshot->series->scope),
		   snapshot->series->scope);
	ARRAY_FOR_EACH(r, snapshot->series, snapshot->n_series) {
		const char *name = series_reason_name(r, r->reason);

		n_missing += name != NULL;
		n_marked += *result_mark(r->results) != '\0';
		if (r->reason)
			reason = !reason || strcmp(reason, name) == 0 ? name : "missing";
		lowest = !r->reason && (!lowest || r->results->value < lowest->results->value)
				 ? r
				 : lowest;
		highest = !r->reason && (!highest || r->results->value > highest->results->value)
				  ? r
				  : highest;
	}
	if (!fit.label_width)
		return;
	if (highest) {
		pen_add_end(&line, INK_MUTED, human_quantity(map->top, unit).text);
		pen_add_end(&line, INK_MUTED, " ");
		for (int shade = N_SHADES - 1; shade >= 0; shade--)
			pen_fill(pen_take_end(&line, 1), INK_HEAT + shade,
				 shade_glyph(line.canvas, shade));
		pen_add_end(&line, INK_MUTED, " 0 ");
	}
	if (fit.per_cell > 1)
		add_remark(&line, INK_MUTED, xasprintf("means of %d", fit.per_cell));
	if (reason && strcmp(reason, "-") != 0)
		add_remark(&line, INK_WARNING, xasprintf("× %d %s", n_missing, reason));
	if (n_marked)
		add_remark(&line, INK_WARNING, xasprintf("%d marked (u)", n_marked));
	for (int i = 0; i < 2 && highest; i++) {
		const struct series *r = i ? lowest : highest;

		add_remark(&line, INK_MUTED,
			   xasprintf("%s %s %s", i ? "min" : "max", r->scope,
				     human_quantity(r->results->value, unit).text));
	}
}

void heat_map_draw(const struct node_state *node, char key, struct canvas *canvas, struct area area)
{
	const struct latest_snapshot *latest = &node->latest[TOPIC_MAP];
	struct pen title = paint_title(pen_at(canvas, area, 0), key, "map", false);
	int line = 1;

	if (latest->problem || !latest->snapshot.n_series) {
		struct pen pen = pen_at(canvas, area, line);

		pen_printf(&pen, INK_MUTED, "  %s", latest->problem ?: "");
		return;
	}
	struct heat_map map = group_by_socket(node, &latest->snapshot, area.height - 1);
	struct map_layout fit = best_fit(&map, area.width, area.height - 1);

	draw_legend(&map, &latest->snapshot, fit, title);
	for (size_t g = 0; g < map.n_groups; g++)
		for (int first = 0; first < map.groups[g].n; first += fit.across * fit.per_cell)
			draw_line(&map, &map.groups[g], first, fit, pen_at(canvas, area, line++));
	map_free(&map);
}
