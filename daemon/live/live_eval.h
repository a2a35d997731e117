/* One query's live values. It keeps its plan from one interval to the next. For one thread. */
#pragma once

#include "daemon/live/live_jobs.h"
#include "daemon/sampling/ring.h"
#include "model/fold.h"

/* The owner sets the first four members. The rest start as zero. */
struct live_eval {
	struct query query;
	bool operands;	  /* if the query names no metrics, add the counters that ratios rest on */
	bool coarse_only; /* the reader may see only tenths of a second, and energy only seconds */
	struct live_jobs *jobs; /* NULL unless the query is about jobs */

	struct plan *plan;	/* for the newest layout */
	struct result *results; /* one for each of its outputs */
	bool measured;		/* they are filled in; a new plan clears this */
	uint64_t seq;
	int64_t mono_ns, wall_ns; /* of the end */
	double seconds;

	struct delta delta;
	struct result *scratch;
};

void live_eval_free(struct live_eval *eval); /* and its query and jobs */

static inline enum grain live_eval_grain(const struct live_eval *eval)
{
	return eval->coarse_only ? GRAIN_TENTH : GRAIN_TICK;
}

/* Call it before each measurement. It fails if the query does not fit what is counted now. */
MUST_CHECK int live_eval_plan(struct live_eval *eval, struct ring *ring, struct error *err);

/* Fills in the values between two frames. Without from, nothing has been measured yet. */
void live_eval_measure(struct live_eval *eval, struct ring *ring, struct frame *from,
		       struct frame *to);
