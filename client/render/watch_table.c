/* Snapshots in a row. Lines go out as they come, so column widths cannot depend on the values. */
#include "client/render/watch_table.h"

#include "base/log.h"
#include "client/render/grid.h"
#include "client/render/units.h"

#include <string.h>
#include <sys/param.h>

#define GAP 2
#define NARROWEST_COLUMN 11

/* What to keep first when the screen cannot hold every metric. */
static const char *const headline_metrics[] = { "cpu.busy",	    "cpu.ipc",	"cpu.flops",
						"memory.bandwidth", "gpu.busy", "power.package",
						"cpu.frequency" };

/* One snapshot on its way out. */
struct page {
	struct grid grid;
	struct time_text time;
	size_t scope_width; /* 0 if every value is the node's */
	bool *shown;	    /* for each metric */
};

static size_t column_width(const char *metric)
{
	return GAP + MAX(human_width(metric), NARROWEST_COLUMN);
}

static void note_left_out(struct watch_table *ticker, size_t n, const char *why)
{
	if (n)
		strset_printf(&ticker->notes, "left out %zu metric%s %s", n, n == 1 ? "" : "s",
			      why);
}

static void arrange(struct watch_table *ticker, const struct snapshot *snapshot, struct grid *grid)
{
	const struct reading **kept = xcalloc(snapshot->n_readings, sizeof(*kept));
	struct strset measurable = { 0 }, others = { 0 };
	size_t n = 0;

	grid_find_measurable(snapshot, &measurable);
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];

		if (!ticker->fold || strset_has(&measurable, reading->metric))
			kept[n++] = reading;
		else
			strset_add(&others, reading->metric);
	}
	note_left_out(ticker, others.n,
		      snapshot->n_readings && snapshot->readings->host
			      ? "that none of these hosts can measure"
			      : "that this node cannot measure; see 'hwtally metrics'");
	grid_init(grid, kept, n);
	strset_free(&others);
	strset_free(&measurable);
	free(kept);
}

static size_t margin(const struct page *page)
{
	return strlen(page->time.text) + (page->scope_width ? GAP + page->scope_width : 0);
}

static void choose_columns(struct watch_table *ticker, struct page *page)
{
	const struct strset *metrics = &page->grid.metrics;
	size_t limit = ticker->fold && ticker->screen.columns ? ticker->screen.columns : SIZE_MAX;
	size_t used = margin(page), n_shown = 0;

	page->shown = xcalloc(metrics->n, sizeof(bool));
	for (size_t rank = 0; rank <= ARRAY_SIZE(headline_metrics); rank++) {
		for (size_t i = 0; i < metrics->n; i++) {
			const char *name = metrics->list[i];

			if (page->shown[i] || (n_shown && used + column_width(name) > limit) ||
			    (rank < ARRAY_SIZE(headline_metrics) &&
			     strcmp(name, headline_metrics[rank]) != 0))
				continue;
			page->shown[i] = true;
			used += column_width(name);
			n_shown++;
		}
	}
	note_left_out(ticker, metrics->n - n_shown, "to fit the terminal; choose with -m");
}

static void measure_scopes(struct page *page)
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

static void start_line(struct text *line, const struct page *page, const char *time,
		       const char *scope)
{
	text_add(line, time);
	if (page->scope_width)
		put(line, strlen(page->time.text) + GAP + human_width(scope), scope);
}

static char *build_header(const struct page *page)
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

static void put_reading(struct watch_table *ticker, struct text *line, size_t end,
			const struct reading *reading)
{
	char *text = reading->reason
			     ? xstrdup(reading->reason)
			     : xasprintf("%s%s", reading_mark(reading),
					 human_quantity(reading->value, reading->unit).text);

	put(line, end, text);
	free(text);
	reading_add_legends(reading, &ticker->notes);
	if (reading->reason && *reading->detail && !reading->silent)
		strset_printf(&ticker->notes, "%s: %s", reading->reason, reading->detail);
}

static void add_line(struct watch_table *ticker, const struct page *page, size_t scope,
		     struct text *out)
{
	struct text line = { 0 };
	size_t end = margin(page);
	bool empty = true;

	start_line(&line, page, page->time.text, page->grid.scopes.list[scope]);
	for (size_t i = 0; i < page->grid.metrics.n; i++) {
		const struct reading *reading = grid_at(&page->grid, i, scope);

		end += page->shown[i] ? column_width(page->grid.metrics.list[i]) : 0;
		if (page->shown[i] && reading) {
			put_reading(ticker, &line, end, reading);
			empty = false;
		}
	}
	if (!empty) {
		text_printf(out, "%s\n", line.data);
		ticker->lines_since_header++;
	}
	text_free(&line);
}

static void add_header_if_due(struct watch_table *ticker, const struct page *page, struct text *out)
{
	char *header = build_header(page);
	size_t lines = ticker->screen.lines;

	if (!ticker->header || strcmp(header, ticker->header) != 0 ||
	    (lines && ticker->lines_since_header + page->grid.scopes.n + 2 > lines)) {
		text_add(out, header);
		ticker->lines_since_header = 0;
	}
	string_replace(&ticker->header, header);
}

void watch_table_add(struct watch_table *ticker, const struct snapshot *snapshot, struct text *out)
{
	int decimals = ticker->step > 0 && ticker->step < 0.9 ? 3 : 0;
	struct page page = { .time = ticker->dated ? human_time(snapshot->time_ns, decimals)
						   : human_clock(snapshot->time_ns, decimals) };
	size_t n_said = ticker->notes.n;

	arrange(ticker, snapshot, &page.grid);
	measure_scopes(&page);
	choose_columns(ticker, &page);
	add_header_if_due(ticker, &page, out);
	for (size_t scope = 0; scope < page.grid.scopes.n; scope++)
		add_line(ticker, &page, scope, out);
	for (size_t i = n_said; i < ticker->notes.n; i++)
		log_info("%s", ticker->notes.list[i]);
	free(page.shown);
	grid_free(&page.grid);
}

void watch_table_free(struct watch_table *ticker)
{
	free(ticker->header);
	strset_free(&ticker->notes);
}
