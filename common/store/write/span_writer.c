/* Writes raw records to the newest span, and adds them up to minutes. */
#include "store/write/span_writer.h"

#include "model/fold.h"
#include "store/cursor.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Raw sums are worth their space if they have this many times fewer columns. */
#define RAW_SUMS_SAVING 16

#define PLAIN_ROW_BYTES 56 /* about what a row takes in minute_values, or in batches */

/* A series of metric_minutes. */
struct plain_series {
	const struct plan_output *output;
	int64_t id;	 /* 0 until it is looked up */
	double min, max; /* over the intervals of the open minute; NaN if none had a value */
};

/* Adds intervals up to minutes. */
struct minutes {
	struct tiers *tiers;
	struct layout *layout;
	struct rollup *rollup;
	int64_t seq;
	uint64_t *record; /* the open minute */

	struct plan *node, *sockets;
	struct delta delta;
	struct plain_series *series;
	struct result *results;
	size_t n_series;
};

static struct plan *plan_level(struct layout *layout, enum level level)
{
	const struct metric **metrics = NULL;
	size_t n = 0;

	for (size_t i = 0; i < layout->catalog.n_metrics; i++) {
		const struct metric *metric = layout->catalog.metrics[i];

		if (metric_is_public(metric) && metric->compiled && metric->level <= level)
			*ARRAY_PUSH(metrics, n) = metric;
	}
	struct plan *plan = plan_for_metrics(layout, metrics, n, level, &(struct scope){ 0 });

	free(metrics);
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
	minutes->node = plan_level(layout, LEVEL_NODE);
	minutes->sockets = plan_level(layout, LEVEL_SOCKET);
	delta_init(&minutes->delta, layout);

	size_t n_node = minutes->node->n_outputs;

	minutes->n_series = n_node + minutes->sockets->n_outputs;
	minutes->series = xcalloc(minutes->n_series, sizeof(*minutes->series));
	minutes->results = xcalloc(minutes->n_series, sizeof(*minutes->results));
	for (size_t i = 0; i < minutes->n_series; i++)
		minutes->series[i].output = i < n_node ? &minutes->node->outputs[i]
						       : &minutes->sockets->outputs[i - n_node];
	return minutes;
}

static void minutes_free(struct minutes *minutes)
{
	if (!minutes)
		return;
	plan_free(minutes->node);
	plan_free(minutes->sockets);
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
	fold(minutes->node, &minutes->delta, minutes->results);
	fold(minutes->sockets, &minutes->delta, minutes->results + minutes->node->n_outputs);
}

static int64_t find_series(struct database *db, const struct plan_output *output)
{
	sqlite3_stmt *statements[] = {
		database_query(db, SQL("INSERT OR IGNORE INTO series VALUES (NULL, ?, ?, ?)")),
		database_query(
			db, SQL("SELECT id FROM series WHERE (metric, scope, unit) = (?, ?, ?)")),
	};
	int64_t id = 0;

	for (size_t i = 0; i < ARRAY_SIZE(statements); i++) {
		sqlite3_bind_text(statements[i], 1, output->metric->name, -1, SQLITE_STATIC);
		sqlite3_bind_text(statements[i], 2, output->scope, -1, SQLITE_STATIC);
		sqlite3_bind_text(statements[i], 3, output->metric->unit, -1, SQLITE_STATIC);
		while (database_step(db, statements[i]))
			id = sqlite3_column_int64(statements[i], 0);
	}
	return id;
}

/* SQLite stores NaN as NULL. */
static void write_value(struct database *db, int64_t seq, const struct plain_series *series,
			const struct result *result)
{
	const double numbers[] = { result->value, series->min, series->max, result->coverage,
				   result->seconds };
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

/* Writes the open minute to metric_minutes as far as it has come. The minute stays open. */
static void minutes_preview(struct minutes *minutes)
{
	struct tiers *tiers = minutes->tiers;
	struct batch earlier;
	struct stamp stamp;

	if (!record_stamp(minutes->record, 1, minutes->seq, &stamp))
		return; /* the minute is empty */
	while (batch_find(tiers->db, TIER_PLAIN, stamp.seq, &earlier))
		tiers_delete(tiers, &earlier);
	fold_record(minutes, minutes->record);
	for (size_t i = 0; i < minutes->n_series; i++) {
		struct plain_series *series = &minutes->series[i];

		if (!series->id)
			series->id = find_series(tiers->db, series->output);
		write_value(tiers->db, stamp.seq, series, &minutes->results[i]);
	}
	tiers_insert(tiers, &(struct batch){
				    .tier = TIER_PLAIN,
				    .seq = stamp.seq,
				    .end_seq = stamp.end_seq,
				    .span = tiers->span,
				    .min_us = stamp.first_us,
				    .max_us = stamp.last_us,
				    .recorded_ns = tiers->recorded_ns,
				    .bytes = (int64_t)(minutes->n_series + 1) * PLAIN_ROW_BYTES,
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

/* Adds the raw record with this seq. If it begins a new minute, the open one is closed first. */
static void minutes_add(struct minutes *minutes, int64_t seq, const uint64_t *record)
{
	if (!continues(minutes, seq, record)) {
		minutes_close(minutes);
		minutes->seq = seq;
		for (size_t i = 0; i < minutes->n_series; i++)
			minutes->series[i].min = minutes->series[i].max = NAN;
	}
	record_extend(minutes->record, record, minutes->layout);
	fold_record(minutes, record);
	for (size_t i = 0; i < minutes->n_series; i++) {
		minutes->series[i].min = fmin(minutes->series[i].min, minutes->results[i].value);
		minutes->series[i].max = fmax(minutes->series[i].max, minutes->results[i].value);
	}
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
