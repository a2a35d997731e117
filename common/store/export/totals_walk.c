/* Goes through the stored records by seq. */
#include "store/export/totals_walk.h"

#include <sys/param.h>

#define PAGE_VALUES (1 << 24) /* to decode; the page's transaction lasts tens of milliseconds */
#define EARLY_RECORDS 240     /* in one point */

enum {
	RAW,
	MINUTES
};

/*
 * The head cursor whose record is the first from seq on, or NULL. Raw records give the detail, but
 * minutes are quicker where none is wanted.
 */
static struct tier_cursor *seek(struct totals_walk *walk, int64_t seq)
{
	struct tier_cursor *minutes = &walk->heads[MINUTES];
	const struct stamp *minute = cursor_seek(minutes, seq);

	if (minute && minute->seq == seq && minute->last_us <= walk->request->from_us)
		return minutes;
	const struct stamp *raw = cursor_seek(&walk->heads[RAW], seq);

	if (raw && raw->seq == seq)
		return &walk->heads[RAW];
	if (minute && minute->seq < seq)
		minute = cursor_seek(minutes, minute->end_seq);
	if (minute && (!raw || minute->seq < raw->seq))
		return minutes;
	return raw ? &walk->heads[RAW] : NULL;
}

static const struct stamp *stamp_of(const struct tier_cursor *cursor)
{
	return cursor ? &cursor->stamps[cursor->index] : NULL;
}

/* The record that ends just before seq, or NULL. */
static const struct stamp *stamp_before(struct totals_walk *walk, int64_t seq)
{
	for (size_t tier = RAW; tier <= MINUTES; tier++) {
		const struct stamp *stamp = cursor_seek(&walk->heads[tier], seq - 1);

		if (stamp && stamp->end_seq == seq)
			return stamp;
	}
	return NULL;
}

struct totals_cursor totals_walk_cursor(struct totals_walk *walk, int64_t seq)
{
	const struct stamp *before = stamp_before(walk, seq);

	return (struct totals_cursor){ .database = database_integer(
					       walk->db, SQL("SELECT identity FROM node")),
				       .seq = seq,
				       .time_us = before ? before->last_us : 0 };
}

static int64_t end_seq(struct totals_walk *walk)
{
	return database_integer(
		walk->db,
		SQL("SELECT max(coalesce((SELECT end_seq FROM batches WHERE tier = 0 ORDER BY seq "
		    "DESC), 1), coalesce((SELECT end_seq FROM batches WHERE tier = 2 ORDER BY seq "
		    "DESC), 1))"));
}

/* The first seq of the last run of records that end after a time. */
static int64_t seq_after(struct totals_walk *walk, int64_t time_us)
{
	int64_t seq = database_integer(walk->db, SQL("SELECT coalesce(max(seq), 1) FROM batches "
						     "WHERE tier IN (0, 2) AND min_us <= ?",
						     time_us));
	const struct stamp *stamp;

	while ((stamp = stamp_of(seek(walk, seq))) && stamp->last_us <= time_us)
		seq = stamp->end_seq;
	return seq;
}

/*
 * A reader without a cursor may have had one and lost it. Sums from the first interval are then the
 * same as before. If that has expired, any other sums would contradict the earlier ones, so such a
 * reader starts at the end.
 */
static int64_t first_seq(struct totals_walk *walk)
{
	const struct stamp *first = stamp_of(seek(walk, 1));

	if (!first || first->seq == 1)
		return 1;
	const struct stamp *last = stamp_before(walk, end_seq(walk));

	return last ? seq_after(walk, step_end(last->last_us, SECOND_US) - SECOND_US) : 1;
}

static int locate(struct totals_walk *walk, struct error *err)
{
	const struct totals_cursor *after = &walk->request->after;

	walk->seq = after->seq ? 1 : first_seq(walk);
	if (!after->seq || after->database != totals_walk_cursor(walk, 1).database)
		return 0;
	const struct stamp *found = stamp_before(walk, after->seq);
	struct stamp before = found ? *found : (struct stamp){ 0 };

	walk->seq = after->seq;
	walk->rewound = found ? before.last_us != after->time_us : after->seq > end_seq(walk);
	if (walk->rewound) {
		walk->seq = seq_after(walk, step_end(after->time_us, SECOND_US));
		return 0;
	}
	const struct stamp *next = stamp_of(seek(walk, walk->seq));

	if (walk->request->coarse_only && found && next && next->span == before.span &&
	    step_end(next->last_us, SECOND_US) == step_end(before.last_us, SECOND_US))
		return error_say(err, -EACCES,
				 "only an operator may go on from within a second; use a cursor "
				 "as the daemon gave it");
	return 0;
}

static struct totals_point point_of(const struct totals_walk *walk,
				    const struct tier_cursor *cursor)
{
	const struct stamp *stamp = stamp_of(cursor);
	int64_t recorded_ns = cursor->batch.recorded_ns;

	for (size_t i = cursor->index + 1; i < cursor->batch.n_records && recorded_ns > 0; i++)
		recorded_ns -= cursor->stamps[i].length_ns;
	return (struct totals_point){
		.span = stamp->span,
		.seq = stamp->seq,
		.end_seq = stamp->end_seq,
		.start_us = stamp->start_us,
		.last_us = stamp->last_us,
		.recorded_from_ns = MAX(recorded_ns, 0) - stamp->length_ns,
		.recorded_to_ns = recorded_ns,
		.early = stamp->last_us <= walk->request->from_us,
		.repeated = stamp->last_us <= stamp->start_us,
		.earliest_us = MIN(stamp->first_us, stamp->last_us),
	};
}

