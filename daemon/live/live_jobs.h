/* The jobs of a live query with by=job or scope=job:ID, and their values. For one thread. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/jobs/jobs.h"

struct live_jobs;

/*
 * Of the jobs that the query asks for, it has those that the viewer may see. The query must name
 * no "self", and must outlive the result. With fine_energy, energy is not held to whole seconds.
 */
struct live_jobs *live_jobs_new(struct jobs *jobs, const struct query *query,
				struct job_viewer viewer, bool fine_energy);
void live_jobs_free(struct live_jobs *live); /* accepts NULL */

/* Whether a viewer may still see all of the jobs. */
bool live_jobs_suits(const struct live_jobs *live, struct job_viewer viewer);

/*
 * Sets *out to a new plan if current is NULL, or if the jobs or the node's layout have changed. The
 * caller must then drop current, whose metrics may be gone.
 */
MUST_CHECK int live_jobs_plan(struct live_jobs *live, const struct plan *current, struct plan **out,
			      struct error *err);

/* The rest needs a plan. */

/* Fills in a result for each output of the plan. It sets the window's energy_grain itself. */
void live_jobs_measure(struct live_jobs *live, const struct plan *plan, struct job_window window,
		       struct result *results);

/* If the query names one run that has events of its own: their ring and its period. Or NULL. */
struct ring *live_jobs_ring(const struct live_jobs *live, int64_t *period_ns);

/* Gives -ESTALE once every job that the query names has ended. */
MUST_CHECK int live_jobs_check_running(const struct live_jobs *live, struct error *err);

/* For /metrics: the totals so far of each job, in the order of their outputs' ids. */
struct job_list live_jobs_totals(const struct live_jobs *live);

/*
 * Raises the counters in a job's totals or report to what live_jobs_totals() last gave. False if an
 * earlier daemon may have shown more, so that the counters must be left out.
 */
bool live_jobs_hold_counters(struct jobs *jobs, struct job_record *report,
			     const struct catalog *catalog);
