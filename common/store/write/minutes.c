/* Adds intervals up to minutes. */
#include "store/write/minutes.h"

#include "model/fold.h"
#include "store/cursor.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define PLAIN_ROW_BYTES 56 /* about what a row takes in minute_values, or in batches */

/* A series of metric_minutes. */
struct plain_series {
	const struct plan_output *output;
	int64_t id;	 /* 0 until it is looked up */
	double min, max; /* over the intervals of the open minute; NaN if none had a value */
};

struct minutes {
	struct tiers *tiers;
	struct layout *layout;
	struct rollup *sums;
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

struct minutes *minutes_new(struct tiers *tiers, struct layout *layout, struct rollup *sums)
{
	struct minutes *minutes = xzalloc(sizeof(*minutes));

	minutes->tiers = tiers;
	minutes->layout = layout_ref(layout);
	minutes->sums = sums;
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

void minutes_free(struct minutes *minutes)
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

void minutes_preview(struct minutes *minutes)
{
	struct tiers *tiers = minutes->tiers;
	struct batch earlier;
	struct stamp stamp;

	if (!record_stamp(minutes->record, 1, minutes->seq, &stamp))
		return; /* it is empty */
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

void minutes_close(struct minutes *minutes)
{
	if (!minutes->record[RECORD_INTERVALS])
		return;
	minutes_preview(minutes);
	tiers_append(minutes->tiers, TIER_MINUTES, minutes->seq, minutes->record, 1,
		     record_columns(minutes->layout));
	if (minutes->sums) {
		size_t n_columns = record_columns(rollup_layout(minutes->sums));
		uint64_t *reduced = xcalloc(n_columns, sizeof(*reduced));

		rollup_reduce(minutes->sums, minutes->record, reduced);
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

void minutes_add(struct minutes *minutes, int64_t seq, const uint64_t *record)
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

void minutes_resume(struct minutes *minutes)
{
	struct tiers *tiers = minutes->tiers;
	struct tier_cursor cursor = { tiers->db, TIER_RAW };
	size_t n_columns = record_columns(minutes->layout);
	uint64_t *record = xcalloc(n_columns, sizeof(*record));
	int64_t seq = MAX(tiers->span, tiers->accounts[TIER_MINUTES].end_seq);
	const struct stamp *stamp;

	cursor_want(&cursor, (struct cursor_wants){ tiers->span, n_columns, NULL, n_columns });
	for (; (stamp = cursor_seek(&cursor, seq)) && stamp->span == tiers->span;
	     seq = stamp->end_seq) {
		for (size_t i = 0; i < n_columns; i++)
			record[i] = *cursor_column(&cursor, i);
		minutes_add(minutes, stamp->seq, record);
	}
	cursor_free(&cursor);
	free(record);
}
