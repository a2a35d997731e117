/*
 * Decides the points of an answer. It walks the minutes, and goes down to the raw records of those
 * that a step or the range cuts through, so every interval counts once, in the step of its end.
 */
#include "store/query/history_buckets.h"

#include <sys/param.h>

#define HOUR_US (60 * MINUTE_US)
#define DAY_US (24 * HOUR_US)

static const int64_t round_steps_us[] = {
	1000,
	2000,
	5000,
	10000,
	20000,
	50000,
	100000,
	200000,
	500000,
	SECOND_US,
	2 * SECOND_US,
	5 * SECOND_US,
	10 * SECOND_US,
	20 * SECOND_US,
	MINUTE_US,
	2 * MINUTE_US,
	5 * MINUTE_US,
	10 * MINUTE_US,
	20 * MINUTE_US,
	HOUR_US,
	2 * HOUR_US,
	6 * HOUR_US,
	12 * HOUR_US,
	DAY_US,
	2 * DAY_US,
	7 * DAY_US,
	30 * DAY_US,
	365 * DAY_US,
	DURATION_MAX_NS / US_NS,
};

struct walk {
	struct buckets *buckets;
	struct record_finder records;
	const struct stored_range *extent;
	int64_t from_us, to_us, floor_us;
	bool total;

	size_t max_samples;
	bool needed_minutes; /* raw records were wanted, but had expired */
	int64_t n_intervals, last_us;
	int64_t latest_us; /* of the records taken */
	double seconds;
};

#define COMPACTED " FROM batches WHERE in_journal = 0 AND tier < 4 AND tier = ?1"

/* It skips the batches before the last that ends by from_us, so old ones cost nothing. */
static void add_tier(struct stored_range *extent, struct database *db, enum tier tier,
		     int64_t from_us, int64_t to_us)
{
	sqlite3_stmt *select = database_query(
		db,
		SQL("SELECT min_us, max_us, seq, end_seq" COMPACTED " AND max_us >= "
		    "coalesce((SELECT max(max_us)" COMPACTED " AND max_us <= ?2), 0) "
		    "UNION ALL SELECT min_us, max_us, seq, end_seq FROM batches WHERE tier = ?1 "
		    "AND seq > coalesce((SELECT seq FROM batches WHERE tier = ?1 AND "
		    "NOT in_journal ORDER BY seq DESC LIMIT 1), 0)",
		    tier, from_us));

	while (database_step(db, select)) {
		int64_t min_us = sqlite3_column_int64(select, 0),
			max_us = sqlite3_column_int64(select, 1);

		extent->min_us = MIN(extent->min_us, min_us);
		extent->max_us = MAX(extent->max_us, max_us);
		if (max_us > from_us && min_us <= to_us) {
			extent->seq = MIN(extent->seq, sqlite3_column_int64(select, 2));
			extent->end_seq = MAX(extent->end_seq, sqlite3_column_int64(select, 3));
		}
	}
}

struct stored_range buckets_extent(struct database *db, const struct history_request *request,
				   bool sums)
{
	int64_t floor_ns = MAX(request->min_step_ns, request->min_energy_step_ns);
	struct stored_range extent = { .min_us = INT64_MAX, .seq = INT64_MAX, .sums = sums };

	for (enum tier tier = 0; tier < TIER_PLAIN; tier++)
		if (sums || tier == TIER_RAW || tier == TIER_MINUTES)
			add_tier(&extent, db, tier, (request->from_ns - floor_ns) / US_NS,
				 request->to_ns / US_NS);
	extent.seq = MIN(extent.seq, extent.end_seq);
	if (extent.min_us == INT64_MAX)
		extent.min_us = 0;
	if (extent.min_us < 0 || extent.min_us > extent.max_us || extent.max_us > RECORD_MAX_US) {
		database_damaged(db, "a batch has impossible times");
		return (struct stored_range){ 0 };
	}
	return extent;
}

void record_finder_init(struct record_finder *finder, struct pager *pager, bool sums)
{
	finder->sums = sums;
	for (enum tier tier = 0; tier < TIER_PLAIN; tier++)
		cursor_init(&finder->cursors[tier], pager->db, tier, pager);
}

