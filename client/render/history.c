/* A history for people: each step becomes a snapshot. */
#include "client/render/history.h"

#include "base/log.h"
#include "client/render/footnotes.h"
#include "client/render/grid.h"
#include "client/render/snapshot_csv.h"
#include "client/render/snapshot_table.h"
#include "client/render/units.h"
#include "client/render/watch_table.h"

#include <math.h>

/* It has a reading for each series, which load_step() fills in. */
static int parse(struct snapshot *snapshot, const struct text *body, struct error *err)
{
	*snapshot = (struct snapshot){ 0 };
	int status = reply_parse(body, &snapshot->json, err);

	if (status == 0)
		status = reply_unpack(snapshot->json, err, "{s:s, s:[], s:[], s:[]}", "host",
				      &snapshot->host, "times", "seconds", "series");
	const json_t *all = json_object_get(snapshot->json, "series");

	for (size_t i = 0; i < json_array_size(all) && status == 0; i++) {
		struct reading *reading = ARRAY_PUSH(snapshot->readings, snapshot->n_readings);

		status = reply_unpack(json_array_get(all, i), err, "{s:s, s:s, s:s, s:[], s:[]}",
				      "metric", &reading->metric, "scope", &reading->scope, "unit",
				      &reading->unit, "values", "coverage");
		reading_set_origin(reading, snapshot, json_array_get(all, i));
	}
	return status;
}

int history_print_json(const struct text *body, struct error *err)
{
	struct snapshot snapshot;
	struct text out = { 0 };
	int status = parse(&snapshot, body, err);

	snapshot_free(&snapshot);
	if (status < 0)
		return status;
	reply_add_verbatim(&out, body);
	return output_finish(&out, err);
}

static const json_t *item(const json_t *object, const char *key, size_t index)
{
	return json_array_get(json_object_get(object, key), index);
}

static const json_t *flags_of(const struct snapshot *snapshot, size_t series)
{
	return json_object_get(item(snapshot->json, "series", series), "flags");
}

static void load_step(struct snapshot *snapshot, size_t step)
{
	snapshot->time = json_string_value(item(snapshot->json, "times", step));
	snapshot->time_ns = reply_time(item(snapshot->json, "times", step));
	snapshot->seconds = reply_number(item(snapshot->json, "seconds", step));
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const json_t *series = item(snapshot->json, "series", i);
		const char *never = reply_string(series, "reason");
		struct reading *reading = &snapshot->readings[i];

		*reading = (struct reading){ reading->metric,
					     reading->scope,
					     reading->unit,
					     reply_number(item(series, "values", step)),
					     reply_number(item(series, "coverage", step)),
					     .seconds = reply_number(item(series, "seconds", step)),
					     .host = reading->host,
					     .silent = reading->silent };
		if (never) {
			reading_set_missing(reading, never, reply_string(series, "detail"));
		} else if (isnan(reading->value)) {
			reading_set_missing(reading,
					    json_string_value(item(series, "reasons", step)), NULL);
			reading->unmeasurable = false; /* other steps have values */
		}
	}
}

/* A history flags a whole series, so each value that the step has gets those flags. */
static void load_flags(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->n_readings; i++)
		if (!snapshot->readings[i].reason)
			snapshot->readings[i].flags = flags_of(snapshot, i);
}

static struct time_text bound(const struct snapshot *snapshot, const char *key)
{
	return human_time(reply_time_at(snapshot->json, key), 0);
}

/* A history flags a whole series, so it cannot be said which of its values is meant. */
static void warn_of_flags(const struct snapshot *snapshot)
{
	struct strset warned = { 0 };

	for (size_t i = 0; i < snapshot->n_readings; i++) {
		char *flags = reply_join(flags_of(snapshot, i), " or ");

		if (*flags && strset_add_new(&warned, snapshot->readings[i].metric))
			log_warning("some values of %s are flagged as %s",
				    snapshot->readings[i].metric, flags);
		free(flags);
	}
	strset_free(&warned);
}

int history_print_timeline(const struct text *body, bool fold, struct error *err)
{
	struct snapshot snapshot;
	struct text out = { 0 };
	int status = parse(&snapshot, body, err);
	size_t n_steps = json_array_size(json_object_get(snapshot.json, "times"));
	struct watch_table ticker = { .fold = fold,
				      .dated = true,
				      .step = reply_number_at(snapshot.json, "step"),
				      .screen = output_screen() };

	if (isnan(ticker.step))
		ticker.step = reply_number(item(snapshot.json, "seconds", 0));
	if (status == 0)
		warn_of_flags(&snapshot);
	if (status == 0 && n_steps == 0)
		log_info("nothing is stored from %s to %s", bound(&snapshot, "from").text,
			 bound(&snapshot, "to").text);
	for (size_t step = 0; step < n_steps && status == 0; step++) {
		load_step(&snapshot, step);
		watch_table_add(&ticker, &snapshot, &out);
		status = output_write(&out, err);
	}
	text_free(&out);
	watch_table_free(&ticker);
	snapshot_free(&snapshot);
	return status;
}

