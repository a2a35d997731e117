/* Does known work on one CPU while a probe watches. */
#pragma once

#include "client/diagnose/checks.h"
#include "client/diagnose/probe.h"

struct trial {
	struct probe *probe;
	const struct observation *glance; /* it tells what is not worth trying */
	int cpu;			  /* to which the caller is pinned */
	int64_t duration_ns;		  /* of each try */
	int64_t retry_until_ns;		  /* on the monotonic clock */
};

/* Adds a check for each claim of the work. It fails only if the probe does. */
MUST_CHECK int trial_run(const struct trial *trial, const struct work *work, struct checks *checks,
			 struct error *err);
