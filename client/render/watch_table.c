/* Points in a row. Lines go out as they come, so column widths cannot depend on the values. */
#include "client/render/watch_table.h"

#include "base/log.h"
#include "client/render/cells.h"
#include "client/render/units.h"

#include <string.h>
#include <sys/param.h>

#define GAP 2
#define NARROWEST_COLUMN 11

/* One point in time on its way out. */
struct watch_page {
	struct grid grid;
	size_t point;
	struct time_text time;
	size_t scope_width; /* 0 if every value is the node's */
	bool *shown;	    /* for each metric */
};

static size_t column_width(const char *metric)
{
	return GAP + MAX(human_width(metric), NARROWEST_COLUMN);
}

static void note_left_out(struct watch_table *table, size_t n, const char *why)
{
	if (n)
		strset_printf(&table->notes, "left out %zu metric%s %s", n, n == 1 ? "" : "s", why);
}

static void arrange(struct watch_table *table, const struct series_set *set, struct grid *grid)
{
	const struct series **kept = xcalloc(set->n_series, sizeof(*kept));
	struct strset measurable = { 0 }, others = { 0 };
	size_t n = 0;

	find_measurable(set, &measurable);
	for (size_t i = 0; i < set->n_series; i++) {
		const struct series *series = &set->series[i];

		if (!table->fold || strset_has(&measurable, series->metric))
			kept[n++] = series;
		else
			strset_add(&others, series->metric);
	}
	note_left_out(table, others.n,
		      set->several ? "that none of these hosts can measure"
				   : "that this node cannot measure; see 'hwtally metrics'");
	grid_init(grid, kept, n);
	strset_free(&others);
	strset_free(&measurable);
	free(kept);
}

static size_t margin(const struct watch_page *page)
{
	return strlen(page->time.text) + (page->scope_width ? GAP + page->scope_width : 0);
}

/* Its headline, but the node's own metrics come after those of the level that was asked for. */
static int rank_of(const struct grid *grid, size_t metric)
{
	size_t node = strset_find(&grid->scopes, "node");
	bool of_node = node != SIZE_MAX && grid_at(grid, metric, node);

	return builtin_find(grid->metrics.list[metric])->headline + of_node * NO_RANKING;
}

static void choose_columns(struct watch_table *table, struct watch_page *page)
{
	const struct strset *metrics = &page->grid.metrics;
	size_t limit = table->fold && table->screen.columns ? table->screen.columns : SIZE_MAX;
	size_t used = margin(page), n_shown = 0;
	int *ranks = xcalloc(metrics->n, sizeof(*ranks));

	page->shown = xcalloc(metrics->n, sizeof(bool));
	for (size_t i = 0; i < metrics->n; i++)
		ranks[i] = rank_of(&page->grid, i);
	/* The best ranks are kept first when the screen cannot hold every metric. */
	for (int rank = 1; rank <= 2 * NO_RANKING; rank++) {
		for (size_t i = 0; i < metrics->n; i++) {
			const char *name = metrics->list[i];

			if (ranks[i] != rank || (n_shown && used + column_width(name) > limit))
				continue;
			page->shown[i] = true;
			used += column_width(name);
			n_shown++;
		}
	}
	note_left_out(table, metrics->n - n_shown, "to fit the terminal; choose with -m");
	free(ranks);
}

static void measure_scopes(struct watch_page *page)
{
	const struct strset *scopes = &page->grid.scopes;

	if (scopes->n == 1 && strcmp(scopes->list[0], "node") == 0)
		return;
	for (size_t i = 0; i < scopes->n; i++)
		page->scope_width = MAX(page->scope_width, MAX(human_width(scopes->list[i]), 5));
}

/* Adds printable text that ends in the column given, or later if that keeps it apart. */
static void put(struct text *line, size_t end, const char *text)
{
	size_t used = human_width(line->data) + human_width(text);

	text_printf(line, "%*s", used < end ? (int)(end - used) : 1, "");
	text_add_printable(line, text);
}

static void start_line(struct text *line, const struct watch_page *page, const char *time,
		       const char *scope)
{
	text_add(line, time);
	if (page->scope_width)
		put(line, strlen(page->time.text) + GAP + human_width(scope), scope);
}

static char *build_header(const struct watch_page *page)
{
	struct text line = { 0 };
	size_t end = margin(page);

	start_line(&line, page, "TIME", page->grid.title);
	for (size_t i = 0; i < page->grid.metrics.n; i++) {
		if (!page->shown[i])
			continue;
		end += column_width(page->grid.metrics.list[i]);
		put(&line, end, page->grid.metrics.list[i]);
	}
	text_add(&line, "\n");
	return text_take(&line);
}

static void put_value(struct watch_table *table, struct text *line, size_t end,
		      const struct series *series, size_t point)
{
	const struct result *result = &series->results[point];
	const char *reason = series_reason_name(series, result->reason);
	char *text = reason ? xstrdup(reason)
			    : xasprintf("%s%s", result_mark(result),
					human_quantity(result->value, series->unit).text);

	put(line, end, text);
	free(text);
	result_add_legends(result, &table->notes);
	/* The gaps of a series that has values are too many to explain each. */
	if (series->reason && series->detail && *series->detail && !series->stand_in)
		strset_printf(&table->notes, "%s: %s", series_reason_name(series, series->reason),
			      series->detail);
}

static void add_line(struct watch_table *table, const struct watch_page *page, size_t scope,
		     struct text *out)
{
	struct text line = { 0 };
	size_t end = margin(page);
	bool empty = true;

	start_line(&line, page, page->time.text, page->grid.scopes.list[scope]);
	for (size_t i = 0; i < page->grid.metrics.n; i++) {
		const struct series *series = grid_at(&page->grid, i, scope);

		end += page->shown[i] ? column_width(page->grid.metrics.list[i]) : 0;
		if (page->shown[i] && series) {
			put_value(table, &line, end, series, page->point);
			empty = false;
		}
	}
	if (!empty) {
		text_printf(out, "%s\n", line.data);
		table->lines_since_header++;
	}
	text_free(&line);
}

static void add_header_if_due(struct watch_table *table, const struct watch_page *page,
			      struct text *out)
{
	char *header = build_header(page);
	size_t lines = table->screen.lines;

	if (!table->header || strcmp(header, table->header) != 0 ||
	    (lines && table->lines_since_header + page->grid.scopes.n + 2 > lines)) {
		text_add(out, header);
		table->lines_since_header = 0;
	}
	string_replace(&table->header, header);
}

void watch_table_add(struct watch_table *table, const struct series_set *set, size_t point,
		     struct text *out)
{
	int decimals = table->step > 0 && table->step < 0.9 ? 3 : 0;
	int64_t time_ns = set->points[point].time_ns;
	struct watch_page page = { .point = point,
				   .time = set->kind == SERIES_SNAPSHOT
						   ? human_clock(time_ns, decimals)
						   : human_time(time_ns, decimals) };
	size_t n_said = table->notes.n;

	arrange(table, set, &page.grid);
	measure_scopes(&page);
	choose_columns(table, &page);
	add_header_if_due(table, &page, out);
	for (size_t scope = 0; scope < page.grid.scopes.n; scope++)
		add_line(table, &page, scope, out);
	for (size_t i = n_said; i < table->notes.n; i++)
		log_info("%s", table->notes.list[i]);
	free(page.shown);
	grid_free(&page.grid);
}

void watch_table_free(struct watch_table *table)
{
	free(table->header);
	strset_free(&table->notes);
}
