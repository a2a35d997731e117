/* What a request for live values reads: its view, and the ring that suits its interval. */
#pragma once

#include "daemon/http/request.h"
#include "daemon/view.h"

#define FEED_MAX_INTERVAL_NS HOUR_NS

struct feed {
	struct hub *hub;
	struct view view;
	struct ring *ring;
	struct subscription *fast; /* NULL on the daemon's own ring */
	int64_t interval_ns;	   /* as asked, or 0 */
	int64_t job_tick_ns;	   /* if the ring is a run's own, or 0 */
};

/* From the parameters by, scope and interval. Call feed_close() even after a failure. */
MUST_CHECK int feed_open(struct feed *feed, struct request *request, const char *metrics,
			 struct error *err);
void feed_close(struct feed *feed);

/* The time between two frames of its ring, and between two of those that it may see. */
int64_t feed_tick(const struct feed *feed);
int64_t feed_period(const struct feed *feed);

/* Whether its newest interval is too old to pass for the present. */
bool feed_is_stalled(const struct feed *feed);
int feed_refuse_stalled(struct error *err);

/* The end of its newest interval, as a reference. */
struct frame *feed_latest(const struct feed *feed);

/* The frames around the last window_ns, or one interval. *from is NULL before the first. */
void feed_window(const struct feed *feed, int64_t window_ns, struct frame **from,
		 struct frame **to);

/* Appends the view's values as a snapshot, on one line. */
void feed_add_json(const struct feed *feed, uint64_t skipped, struct text *out);
