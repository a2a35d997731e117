/* The names that perf knows without a CPU's table. */
#pragma once

#include "source/perf/pmu.h"

/* The names that perf gives to the kernel's own events, ending with NULL. */
struct event_name {
	const char *name;
	uint32_t type;
	uint64_t config;
	const char *description;
};
extern const struct event_name event_names[];

/*
 * Looks up one of those, a cache event (L1-dcache-load-misses), rHEX or TYPE:CONFIG. Returns 1 with
 * an event that has no PMU yet, 0 for any other name, or -EINVAL.
 */
MUST_CHECK int perf_name_find(const char *name, struct event *event, struct error *err);
