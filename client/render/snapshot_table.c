/* One snapshot for people: a list of single values, and a matrix for each level that has more. */
#include "client/render/snapshot_table.h"

#include "client/render/cells.h"
#include "client/render/footnotes.h"
#include "client/render/group_list.h"
#include "client/render/units.h"

#include <string.h>
#include <sys/param.h>

#define MOST_SCOPE_COLUMNS 4
#define WIDEST_CELL 13

/* The series of one level. */
struct level_group {
	const struct series **series;
	size_t n;
};

struct snapshot_page {
	struct text *out;
	size_t width;
	bool fold;
	struct footnotes footnotes;
	struct strset legends;
};

void snapshot_table_add_hosts(const struct series_set *set, struct text *out)
{
	size_t n = set->answered.n;

	if (set->n_failed)
		text_printf(out, "%zu of %zu hosts", n, n + set->n_failed);
	else if (n > 1)
		text_printf(out, "%zu hosts", n);
	else
		text_add_printable(out, set->host);
}

static void add_value(struct table *table, const struct series *series)
{
	if (series->results->reason)
		table_add_missing(table, series_reason_name(series, series->results->reason));
	else
		table_add_quantity(table, series->results->value, series->unit);
}

void snapshot_table_add_cells(struct table *table, const struct series *series)
{
	const struct result *result = series->results;
	char *flags = flags_join(result->flags, ", ");

	add_value(table, series);
	if (result_has_gap(result))
		table_add_quantity(table, result->coverage, "share");
	else
		table_add_missing(table, "");
	table_add_text(table, result->reason ? result->detail : flags ?: "");
	free(flags);
}

static void finish_table(struct snapshot_page *page, struct table *table)
{
	table->width = page->width;
	text_add(page->out, "\n");
	table_render(table, FORMAT_TABLE, page->out);
	table_free(table);
}

static void add_list(struct snapshot_page *page, const struct level_group *group, bool with_scopes)
{
	struct table table = { .hide_empty_columns = true };
	static const char *const titles[] = { "METRIC", "SCOPE", "VALUE", "COVERAGE", "NOTE" };

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		table_add_column(&table, NULL, titles[i]);
	for (size_t i = 0; i < group->n; i++) {
		table_add_text(&table, group->series[i]->metric);
		table_add_text(&table, with_scopes ? group->series[i]->scope : "");
		snapshot_table_add_cells(&table, group->series[i]);
	}
	finish_table(page, &table);
}

/* A matrix or a list by group has no room for sentences, so they go under it. */
static void add_notes(struct snapshot_page *page, const struct series *series)
{
	/* Among all values, the word says enough about the ratio of something that was idle. */
	if (series->reason && !series->stand_in &&
	    !(page->fold && series->reason == REASON_UNDEFINED))
		footnotes_add_series(&page->footnotes, series);
	result_add_legends(series->results, &page->legends);
}

static void add_list_by_group(struct snapshot_page *page, const struct level_group *group)
{
	text_add(page->out, "\n");
	group_list_add(page->out, group->series, group->n, page->width);
	for (size_t i = 0; i < group->n; i++)
		add_notes(page, group->series[i]);
}

static void add_matrix_cell(struct snapshot_page *page, struct table *table,
			    const struct series *series)
{
	if (!series) {
		table_add_missing(table, "");
		return;
	}
	add_value(table, series);
	table_mark(table, result_mark(series->results));
	add_notes(page, series);
}

static size_t widest(const struct strset *texts)
{
	size_t width = 0;

	for (size_t i = 0; i < texts->n; i++)
		width = MAX(width, human_width(texts->list[i]));
	return width;
}

static bool fits_row_per_metric(const struct snapshot_page *page, const struct grid *grid)
{
	size_t width = widest(&grid->metrics);

	for (size_t i = 0; i < grid->scopes.n; i++)
		width += 2 + MAX(human_width(grid->scopes.list[i]), WIDEST_CELL);
	return grid->scopes.n <= MIN(grid->metrics.n, MOST_SCOPE_COLUMNS) &&
	       (!page->width || width <= page->width);
}