static bool continues(const struct totals_walk *walk, const struct totals_point *point,
		      size_t n_records, const struct totals_point *next)
{
	int64_t step_us = walk->request->step_us;

	if (next->seq != point->end_seq || next->span != point->span || next->early != point->early)
		return false;
	return step_end(next->last_us, step_us) == step_end(point->last_us, step_us) ||
	       (point->early && n_records < EARLY_RECORDS);
}

/* A point is given only once the record after it is stored, so that it never changes. */
static void find_points(struct totals_walk *walk)
{
	struct tier_cursor *cursor = seek(walk, walk->seq);
	size_t n_records = 0, n_values = 0;

	if (!cursor)
		return;
	struct totals_point point = point_of(walk, cursor);

	walk->lost = point.seq - walk->seq;
	walk->seq = point.seq;
	while (!walk->more && (cursor = seek(walk, point.end_seq))) {
		struct totals_point next = point_of(walk, cursor);

		n_values += cursor->batch.n_columns;
		if (continues(walk, &point, ++n_records, &next)) {
			point.end_seq = next.end_seq;
			point.last_us = next.last_us;
			point.recorded_to_ns = next.recorded_to_ns;
			point.repeated |= next.repeated;
			point.earliest_us = MIN(point.earliest_us, next.earliest_us);
			continue;
		}
		*ARRAY_PUSH(walk->points, walk->n_points) = point;
		walk->more = walk->n_points == walk->request->limit || n_values > PAGE_VALUES ||
			     next.seq != point.end_seq;
		point = next;
		n_records = 0;
	}
}

static void mark_repeats(struct totals_walk *walk)
{
	int64_t seq = walk->points[walk->n_points - 1].end_seq;
	int64_t earliest_us =
		database_integer(walk->db, SQL("SELECT coalesce(min(min_us), ?) FROM batches WHERE "
					       "tier IN (0, 2) AND seq >= ?",
					       RECORD_MAX_US, seq));
	const struct tier_cursor *rest = seek(walk, seq);

	for (size_t i = rest ? rest->index : 0; rest && i < rest->batch.n_records; i++)
		earliest_us =
			MIN(earliest_us, MIN(rest->stamps[i].first_us, rest->stamps[i].last_us));
	for (size_t i = walk->n_points; i-- > 0;) {
		walk->points[i].repeated |= earliest_us <= walk->points[i].last_us;
		earliest_us = MIN(earliest_us, walk->points[i].earliest_us);
	}
}

int totals_walk_plan(struct totals_walk *walk, struct database *db,
		     const struct totals_request *request, struct error *err)
{
	*walk = (struct totals_walk){ .db = db, .request = request };
	for (size_t i = RAW; i <= MINUTES; i++) {
		enum tier tier = i == RAW ? TIER_RAW : TIER_MINUTES;

		cursor_init(&walk->heads[i], db, tier, NULL);
		cursor_init(&walk->values[i], db, tier, NULL);
	}
	int status = locate(walk, err);

	if (status == 0)
		find_points(walk);
	if (walk->n_points)
		mark_repeats(walk);
	return status;
}

void totals_walk_free(struct totals_walk *walk)
{
	for (size_t tier = RAW; tier <= MINUTES; tier++) {
		cursor_free(&walk->heads[tier]);
		cursor_free(&walk->values[tier]);
	}
	layout_unref(walk->layout);
	free(walk->points);
}

/* A stored layout with the live one's names for Prometheus, or NULL. */
static struct layout *read_named_layout(struct totals_walk *walk, int64_t id)
{
	struct layout *layout = database_get_layout(walk->db, id);

	for (size_t i = 0; layout && i < layout->catalog.n_metrics; i++) {
		struct metric *metric = layout->catalog.metrics[i];
		const struct metric *live =
			catalog_find(&walk->request->live->catalog, metric->name);

		if (live && live->kind == metric->kind)
			string_replace(&metric->prometheus, xstrdup(live->prometheus));
	}
	return layout;
}

struct layout *totals_walk_layout(struct totals_walk *walk, const struct totals_point *point)
{
	if (walk->layout && walk->span == point->span)
		return walk->layout;
	layout_unref(walk->layout);
	walk->span = point->span;
	walk->layout = read_named_layout(
		walk, database_integer(walk->db,
				       SQL("SELECT layout FROM spans WHERE seq = ?", point->span)));
	if (!walk->layout) {
		database_damaged(walk->db, "a layout is missing");
		return NULL;
	}
	size_t n_columns = record_columns(walk->layout);

	for (size_t tier = RAW; tier <= MINUTES; tier++)
		cursor_want(&walk->values[tier], (struct cursor_wants){ .span = point->span,
									.n_columns = n_columns,
									.n = n_columns });
	return walk->layout;
}

void totals_walk_sum(struct totals_walk *walk, const struct totals_point *point, int64_t from_us,
		     int64_t to_us, struct delta *delta)
{
	size_t n_columns = record_columns(walk->layout);
	uint64_t *sum = xcalloc(2 * n_columns, sizeof(*sum)), *record = sum + n_columns;
	const struct tier_cursor *head;

	for (int64_t seq = point->seq; seq < point->end_seq && (head = seek(walk, seq));) {
		struct tier_cursor *values = &walk->values[head - walk->heads];
		const struct stamp *stamp = cursor_seek(values, seq);

		if (!stamp || stamp->span != point->span)
			break;
		seq = stamp->end_seq;
		if (stamp->start_us < from_us || stamp->last_us > to_us)
			continue;
		for (size_t i = 0; i < n_columns; i++)
			record[i] = *cursor_column(values, i);
		record_extend(sum, record, walk->layout);
	}
	delta_init(delta, walk->layout);
	record_to_delta(sum, walk->layout, delta);
	free(sum);
}