int history_print_csv(const struct text *body, bool long_layout, struct error *err)
{
	struct snapshot_csv records = { long_layout };
	struct snapshot snapshot;
	struct text out = { 0 };
	int status = parse(&snapshot, body, err);
	size_t n_steps = json_array_size(json_object_get(snapshot.json, "times"));

	if (status == 0) {
		snapshot_csv_start(&records, &snapshot, &out);
		status = output_write(&out, err);
	}
	for (size_t step = 0; step < n_steps && status == 0; step++) {
		load_step(&snapshot, step);
		load_flags(&snapshot);
		snapshot_csv_add(&records, &snapshot, &out);
		status = output_write(&out, err);
	}
	text_free(&out);
	snapshot_csv_free(&records);
	snapshot_free(&snapshot);
	return status;
}

static void add_total_columns(struct table *table, bool with_hosts)
{
	const char *const columns[][2] = {
		{ "from", NULL },
		{ "to", NULL },
		{ "host", with_hosts ? "HOST" : NULL },
		{ "metric", "METRIC" },
		{ "scope", "SCOPE" },
		{ "count", "TOTAL" },
		{ "count_unit", NULL },
		{ "seconds", "MEASURED" },
		{ "mean", "MEAN" },
		{ NULL, "COVERAGE" },
		{ NULL, "NOTE" },
		{ "unit", NULL },
		{ "coverage", NULL },
		{ "reason", NULL },
		{ "flags", NULL },
	};

	table_add_columns(table, columns, ARRAY_SIZE(columns));
}

static void add_total(struct table *table, const struct snapshot *snapshot, size_t index)
{
	const struct reading *reading = &snapshot->readings[index];
	const json_t *series = item(snapshot->json, "series", index);
	double count = reply_number_at(series, "count");
	char *count_unit = human_count_unit(reading->unit);
	char *flags = reply_join(reading->flags, " ");

	table_add_text(table, reply_string(snapshot->json, "from"));
	table_add_text(table, reply_string(snapshot->json, "to"));
	table_add_text(table, reading->host ? reading->host : snapshot->host);
	table_add_text(table, reading->metric);
	table_add_text(table, reading->scope);
	if (isnan(count)) {
		table_add_missing(table, "");
		table_add_text(table, NULL);
	} else {
		table_add_quantity(table, count, count_unit);
		table_add_text(table, *count_unit ? count_unit : "1");
	}
	table_add_quantity(table, reply_number(item(series, "seconds", 0)), "s");
	snapshot_table_add_cells(table, reading);
	table_add_text(table, reading->unit);
	table_add_quantity(table, reading->coverage, "share");
	table_add_text(table, reading->reason);
	table_add_text(table, flags);
	free(flags);
	free(count_unit);
}

static void add_totals(struct text *out, const struct snapshot *snapshot, bool fold,
		       enum format format)
{
	struct table table = { .hide_empty_columns = true, .width = output_screen().columns };
	struct footnotes footnotes = { .brief = true };
	struct strset measurable = { 0 };

	grid_find_measurable(snapshot, &measurable);
	add_total_columns(&table, snapshot->n_readings && snapshot->readings->host);
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];

		if (fold && !strset_has(&measurable, reading->metric))
			footnotes_add(&footnotes, reading->metric, reading->reason,
				      reading->detail);
		else
			add_total(&table, snapshot, i);
	}
	table_render(&table, format, out);
	footnotes_finish(&footnotes, table.width, out);
	table_free(&table);
	strset_free(&measurable);
}

int history_print_totals(const struct text *body, bool fold, enum format format, struct error *err)
{
	struct snapshot snapshot;
	struct text out = { 0 };
	int status = parse(&snapshot, body, err);

	if (status == 0) {
		if (format == FORMAT_TABLE) {
			snapshot_add_hosts(&snapshot, &out);
			text_printf(&out, ", from %s to %s\n\n", bound(&snapshot, "from").text,
				    bound(&snapshot, "to").text);
		}
		load_step(&snapshot, 0);
		load_flags(&snapshot);
		add_totals(&out, &snapshot, fold && format == FORMAT_TABLE, format);
		status = output_finish(&out, err);
	}
	snapshot_free(&snapshot);
	return status;
}
