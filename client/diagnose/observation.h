/* Every metric over one stretch of time, each as finely as it is measured. */
#pragma once

#include "model/reason.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct observed {
	const char *metric, *scope;
	double value, coverage;
	enum reason reason; /* REASON_NONE unless it is missing */
	const char *detail; /* with a reason */
	bool implausible;
};

/* Start from { 0 }. The values of a metric follow each other. */
struct observation {
	double seconds;
	int64_t end_ns; /* on the wall clock */
	struct observed *values;
	size_t n;
};

void observation_add(struct observation *observation, struct observed value); /* copies it */
void observation_free(struct observation *observation);			      /* leaves it empty */

/* With a NULL scope, the metric's first. NULL if there is none. */
const struct observed *observation_find(const struct observation *observation, const char *metric,
					const char *scope);
