/* Writes raw records to the newest span, and adds them up to minutes. */
#include "store/write/span_writer.h"

#include "model/fold.h"
#include "store/cursor.h"
#include "store/minute_extremes.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Raw sums are worth their space if they have this many times fewer columns. */
#define RAW_SUMS_SAVING 16

#define PLAIN_ROW_BYTES 56    /* about what a row takes in minute_values, or in batches */
#define EXTREMES_ROW_BYTES 30 /* and in minute_extremes */

/* A value that stays within this share of its mean is steady, but for rounding. */
#define STEADY_WITHIN 1e-9

/* A series of metric_minutes, or of a device. */
struct plain_series {
	int64_t id;		  /* 0 until it is looked up */
	struct extremes extremes; /* in the open minute */
};

/* Adds intervals up to minutes. */
struct minutes {
	struct tiers *tiers;
	struct layout *layout;
	struct rollup *rollup;
	int64_t seq;
	uint64_t *record; /* the open minute */

	struct plan *plan; /* of the node, its sockets and its devices */
	struct delta delta;
	struct plain_series *series; /* for each output of the plan, like results */
	struct result *results;
	struct extremes lengths; /* of the open minute's intervals, in seconds */
};

static struct plan *plan_series(struct layout *layout)
{
	static const enum level levels[] = { LEVEL_NODE, LEVEL_SOCKET, LEVEL_GPU, LEVEL_DEVICE };
	const struct scope whole = { 0 };
	struct plan *plan = plan_for_metrics(layout, NULL, 0, LEVEL_NODE, &whole);

	for (size_t l = 0; l < ARRAY_SIZE(levels); l++) {
		for (size_t i = 0; i < layout->catalog.n_metrics; i++) {
			const struct metric *metric = layout->catalog.metrics[i];

			if (metric_is_public(metric) && metric->compiled &&
			    level_join(metric->level, levels[l]) == levels[l])
				plan_add_metrics(plan, &metric, 1, levels[l], &whole);
		}
	}
	return plan;
}

/* For the newest span. tiers, and rollup (which may be NULL), must outlive the result. */
static struct minutes *minutes_new(struct tiers *tiers, struct layout *layout,
				   struct rollup *rollup)
{
	struct minutes *minutes = xzalloc(sizeof(*minutes));

	minutes->tiers = tiers;
	minutes->layout = layout_ref(layout);
	minutes->rollup = rollup;
	minutes->record = xcalloc(record_columns(layout), sizeof(*minutes->record));
	minutes->plan = plan_series(layout);
	delta_init(&minutes->delta, layout);
	minutes->series = xcalloc(minutes->plan->n_outputs, sizeof(*minutes->series));
	minutes->results = xcalloc(minutes->plan->n_outputs, sizeof(*minutes->results));
	return minutes;
}

static void minutes_free(struct minutes *minutes)
{
	if (!minutes)
		return;
	plan_free(minutes->plan);
	delta_free(&minutes->delta);
	layout_unref(minutes->layout);
	free(minutes->record);
	free(minutes->series);
	free(minutes->results);
	free(minutes);
}

static void fold_record(struct minutes *minutes, const uint64_t *record)
{
	record_to_delta(record, minutes->layout, &minutes->delta);
	fold(minutes->plan, &minutes->delta, minutes->results);
}

/* SQLite stores NaN as NULL. */
static void write_value(struct database *db, int64_t seq, const struct plain_series *series,
			const struct result *result)
{
	const double numbers[] = { result->value, series->extremes.min, series->extremes.max,
				   result->coverage, result->seconds };
	sqlite3_stmt *insert = database_query(
		db, SQL("INSERT INTO minute_values VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", seq,
			series->id));
	char *flags = flags_join(result->flags, ",");

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sqlite3_bind_double(insert, 3 + (int)i, numbers[i]);
	sqlite3_bind_text(insert, 8, result->reason ? reason_name(result->reason) : NULL, -1,
			  SQLITE_STATIC);
	sqlite3_bind_text(insert, 9, flags, -1, SQLITE_STATIC);
	database_step(db, insert);
	free(flags);
}

/* Most devices are idle for most of the time, and their extremes would only repeat the mean. */
static bool is_steady(struct extremes extremes, const struct result *mean)
{
	return mean->reason || (extremes.max - mean->value <= STEADY_WITHIN * fabs(mean->value) &&
				mean->value - extremes.min <= STEADY_WITHIN * fabs(mean->value));
}

