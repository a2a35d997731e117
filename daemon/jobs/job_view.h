/* The part of a view that answers by=job and scope=job:ID. For one thread. */
#pragma once

#include "daemon/jobs/jobs.h"
#include "daemon/view.h"

/*
 * Makes a view, whose query is about jobs and names no "self", show those that the viewer may see.
 * With fine_energy, energy is not held to whole seconds.
 */
void job_view_attach(struct view *view, struct jobs *jobs, struct job_viewer viewer,
		     bool fine_energy);
void job_view_free(struct job_view *view); /* accepts NULL */

/* Whether a viewer may still see all that it shows. */
bool job_view_suits(const struct view *view, struct job_viewer viewer);

/* What view_plan() and view_measure() do for such a view. */
MUST_CHECK int job_view_plan(struct view *view, struct error *err);
void job_view_measure(struct view *view, struct ring *ring, int64_t from_ns, int64_t to_ns);

/* The rest needs a plan. */

/* If it names one job and that has events of its own: their ring and its period. Or NULL. */
struct ring *job_view_ring(const struct view *view, int64_t *period_ns);

/* Gives -ESTALE once every job that it names has ended. */
MUST_CHECK int job_view_check_running(const struct view *view, struct error *err);

/* For /metrics: the totals so far of each of its jobs, in the order of their outputs' ids. */
struct job_list job_view_totals(const struct view *view);

/*
 * Raises the counters in a job's totals or report to what job_view_totals() last gave. False if an
 * earlier daemon may have shown more, so that the counters must be left out.
 */
bool job_view_hold_counters(struct jobs *jobs, struct job_record *report,
			    const struct catalog *catalog);