static void add_row_per_metric(struct snapshot_page *page, const struct grid *grid)
{
	struct table table = { 0 };

	table_add_column(&table, NULL, "METRIC");
	for (size_t scope = 0; scope < grid->scopes.n; scope++)
		table_add_column(&table, NULL, grid->scopes.list[scope]);
	for (size_t metric = 0; metric < grid->metrics.n; metric++) {
		table_add_text(&table, grid->metrics.list[metric]);
		for (size_t scope = 0; scope < grid->scopes.n; scope++)
			add_matrix_cell(page, &table, grid_at(grid, metric, scope));
	}
	finish_table(page, &table);
}

/* Takes as many metrics from first on as fit the width, and returns the next. */
static size_t add_row_per_scope(struct snapshot_page *page, const struct grid *grid, size_t first)
{
	struct table table = { 0 };
	size_t used = widest(&grid->scopes) + 1;
	size_t end = first;

	table_add_column(&table, NULL, grid->title);
	for (; end < grid->metrics.n; end++) {
		used += 2 + MAX(human_width(grid->metrics.list[end]), WIDEST_CELL);
		if (end > first && page->width && used > page->width)
			break;
		table_add_column(&table, NULL, grid->metrics.list[end]);
	}
	for (size_t scope = 0; scope < grid->scopes.n; scope++) {
		size_t metric = first;

		/* One kind of device may have two sets of metrics, as file systems do. */
		while (metric < end && !grid_at(grid, metric, scope))
			metric++;
		if (metric == end)
			continue;
		table_add_text(&table, grid->scopes.list[scope]);
		for (metric = first; metric < end; metric++)
			add_matrix_cell(page, &table, grid_at(grid, metric, scope));
	}
	finish_table(page, &table);
	return end;
}

static void add_group(struct snapshot_page *page, const struct level_group *group)
{
	bool one_node = !group->series[0]->host;
	struct grid grid;

	grid_init(&grid, group->series, group->n);
	bool whole = strcmp(grid.scopes.list[0], "node") == 0;

	if (one_node && whole && page->fold)
		add_list_by_group(page, group);
	else if (one_node && grid.scopes.n == 1)
		add_list(page, group, !whole);
	else if (one_node && fits_row_per_metric(page, &grid))
		add_row_per_metric(page, &grid);
	else
		for (size_t next = 0; next < grid.metrics.n;)
			next = add_row_per_scope(page, &grid, next);
	grid_free(&grid);
}

static void add_groups(struct snapshot_page *page, const struct series_set *snapshot)
{
	struct strset measurable = { 0 }, levels = { 0 };
	struct level_group *groups = xcalloc(snapshot->n_series, sizeof(*groups));

	find_measurable(snapshot, &measurable);
	for (size_t i = 0; i < snapshot->n_series; i++) {
		const struct series *series = &snapshot->series[i];

		if (page->fold && !strset_has(&measurable, series->metric)) {
			footnotes_add_series(&page->footnotes, series);
			continue;
		}
		char *level = xstrndup(series->scope, strcspn(series->scope, "0123456789:"));
		struct level_group *group = &groups[strset_add(&levels, level)];

		*ARRAY_PUSH(group->series, group->n) = series;
		free(level);
	}
	for (size_t i = 0; i < levels.n; i++) {
		add_group(page, &groups[i]);
		free(groups[i].series);
	}
	free(groups);
	strset_free(&levels);
	strset_free(&measurable);
}

void snapshot_table_add(struct text *out, const struct series_set *snapshot, bool fold,
			size_t width)
{
	struct snapshot_page page = {
		.out = out, .width = width, .fold = fold, .footnotes.brief = fold
	};

	snapshot_table_add_hosts(snapshot, out);
	text_printf(out, ", %s up to %s\n", human_quantity(snapshot->points->seconds, "s").text,
		    human_time(snapshot->points->time_ns, 0).text);
	add_groups(&page, snapshot);
	if (!snapshot->n_series)
		text_add(out,
			 "\nThere are no values, as when no job that you may see is running.\n");
	footnotes_add_legends(&page.legends, out);
	strset_free(&page.legends);
	footnotes_finish(&page.footnotes, width, out);
}
