/* Goes through the stored records by seq, and groups them into the points of a page of totals. */
#pragma once

#include "store/cursor.h"
#include "store/export/totals_request.h"

/* One point of a page: successive records of one span. */
struct totals_point {
	int64_t span, seq, end_seq;
	int64_t start_us, last_us;
	int64_t recorded_from_ns, recorded_to_ns; /* on the clock of batches.recorded_ns */
	bool early;				  /* it ends before the request's from */
	bool repeated;	     /* after a step back, the wall clock passes its times again */
	int64_t earliest_us; /* at which any of its intervals ends */
};

struct totals_walk {
	struct database *db;
	const struct totals_request *request;

	struct totals_point *points;
	size_t n_points;
	int64_t seq;  /* where the page begins */
	int64_t lost; /* intervals just before that, which expired before they were read */
	bool more;    /* the page is full */
	bool rewound; /* the cursor's seq is not in this database, so its time was used */

	struct tier_cursor heads[2], values[2]; /* of raw records, and of minutes */
	struct layout *layout;			/* of the span below */
	int64_t span;
};

/* Finds the points of the request's page. Call totals_walk_free() even after a refusal. */
MUST_CHECK int totals_walk_plan(struct totals_walk *walk, struct database *db,
				const struct totals_request *request, struct error *err);
void totals_walk_free(struct totals_walk *walk);

/* The cursor from which a walk would go on at seq. */
struct totals_cursor totals_walk_cursor(struct totals_walk *walk, int64_t seq);

/* The point's layout, valid until a call for another span. NULL after a failure. */
struct layout *totals_walk_layout(struct totals_walk *walk, const struct totals_point *point);

/*
 * Fills in a new delta from the point's records that lie within from_us and to_us. A record
 * that is only partly within is left out, so the sum is never too high. Call totals_walk_layout()
 * first.
 */
void totals_walk_sum(struct totals_walk *walk, const struct totals_point *point, int64_t from_us,
		     int64_t to_us, struct delta *delta);
