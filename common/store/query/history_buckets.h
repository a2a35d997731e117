/* The points of an answer, and the stored records that make up each. It reads only times. */
#pragma once

#include "model/series_set.h"
#include "store/cursor.h"
#include "store/query/history_request.h"

/* What the database holds for a request. */
struct stored_range {
	int64_t min_us, max_us; /* of everything stored, but for what lies well before the range */
	int64_t seq, end_seq;	/* these hold the range asked for; equal if nothing does */
	bool sums;		/* the tiers of sums count too */
};

/* Successive records of one span that belong to one point. */
struct piece {
	enum tier tier; /* TIER_RAW or TIER_MINUTES, which stand for their sums too */
	int64_t span, seq, end_seq;
	int64_t time_us;  /* of its point */
	int64_t reach_us; /* how far back its first record reaches */
	double seconds;
	size_t point;
};

struct bucket {
	int64_t time_us;
	double seconds; /* that were recorded */
	bool covered;	/* a longer record that ends in a later step holds this time */
};

struct buckets {
	int64_t step_us;      /* 0 if the points are the stored samples */
	int64_t floor_us;     /* the least time that the reader may resolve, or 0 */
	struct piece *pieces; /* in order of seq */
	size_t n_pieces;
	struct bucket *points; /* in order of time */
	size_t n_points;
	int64_t twice_from_us, twice_to_us; /* the clock went through this twice; or both 0 */
};

/* Finds records in a tier or in its sums, whichever still has them. */
struct record_finder {
	struct tier_cursor cursors[TIER_PLAIN];
	bool sums; /* the tiers of sums count too */
};

void record_finder_init(struct record_finder *finder, struct pager *pager, bool sums);
void record_finder_free(struct record_finder *finder);

/* The first record that ends after seq, or NULL. It lasts until the next call for that tier. */
const struct stamp *record_finder_next(struct record_finder *finder, enum tier tier, int64_t seq);

/* Whether n intervals that take these seconds together are, on average, shorter than a floor. */
bool intervals_are_below_floor(double seconds, int64_t n, int64_t floor_us);

/*
 * Intervals shorter than the floor count as ending on its grid. Otherwise two ranges that differ by
 * one such interval would give it away.
 */
struct stamp stamp_round_to_floor(struct stamp stamp, int64_t floor_us);

struct stored_range buckets_extent(struct database *db, const struct history_request *request,
				   bool sums);

/*
 * No point will resolve less than floor_ns, which may be 0. It returns the user's mistakes and
 * -EACCES; other failures stick to the database. Call buckets_free() either way.
 */
MUST_CHECK int buckets_plan(struct buckets *buckets, struct pager *pager,
			    const struct history_request *request,
			    const struct stored_range *extent, size_t n_series, int64_t floor_ns,
			    struct error *err);
void buckets_free(struct buckets *buckets);

/* Starts the answer to a request: its host, its range, and a point for each bucket. */
void buckets_start_set(const struct buckets *buckets, struct database *db,
		       const struct history_request *request, struct series_set *set);
