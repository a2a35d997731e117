/* What doctor makes of an observation: the metrics that work, and the others by cause. */
#pragma once

#include "client/diagnose/machine.h"
#include "model/series_set.h"

struct cause {
	const char *reason; /* a reason's name, or "implausible" */
	char *detail;
	char *remedy; /* may be NULL */
};

/* A metric has one status for each of its causes, or else a single status without a cause. */
struct metric_status {
	char *metric;
	bool available; /* the metric has a value in some scope */
	long cause;	/* an index into causes, or -1 */
	char *scopes;	/* to which the cause applies, as "cpu4-7"; NULL for all */
};

struct diagnosis {
	struct metric_status *statuses;
	size_t n_statuses;
	struct cause *causes;
	size_t n_causes;
};

/*
 * If machine is NULL, there are no remedies. counted_here says that this process did the counting,
 * so that its privileges matter.
 */
struct diagnosis diagnosis_make(const struct series_set *observation,
				const struct machine_info *machine, bool counted_here);
void diagnosis_free(struct diagnosis *diagnosis);
