/* Runs a workload on one CPU while a probe counts. */
#pragma once

#include "client/diagnose/checks.h"
#include "client/diagnose/probe.h"

struct workload_runner {
	struct probe *probe;
	const struct series_set *baseline; /* shows which metrics can be measured */
	int cpu;			   /* to which the caller is pinned */
	int64_t duration_ns;		   /* of each try */
	int64_t retry_until_ns;		   /* on the monotonic clock */
};

/* Adds a check for each expectation of the workload. Fails only if the probe does. */
MUST_CHECK int workload_runner_run(const struct workload_runner *runner,
				   const struct workload *workload, struct checks *checks,
				   struct error *err);
