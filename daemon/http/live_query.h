/* What a request for live values reads: its evaluation, and the ring that suits its interval. */
#pragma once

#include "daemon/http/request.h"
#include "daemon/live/live_eval.h"

#define LIVE_QUERY_MAX_INTERVAL_NS HOUR_NS

struct live_query {
	struct daemon_state *daemon;
	struct live_eval eval;
	struct ring *ring;
	struct subscription *fast; /* NULL on the daemon's own ring */
	int64_t interval_ns;	   /* as asked, or 0 */
	int64_t job_tick_ns;	   /* if the ring is a run's own, or 0 */
};

/* From the parameters by, scope and interval. Call live_query_close() even after a failure. */
MUST_CHECK int live_query_open(struct live_query *live, struct request *request,
			       const char *metrics, struct error *err);
void live_query_close(struct live_query *live);

/* The time between two frames of its ring, and between two of those that it may see. */
int64_t live_query_tick(const struct live_query *live);
int64_t live_query_period(const struct live_query *live);

/* Whether its newest interval is too old to pass for the present. */
bool live_query_is_stalled(const struct live_query *live);
int live_query_refuse_stalled(struct error *err);

/* The end of its newest interval, as a reference. */
struct frame *live_query_latest(const struct live_query *live);

/* The frames around the last window_ns, or one interval. *from is NULL before the first. */
void live_query_window(const struct live_query *live, int64_t window_ns, struct frame **from,
		       struct frame **to);

/* Appends the query's values as a snapshot, on one line with its end. */
void live_query_add_json(const struct live_query *live, uint64_t skipped, struct text *out);
