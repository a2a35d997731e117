/* One snapshot for people: a list of single values, and a matrix for each level that has more. */
#include "client/render/snapshot_table.h"

#include "client/render/footnotes.h"
#include "client/render/grid.h"
#include "client/render/units.h"

#include <string.h>
#include <sys/param.h>

#define MOST_SCOPE_COLUMNS 4
#define WIDEST_CELL 13

/* The readings of one level. */
struct group {
	const struct reading **readings;
	size_t n;
};

struct sheet {
	struct text *out;
	size_t width;
	struct footnotes footnotes;
	struct strset legends;
};

static void add_value(struct table *table, const struct reading *reading)
{
	if (reading->reason)
		table_add_missing(table, reading->reason);
	else
		table_add_quantity(table, reading->value, reading->unit);
}

void snapshot_table_add_cells(struct table *table, const struct reading *reading)
{
	char *flags = reply_join(reading->flags, ", ");

	add_value(table, reading);
	if (reading_is_partial(reading))
		table_add_quantity(table, reading->coverage, "share");
	else
		table_add_missing(table, "");
	table_add_text(table, reading->reason ? reading->detail : flags);
	free(flags);
}

static void finish_table(struct sheet *sheet, struct table *table)
{
	table->width = sheet->width;
	text_add(sheet->out, "\n");
	table_render(table, FORMAT_TABLE, sheet->out);
	table_free(table);
}

static void add_list(struct sheet *sheet, const struct group *group, bool with_scopes)
{
	struct table table = { .hide_empty_columns = true };
	static const char *const titles[] = { "METRIC", "SCOPE", "VALUE", "COVERAGE", "NOTE" };

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		table_add_column(&table, NULL, titles[i]);
	for (size_t i = 0; i < group->n; i++) {
		table_add_text(&table, group->readings[i]->metric);
		table_add_text(&table, with_scopes ? group->readings[i]->scope : "");
		snapshot_table_add_cells(&table, group->readings[i]);
	}
	finish_table(sheet, &table);
}

/* A matrix has no room for sentences, so they go under it. */
static void add_matrix_cell(struct sheet *sheet, struct table *table, const struct reading *reading)
{
	if (!reading) {
		table_add_missing(table, "");
		return;
	}
	add_value(table, reading);
	table_mark(table, reading_mark(reading));
	if (reading->reason && !reading->silent)
		footnotes_add(&sheet->footnotes, reading->metric, reading->reason, reading->detail);
	reading_add_legends(reading, &sheet->legends);
}

static void add_row_per_metric(struct sheet *sheet, const struct grid *grid)
{
	struct table table = { 0 };

	table_add_column(&table, NULL, "METRIC");
	for (size_t scope = 0; scope < grid->scopes.n; scope++)
		table_add_column(&table, NULL, grid->scopes.list[scope]);
	for (size_t metric = 0; metric < grid->metrics.n; metric++) {
		table_add_text(&table, grid->metrics.list[metric]);
		for (size_t scope = 0; scope < grid->scopes.n; scope++)
			add_matrix_cell(sheet, &table, grid_at(grid, metric, scope));
	}
	finish_table(sheet, &table);
}

/* Takes as many metrics from first on as fit the width, and returns the next. */
static size_t add_row_per_scope(struct sheet *sheet, const struct grid *grid, size_t first)
{
	struct table table = { 0 };
	size_t used = human_width(grid->scopes.list[grid->scopes.n - 1]) + 1;
	size_t end = first;

	table_add_column(&table, NULL, grid->title);
	for (; end < grid->metrics.n; end++) {
		used += 2 + MAX(human_width(grid->metrics.list[end]), WIDEST_CELL);
		if (end > first && sheet->width && used > sheet->width)
			break;
		table_add_column(&table, NULL, grid->metrics.list[end]);
	}
	for (size_t scope = 0; scope < grid->scopes.n; scope++) {
		table_add_text(&table, grid->scopes.list[scope]);
		for (size_t metric = first; metric < end; metric++)
			add_matrix_cell(sheet, &table, grid_at(grid, metric, scope));
	}
	finish_table(sheet, &table);
	return end;
}

static void add_group(struct sheet *sheet, const struct group *group)
{
	bool one_node = !group->readings[0]->host;
	struct grid grid;

	grid_init(&grid, group->readings, group->n);
	if (one_node && grid.scopes.n == 1)
		add_list(sheet, group, strcmp(grid.scopes.list[0], "node") != 0);
	else if (one_node && grid.scopes.n <= MIN(grid.metrics.n, MOST_SCOPE_COLUMNS))
		add_row_per_metric(sheet, &grid);
	else
		for (size_t next = 0; next < grid.metrics.n;)
			next = add_row_per_scope(sheet, &grid, next);
	grid_free(&grid);
}

static void add_groups(struct sheet *sheet, const struct snapshot *snapshot, bool fold)
{
	struct strset measurable = { 0 }, levels = { 0 };
	struct group *groups = xcalloc(snapshot->n_readings, sizeof(*groups));

	grid_find_measurable(snapshot, &measurable);
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];

		if (fold && !strset_has(&measurable, reading->metric)) {
			footnotes_add(&sheet->footnotes, reading->metric, reading->reason,
				      reading->detail);
			continue;
		}
		char *level = xstrndup(reading->scope, strcspn(reading->scope, "0123456789:"));
		struct group *group = &groups[strset_add(&levels, level)];

		*ARRAY_PUSH(group->readings, group->n) = reading;
		free(level);
	}
	for (size_t i = 0; i < levels.n; i++) {
		add_group(sheet, &groups[i]);
		free(groups[i].readings);
	}
	free(groups);
	strset_free(&levels);
	strset_free(&measurable);
}

void snapshot_table_add(struct text *out, const struct snapshot *snapshot, bool fold, size_t width)
{
	struct sheet sheet = { out, width, { .brief = fold } };

	snapshot_add_hosts(snapshot, out);
	text_printf(out, ", %s up to %s\n", human_quantity(snapshot->seconds, "s").text,
		    human_time(snapshot->time_ns, 0).text);
	add_groups(&sheet, snapshot, fold);
	if (!snapshot->n_readings)
		text_add(out,
			 "\nThere are no values, as when no job that you may see is running.\n");
	footnotes_add_legends(&sheet.legends, out);
	strset_free(&sheet.legends);
	footnotes_finish(&sheet.footnotes, width, out);
}
