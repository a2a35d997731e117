/* Which perf PMU belongs to an Intel GPU, and the events that it has. */
#pragma once

#include "source/gpu/gpu_metrics.h"

#define INTEL_MAX_ENGINES 64

/* Engines first: one event each under i915 (busy ns), two under xe (active and total ticks). */
#define INTEL_MAX_EVENTS (2 * INTEL_MAX_ENGINES + 2)

struct intel_engine {
	enum gpu_engine_class kind;
	char name[24]; /* "vcs1" */
};

/* Start from { .xe = ... }. It holds no pointers. */
struct intel_events {
	bool xe;
	char pmu[40];
	uint32_t type;
	int cpu;
	struct intel_engine engines[INTEL_MAX_ENGINES];
	size_t n_engines;
	uint64_t configs[INTEL_MAX_EVENTS];
	size_t n_configs;
	int clock, sleep; /* indices in configs, or -1 */
};

/* The name of its PMU, for free(), or NULL if it has none now. */
char *intel_events_find_pmu(struct host *host, bool xe, const char *address);

/*
 * Fills events for a PMU of the scan. xe does not list its engines, so it tries their events, and
 * returns the errno of a trial that failed for another cause than a missing engine.
 */
MUST_CHECK int intel_events_list(struct intel_events *events, struct scan *scan,
				 const struct pmu *pmu);