void record_finder_free(struct record_finder *finder)
{
	for (enum tier tier = 0; tier < TIER_PLAIN; tier++)
		cursor_free(&finder->cursors[tier]);
}

const struct stamp *record_finder_next(struct record_finder *finder, enum tier tier, int64_t seq)
{
	const struct stamp *sum =
		finder->sums ? cursor_seek(&finder->cursors[tier + 1], seq) : NULL;

	if (sum && sum->seq <= seq)
		return sum;
	const struct stamp *full = cursor_seek(&finder->cursors[tier], seq);

	return !full || (sum && sum->seq <= full->seq) ? sum : full;
}

bool intervals_are_below_floor(double seconds, int64_t n, int64_t floor_us)
{
	/* An interval as long as the floor comes out a little longer or shorter. */
	return seconds * 1e6 < 0.9 * (double)floor_us * (double)n;
}

struct stamp stamp_round_to_floor(struct stamp stamp, int64_t floor_us)
{
	if (intervals_are_below_floor((double)stamp.length_ns / 1e9, stamp.end_seq - stamp.seq,
				      floor_us)) {
		stamp.first_us = step_end(stamp.first_us, floor_us);
		stamp.last_us = step_end(stamp.last_us, floor_us);
	}
	return stamp;
}

static int64_t point_time(const struct walk *walk, int64_t time_us)
{
	if (walk->total)
		return walk->to_us;
	return walk->buckets->step_us ? step_end(time_us, walk->buckets->step_us) : time_us;
}

static void add_point(struct buckets *buckets, int64_t time_us)
{
	ARRAY_PUSH(buckets->points, buckets->n_points)->time_us = time_us;
}

static void add_sample(struct walk *walk, const struct stamp *stamp)
{
	int64_t interval_us = stamp->length_ns / US_NS / (stamp->end_seq - stamp->seq);

	if (walk->n_intervals && stamp->start_us - walk->last_us > interval_us / 10 &&
	    stamp->start_us < stamp->last_us)
		add_point(walk->buckets, stamp->start_us); /* the end of a gap */
	add_point(walk->buckets, stamp->last_us);
	walk->last_us = stamp->last_us;
	walk->n_intervals += stamp->end_seq - stamp->seq;
	walk->seconds += (double)stamp->length_ns / 1e9;
}

static void note_step_back(struct walk *walk, const struct stamp *stamp)
{
	struct buckets *buckets = walk->buckets;

	if (stamp->first_us < walk->latest_us) {
		if (!buckets->twice_to_us || stamp->first_us < buckets->twice_from_us)
			buckets->twice_from_us = stamp->first_us;
		buckets->twice_to_us =
			MAX(buckets->twice_to_us, MIN(stamp->last_us, walk->latest_us));
	}
	walk->latest_us = MAX(walk->latest_us, stamp->last_us);
}

static void take(struct walk *walk, enum tier tier, const struct stamp *stamp)
{
	struct buckets *buckets = walk->buckets;
	struct piece *last = buckets->n_pieces ? &buckets->pieces[buckets->n_pieces - 1] : NULL;
	int64_t time_us = point_time(walk, stamp->last_us);

	if (stamp->last_us <= walk->from_us || stamp->last_us > walk->to_us)
		return;
	note_step_back(walk, stamp);
	if (!buckets->step_us)
		add_sample(walk, stamp);
	if (!last || last->tier != tier || last->span != stamp->span ||
	    last->end_seq != stamp->seq || last->time_us != time_us) {
		last = ARRAY_PUSH(buckets->pieces, buckets->n_pieces);
		*last = (struct piece){ .tier = tier,
					.span = stamp->span,
					.seq = stamp->seq,
					.time_us = time_us,
					.reach_us = stamp->last_us - stamp->length_ns / US_NS };
	}
	last->end_seq = stamp->end_seq;
	last->seconds += (double)stamp->length_ns / 1e9;
}

static bool is_over_limit(const struct walk *walk)
{
	return !walk->buckets->step_us && walk->buckets->n_points > walk->max_samples;
}

