/* One query's live values. It keeps its plan from one interval to the next. For one thread. */
#pragma once

#include "daemon/sampling/ring.h"
#include "model/fold.h"

/* Start from { 0 } and fill in the first three. */
struct live_eval {
	struct query query;
	bool operands;	  /* if the query names no metrics, add the counters that ratios rest on */
	bool coarse_only; /* the reader may see only tenths of a second, and energy only seconds */

	struct plan *plan;	/* for the newest layout */
	struct result *results; /* one for each of its outputs */
	bool measured;		/* they are filled in; a new plan clears this */
	uint64_t seq;
	int64_t mono_ns, wall_ns; /* of the end */
	double seconds;

	struct delta delta;
	struct result *scratch;
	struct job_view *jobs; /* NULL unless the query is about jobs */
};

void live_eval_free(struct live_eval *view); /* and its query */

static inline enum grain live_eval_grain(const struct live_eval *view)
{
	return view->coarse_only ? GRAIN_TENTH : GRAIN_TICK;
}

/* Call it before each of the two below. It fails if the query does not fit what is counted now. */
MUST_CHECK int live_eval_plan(struct live_eval *view, struct ring *ring, struct error *err);

/* Takes over a plan, in place of the one that it has. */
void live_eval_adopt_plan(struct live_eval *view, struct plan *plan);

/* Fills in the values between two frames. Without from, nothing has been measured yet. */
void live_eval_measure(struct live_eval *view, struct ring *ring, struct frame *from,
		       struct frame *to);