/* Returns about how many bytes it wrote. */
static int64_t write_series(struct minutes *minutes, int64_t seq, size_t i)
{
	const struct plan_output *output = &minutes->plan->outputs[i];
	const char *device =
		topology_device_key(&minutes->layout->topology, output->level, output->id);
	struct plain_series *series = &minutes->series[i];
	struct tiers *tiers = minutes->tiers;

	if (!series->id)
		series->id = minute_series_use(tiers->db, output->metric, device ?: output->scope,
					       tiers->span);
	if (!device) {
		write_value(tiers->db, seq, series, &minutes->results[i]);
		return PLAIN_ROW_BYTES;
	}
	if (is_steady(series->extremes, &minutes->results[i]))
		return 0;
	minute_extremes_write(tiers->db, seq, series->id, series->extremes);
	return EXTREMES_ROW_BYTES;
}

/* Writes the open minute to metric_minutes as far as it has come. The minute stays open. */
static void minutes_preview(struct minutes *minutes)
{
	struct tiers *tiers = minutes->tiers;
	int64_t bytes = PLAIN_ROW_BYTES + EXTREMES_ROW_BYTES;
	struct batch earlier;
	struct stamp stamp;

	if (!record_stamp(minutes->record, 1, minutes->seq, &stamp))
		return; /* the minute is empty */
	while (batch_find(tiers->db, TIER_PLAIN, stamp.seq, &earlier))
		tiers_delete(tiers, &earlier);
	fold_record(minutes, minutes->record);
	minute_extremes_write(tiers->db, stamp.seq, MINUTE_SERIES_OF_LENGTHS, minutes->lengths);
	for (size_t i = 0; i < minutes->plan->n_outputs; i++)
		bytes += write_series(minutes, stamp.seq, i);
	tiers_insert(tiers, &(struct batch){
				    .tier = TIER_PLAIN,
				    .seq = stamp.seq,
				    .end_seq = stamp.end_seq,
				    .span = tiers->span,
				    .min_us = stamp.first_us,
				    .max_us = stamp.last_us,
				    .recorded_ns = tiers->recorded_ns,
				    .bytes = bytes,
			    });
}

/* Writes the open minute to all minute tiers, and ends it. */
static void minutes_close(struct minutes *minutes)
{
	if (!minutes->record[RECORD_INTERVALS])
		return;
	minutes_preview(minutes);
	tiers_append(minutes->tiers, TIER_MINUTES, minutes->seq, minutes->record, 1,
		     record_columns(minutes->layout));
	if (minutes->rollup) {
		size_t n_columns = record_columns(rollup_layout(minutes->rollup));
		uint64_t *reduced = xcalloc(n_columns, sizeof(*reduced));

		rollup_reduce(minutes->rollup, minutes->record, reduced);
		tiers_append(minutes->tiers, TIER_MINUTE_SUMS, minutes->seq, reduced, 1, n_columns);
		free(reduced);
	}
	minutes->record[RECORD_INTERVALS] = 0;
}

static bool continues(const struct minutes *minutes, int64_t seq, const uint64_t *record)
{
	int64_t last_us = (int64_t)minutes->record[RECORD_LAST_US];
	int64_t next_us = (int64_t)record[RECORD_LAST_US];

	return minutes->record[RECORD_INTERVALS] &&
	       seq == minutes->seq + (int64_t)minutes->record[RECORD_INTERVALS] &&
	       next_us >= last_us && next_us <= step_end(last_us, MINUTE_US);
}

static void widen(struct extremes *extremes, double value)
{
	extremes->min = fmin(extremes->min, value);
	extremes->max = fmax(extremes->max, value);
}

/* Adds the raw record with this seq. If it begins a new minute, the open one is closed first. */
static void minutes_add(struct minutes *minutes, int64_t seq, const uint64_t *record)
{
	if (!continues(minutes, seq, record)) {
		minutes_close(minutes);
		minutes->seq = seq;
		minutes->lengths = (struct extremes){ NAN, NAN };
		for (size_t i = 0; i < minutes->plan->n_outputs; i++)
			minutes->series[i].extremes = minutes->lengths;
	}
	record_extend(minutes->record, record, minutes->layout);
	fold_record(minutes, record);
	widen(&minutes->lengths, minutes->delta.seconds);
	for (size_t i = 0; i < minutes->plan->n_outputs; i++)
		widen(&minutes->series[i].extremes, minutes->results[i].value);
}