static void walk_raw(struct walk *walk, int64_t seq, int64_t end_seq)
{
	const struct stamp *found;

	while (seq < end_seq && !is_over_limit(walk) &&
	       (found = record_finder_next(&walk->records, TIER_RAW, seq)) &&
	       found->seq < end_seq) {
		struct stamp raw = stamp_round_to_floor(*found, walk->floor_us);

		take(walk, TIER_RAW, &raw);
		seq = raw.end_seq;
	}
}

static void walk_minute(struct walk *walk, const struct stamp *minute)
{
	if (minute->last_us <= walk->from_us || minute->first_us > walk->to_us)
		return;
	if (minute->first_us <= walk->from_us || minute->last_us > walk->to_us ||
	    point_time(walk, minute->first_us) != point_time(walk, minute->last_us)) {
		const struct stamp *raw = record_finder_next(&walk->records, TIER_RAW, minute->seq);

		/* Raw records expire oldest first, so if one is there, so are the rest. */
		if (raw && raw->seq == minute->seq) {
			walk_raw(walk, minute->seq, minute->end_seq);
			return;
		}
		walk->needed_minutes = true;
	}
	take(walk, TIER_MINUTES, minute);
}

static void walk_all(struct walk *walk, int64_t step_us)
{
	int64_t end_seq = walk->extent->end_seq;

	walk->buckets->n_pieces = walk->buckets->n_points = 0;
	walk->buckets->twice_from_us = walk->buckets->twice_to_us = walk->latest_us = 0;
	walk->buckets->step_us = step_us;
	for (int64_t seq = walk->extent->seq; seq < end_seq && !is_over_limit(walk);) {
		const struct stamp *found = record_finder_next(&walk->records, TIER_MINUTES, seq);

		if (!found || found->seq >= end_seq) {
			walk_raw(walk, seq, end_seq);
			return;
		}
		struct stamp minute = stamp_round_to_floor(*found, walk->floor_us);

		if (minute.seq < seq) {
			walk_raw(walk, seq, minute.end_seq);
		} else {
			walk_raw(walk, seq, minute.seq);
			walk_minute(walk, &minute);
		}
		seq = minute.end_seq;
	}
}

static int64_t count_steps(int64_t from_us, int64_t to_us, int64_t step_us)
{
	return to_us > from_us ? step_end(to_us, step_us) / step_us - from_us / step_us : 0;
}

static int64_t finest_step(int64_t from_us, int64_t to_us, int64_t at_least_us, size_t max_points)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(round_steps_us) &&
	       (round_steps_us[i] < at_least_us ||
		count_steps(from_us, to_us, round_steps_us[i]) > (int64_t)max_points))
		i++;
	return round_steps_us[i];
}

static int check_request(const struct walk *walk, int64_t step_us, size_t n_series,
			 struct error *err)
{
	size_t max_points = MIN(HISTORY_MAX_POINTS, HISTORY_MAX_VALUES / n_series);
	int64_t n_steps = step_us ? count_steps(walk->from_us, walk->to_us, step_us) : 0;

	if (n_series > HISTORY_MAX_SERIES)
		return error_mistake(
			err, "too_many_points",
			"that is %zu series, and the limit is %d; ask for fewer metrics or a "
			"narrower scope",
			n_series, HISTORY_MAX_SERIES);
	if ((step_us && step_us < walk->floor_us) || walk->to_us - walk->from_us < walk->floor_us)
		return error_say(err, -EACCES,
				 "only an operator may ask for a step or range below %s",
				 duration_format(walk->floor_us * US_NS).text);
	if (n_steps > (int64_t)max_points)
		return error_mistake(err, "too_many_points",
				     "a step of %s gives %lld points in that range, and the limit "
				     "for %zu series is "
				     "%zu; a step of %s fits",
				     duration_format(step_us * US_NS).text, (long long)n_steps,
				     n_series, max_points,
				     duration_format(finest_step(walk->from_us, walk->to_us,
								 step_us, max_points) *
						     US_NS)
					     .text);
	return 0;
}

static void walk_steps(struct walk *walk, int64_t step_us)
{
	int64_t n = count_steps(walk->from_us, walk->to_us, step_us);

	walk_all(walk, step_us);
	for (int64_t i = 1; i <= n; i++)
		add_point(walk->buckets, (walk->from_us / step_us + i) * step_us);
}

