/* The jobs' part of a page of totals. */
#pragma once

#include "store/export/totals_walk.h"

struct totals_jobs {
	struct totals_walk *walk;
	struct totals_job *jobs;
	size_t n;
};

/* Reads the jobs that the viewer may see, and that matter to any of the walk's points. */
struct totals_jobs totals_jobs_load(struct totals_walk *walk);
void totals_jobs_free(struct totals_jobs *jobs);

/* Appends a JSON array. node is what the whole point counted, in the walk's present layout. */
void totals_jobs_write(struct totals_jobs *jobs, const struct stretch *point,
		       const struct delta *node, struct text *out);
