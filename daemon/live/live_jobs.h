/* The part of a view that answers by=job and scope=job:ID. For one thread. */
#pragma once

#include "daemon/jobs/jobs.h"
#include "daemon/live/live_eval.h"

/*
 * Makes a view, whose query is about jobs and names no "self", show those that the viewer may see.
 * With fine_energy, energy is not held to whole seconds.
 */
void live_jobs_attach(struct live_eval *view, struct jobs *jobs, struct job_viewer viewer,
		      bool fine_energy);
void live_jobs_free(struct job_view *view); /* accepts NULL */

/* Whether a viewer may still see all that it shows. */
bool live_jobs_suits(const struct live_eval *view, struct job_viewer viewer);

/* What live_eval_plan() and live_eval_measure() do for such a view. */
MUST_CHECK int live_jobs_plan(struct live_eval *view, struct error *err);
void live_jobs_measure(struct live_eval *view, struct ring *ring, int64_t from_ns, int64_t to_ns);

/* The rest needs a plan. */

/* If it names one job and that has events of its own: their ring and its period. Or NULL. */
struct ring *live_jobs_ring(const struct live_eval *view, int64_t *period_ns);

/* Gives -ESTALE once every job that it names has ended. */
MUST_CHECK int live_jobs_check_running(const struct live_eval *view, struct error *err);

/* For /metrics: the totals so far of each of its jobs, in the order of their outputs' ids. */
struct job_list live_jobs_totals(const struct live_eval *view);

/*
 * Raises the counters in a job's totals or report to what live_jobs_totals() last gave. False if an
 * earlier daemon may have shown more, so that the counters must be left out.
 */
bool live_jobs_hold_counters(struct jobs *jobs, struct job_record *report,
			     const struct catalog *catalog);