static void walk_default(struct walk *walk)
{
	walk_all(walk, 0);
	if (is_over_limit(walk) ||
	    intervals_are_below_floor(walk->seconds, walk->n_intervals, walk->floor_us))
		walk_steps(walk,
			   finest_step(walk->from_us, walk->to_us,
				       MAX(walk->floor_us, walk->needed_minutes ? MINUTE_US : 0),
				       walk->max_samples));
}

static int compare_points(const void *left, const void *right)
{
	const struct bucket *a = left, *b = right;

	return (a->time_us > b->time_us) - (a->time_us < b->time_us);
}

/* After the clock has stepped back, samples are out of order, and two may have the same time. */
static void sort_points(struct buckets *buckets)
{
	struct bucket *points = buckets->points;
	size_t n = 1;

	qsort(points, buckets->n_points, sizeof(*points), compare_points);
	for (size_t i = 1; i < buckets->n_points; i++)
		if (points[i].time_us != points[n - 1].time_us)
			points[n++] = points[i];
	buckets->n_points = n;
}

static void assign_pieces(struct buckets *buckets, struct database *db)
{
	if (buckets->n_points && !buckets->step_us)
		sort_points(buckets);
	for (size_t i = 0; i < buckets->n_pieces && db->status == 0; i++) {
		struct piece *piece = &buckets->pieces[i];
		struct bucket *point = bsearch(&(struct bucket){ piece->time_us }, buckets->points,
					       buckets->n_points, sizeof(*point), compare_points);

		if (!point) {
			database_damaged(db, "a batch has impossible times");
			return;
		}
		piece->point = (size_t)(point - buckets->points);
		point->seconds += piece->seconds;
		for (; buckets->step_us && point > buckets->points &&
		       point[-1].time_us > piece->reach_us;
		     point--)
			point[-1].covered = true;
	}
}

int buckets_plan(struct buckets *buckets, struct pager *pager,
		 const struct history_request *request, const struct stored_range *extent,
		 size_t n_series, int64_t floor_ns, struct error *err)
{
	struct walk walk = { .buckets = buckets,
			     .extent = extent,
			     .from_us = request->from_ns / US_NS,
			     .to_us = request->to_ns / US_NS,
			     .floor_us = floor_ns / US_NS,
			     .total = request->total };
	int64_t step_us = request->step_ns / US_NS;

	n_series = MAX(n_series, 1);
	walk.max_samples = MIN(HISTORY_DEFAULT_POINTS, HISTORY_MAX_VALUES / n_series);
	int status = check_request(&walk, step_us, n_series, err);

	if (status < 0)
		return status;
	buckets->floor_us = walk.floor_us;
	record_finder_init(&walk.records, pager, extent->sums);
	if (request->total) {
		walk_all(&walk, MAX(walk.to_us - walk.from_us, 1));
		add_point(buckets, walk.to_us);
	} else {
		/* Steps before the first record and after the last would only be null. */
		walk.from_us = MAX(walk.from_us, extent->min_us - 1);
		walk.to_us = MIN(walk.to_us, step_end(extent->max_us, MAX(walk.floor_us, 1)));
		if (step_us)
			walk_steps(&walk, step_us);
		else
			walk_default(&walk);
	}
	assign_pieces(buckets, pager->db);
	record_finder_free(&walk.records);
	return 0;
}

void buckets_free(struct buckets *buckets)
{
	free(buckets->pieces);
	free(buckets->points);
}

void buckets_start_set(const struct buckets *buckets, struct database *db,
		       const struct history_request *request, struct series_set *set)
{
	sqlite3_stmt *select = database_query(db, SQL("SELECT host FROM node"));

	set->kind = request->total ? SERIES_TOTAL : SERIES_HISTORY;
	set->host = series_set_keep(set, database_step(db, select) ? database_text(select, 0) : "");
	sqlite3_reset(select);
	set->statistic = request->statistic;
	set->from_ns = request->from_ns;
	set->to_ns = request->to_ns;
	set->step_ns = MIN(buckets->step_us, RECORD_MAX_US) * US_NS;
	ARRAY_FOR_EACH(bucket, buckets->points, buckets->n_points)
		series_set_add_point(set, MIN(bucket->time_us, RECORD_MAX_US) * US_NS,
				     bucket->seconds);
}
