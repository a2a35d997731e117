/* Chooses the encoder or the table for a series set, and has the table of totals. */
#include "client/render/print.h"

#include "base/log.h"
#include "client/render/cells.h"
#include "client/render/footnotes.h"
#include "client/render/snapshot_table.h"
#include "client/render/units.h"

#include <math.h>

/* A daemon's history flags a whole series, so no single value of it can be marked. */
static void move_flags_to_warnings(struct series_set *history)
{
	struct strset warned = { 0 };

	ARRAY_FOR_EACH(series, history->series, history->n_series) {
		char *flags = flags_join(series_flags(history, series), " or ");

		if (flags && strset_add_new(&warned, series->metric))
			log_warning("some values of %s are flagged as %s", series->metric, flags);
		for (size_t i = 0; i < history->n_points; i++)
			series->results[i].flags = 0;
		free(flags);
	}
	strset_free(&warned);
}

static int print_history_table(struct series_set *history, bool fold, struct error *err)
{
	struct watch_table table = { .fold = fold,
				     .step = (double)history->step_ns / SECOND_NS,
				     .screen = output_screen() };
	struct text out = { 0 };
	int status = 0;

	move_flags_to_warnings(history);
	if (!history->n_points)
		log_info("nothing is stored from %s to %s", human_time(history->from_ns, 0).text,
			 human_time(history->to_ns, 0).text);
	else if (!history->step_ns)
		table.step = history->points->seconds;
	for (size_t point = 0; point < history->n_points && status == 0; point++) {
		watch_table_add(&table, history, point, &out);
		status = output_write(&out, err);
	}
	text_free(&out);
	watch_table_free(&table);
	return status;
}

static void add_total_columns(struct table *table, const struct series_set *totals)
{
	static const char *const titles[N_STATISTICS] = { "MEAN", "MIN", "MAX" };
	const char *const columns[][2] = {
		{ "from", NULL },
		{ "to", NULL },
		{ "host", totals->several ? "HOST" : NULL },
		{ "metric", "METRIC" },
		{ "scope", "SCOPE" },
		{ "count", "TOTAL" },
		{ "count_unit", NULL },
		{ "seconds", "MEASURED" },
		{ statistic_names[totals->statistic], titles[totals->statistic] },
		{ NULL, "COVERAGE" },
		{ NULL, "NOTE" },
		{ "unit", NULL },
		{ "coverage", NULL },
		{ "reason", NULL },
		{ "flags", NULL },
	};

	table_add_columns(table, columns, ARRAY_SIZE(columns));
}

static void add_total(struct table *table, const struct series_set *totals, struct series series)
{
	struct result nothing = { .value = NAN,
				  .seconds = NAN,
				  .reason = series.reason ?: REASON_OFFLINE,
				  .detail = series.detail };

	if (!totals->n_points)
		series.results = &nothing;
	const struct result *result = series.results;
	char *count_unit = human_count_unit(series.unit);
	char *flags = flags_join(result->flags, " ");

	table_add_text(table, timestamp_format(totals->from_ns).text);
	table_add_text(table, timestamp_format(totals->to_ns).text);
	table_add_text(table, series.host ? series.host : totals->host);
	table_add_text(table, series.metric);
	table_add_text(table, series.scope);
	if (!series.additive || result->reason) {
		table_add_missing(table, "");
		table_add_text(table, NULL);
	} else {
		table_add_quantity(table, result->count, count_unit);
		table_add_text(table, *count_unit ? count_unit : "1");
	}
	table_add_quantity(table, result->seconds, "s");
	snapshot_table_add_cells(table, &series);
	table_add_text(table, series.unit);
	table_add_quantity(table, result->coverage, "share");
	table_add_text(table, series_reason_name(&series, result->reason));
	table_add_text(table, flags ?: "");
	free(flags);
	free(count_unit);
}

/* As a table or as CSV, which unlike that of a history has the counts. */
static void add_totals(struct text *out, const struct series_set *totals, bool fold,
		       enum format format)
{
	struct table table = { .hide_empty_columns = true, .width = output_screen().columns };
	struct footnotes footnotes = { .brief = true };
	struct strset measurable = { 0 };

	if (format == FORMAT_TABLE) {
		snapshot_table_add_hosts(totals, out);
		text_printf(out, ", from %s to %s\n\n", human_time(totals->from_ns, 0).text,
			    human_time(totals->to_ns, 0).text);
	}
	find_measurable(totals, &measurable);
	add_total_columns(&table, totals);
	for (size_t i = 0; i < totals->n_series; i++) {
		if (fold && format == FORMAT_TABLE &&
		    !strset_has(&measurable, totals->series[i].metric))
			footnotes_add_series(&footnotes, &totals->series[i]);
		else
			add_total(&table, totals, totals->series[i]);
	}
	table_render(&table, format, out);
	footnotes_finish(&footnotes, table.width, out);
	table_free(&table);
	strset_free(&measurable);
}

void stream_printer_init(struct stream_printer *printer, const struct args *args, bool fold)
{
	*printer = (struct stream_printer){ .format = args->format,
					    .series_format = args->series_format,
					    .table.fold = fold };
	csv_writer_init(&printer->csv, args_value(args, &option_long) != NULL, false);
}

void stream_printer_free(struct stream_printer *printer)
{
	watch_table_free(&printer->table);
	csv_writer_free(&printer->csv);
}

int stream_printer_add(struct stream_printer *printer, const struct series_set *set,
		       struct error *err)
{
	struct text out = { 0 };

	switch (printer->format) {
	case FORMAT_JSON:
		printer->series_format->encode(set, false, &out);
		break;
	case FORMAT_CSV:
		csv_writer_add(&printer->csv, set, &out);
		break;
	case FORMAT_TABLE:
		if (printer->table.step == 0)
			printer->table.step = set->points->seconds;
		printer->table.screen = output_screen();
		watch_table_add(&printer->table, set, 0, &out);
	}
	return output_finish(&out, err);
}

int print_series_set(const struct args *args, struct series_set *set, bool fold, struct error *err)
{
	struct stream_printer printer;
	struct text out = { 0 };

	if (set->kind == SERIES_TOTAL && args->format != FORMAT_JSON) {
		add_totals(&out, set, fold, args->format);
		return output_finish(&out, err);
	}
	if (set->kind == SERIES_HISTORY && args->format == FORMAT_TABLE)
		return print_history_table(set, fold, err);
	if (args->format == FORMAT_TABLE) {
		snapshot_table_add(&out, set, fold, output_screen().columns);
		return output_finish(&out, err);
	}
	stream_printer_init(&printer, args, fold);
	int status = stream_printer_add(&printer, set, err);

	stream_printer_free(&printer);
	return status;
}