/* Adds the raw records that no stored minute holds, as after a restart. */
static void minutes_resume(struct minutes *minutes)
{
	struct tiers *tiers = minutes->tiers;
	struct tier_cursor cursor;
	size_t n_columns = record_columns(minutes->layout);
	uint64_t *record = xcalloc(n_columns, sizeof(*record));
	int64_t seq = MAX(tiers->span, tiers->stats[TIER_MINUTES].end_seq);
	const struct stamp *stamp;

	cursor_init(&cursor, tiers->db, TIER_RAW, NULL);
	cursor_want(&cursor, (struct cursor_wants){
				     .span = tiers->span, .n_columns = n_columns, .n = n_columns });
	for (; (stamp = cursor_seek(&cursor, seq)) && stamp->span == tiers->span;
	     seq = stamp->end_seq) {
		for (size_t i = 0; i < n_columns; i++)
			record[i] = *cursor_column(&cursor, i);
		minutes_add(minutes, stamp->seq, record);
	}
	cursor_free(&cursor);
	free(record);
}

void span_writer_init(struct span_writer *writer, struct tiers *tiers)
{
	*writer = (struct span_writer){ .tiers = tiers };
}

void span_writer_forget(struct span_writer *writer)
{
	minutes_free(writer->minutes);
	rollup_free(writer->rollup);
	span_writer_init(writer, writer->tiers);
}

static void use_layout(struct span_writer *writer, struct layout *layout, uint64_t id)
{
	span_writer_forget(writer);
	writer->rollup = rollup_new(layout);
	writer->minutes = minutes_new(writer->tiers, layout, writer->rollup);
	writer->layout_id = id;
}

static int64_t next_seq(const struct tiers *tiers)
{
	return MAX(tiers->stats[TIER_RAW].end_seq, 1);
}

/* Picks up the newest stored span, with the minute that was open in it. */
static void resume_span(struct span_writer *writer, struct layout *current)
{
	struct database *db = writer->tiers->db;
	int64_t id = database_integer(
		db, SQL("SELECT layout FROM spans WHERE seq = ?", writer->tiers->span));
	struct layout *layout =
		(uint64_t)id == current->id ? layout_ref(current) : database_get_layout(db, id);

	if (layout) {
		use_layout(writer, layout, (uint64_t)id);
		minutes_resume(writer->minutes);
	}
	layout_unref(layout);
}

static void start_span(struct span_writer *writer, struct layout *layout)
{
	struct tiers *tiers = writer->tiers;

	if (writer->minutes)
		minutes_close(writer->minutes);
	use_layout(writer, layout, layout->id);
	tiers->span = next_seq(tiers);
	/* Only a new span adds series, so this keeps the table as bounded as the minutes are. */
	if (tiers->stats[TIER_PLAIN].bytes)
		minute_series_expire(tiers->db, tiers->stats[TIER_PLAIN].oldest.span);
	database_put_layout(tiers->db, layout);
	if (writer->rollup)
		database_put_layout(tiers->db, rollup_layout(writer->rollup));
	database_run(tiers->db,
		     SQL("INSERT INTO spans VALUES (?, ?, nullif(?, 0))", tiers->span,
			 (int64_t)layout->id,
			 writer->rollup ? (int64_t)rollup_layout(writer->rollup)->id : 0));
}

static void append_sums(struct span_writer *writer, int64_t seq, const uint64_t *records, size_t n,
			size_t n_columns)
{
	size_t n_reduced = record_columns(rollup_layout(writer->rollup));

	if (n_reduced * RAW_SUMS_SAVING > n_columns)
		return;
	uint64_t *reduced = xcalloc(n * n_reduced, sizeof(*reduced));

	for (size_t i = 0; i < n; i++)
		rollup_reduce(writer->rollup, &records[i * n_columns], &reduced[i * n_reduced]);
	tiers_append(writer->tiers, TIER_RAW_SUMS, seq, reduced, n, n_reduced);
	free(reduced);
}

void span_writer_append(struct span_writer *writer, struct layout *layout, const uint64_t *records,
			size_t n)
{
	struct tiers *tiers = writer->tiers;
	size_t n_columns = record_columns(layout);
	int64_t seq = next_seq(tiers);
	bool first = !writer->minutes;

	if (first)
		resume_span(writer, layout);
	if (!writer->minutes || writer->layout_id != layout->id)
		start_span(writer, layout);
	for (size_t i = 0; i < n; i++) {
		const uint64_t *record = &records[i * n_columns];

		minutes_add(writer->minutes, seq + (int64_t)i, record);
		tiers->recorded_ns += (int64_t)record[RECORD_LENGTH_NS];
	}
	tiers_append(tiers, TIER_RAW, seq, records, n, n_columns);
	if (writer->rollup)
		append_sums(writer, seq, records, n, n_columns);
	/* So that a new database shows something at once. */
	if (first)
		span_writer_preview(writer);
}

void span_writer_preview(struct span_writer *writer)
{
	if (writer->minutes)
		minutes_preview(writer->minutes);
}
