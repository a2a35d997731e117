/* The perf events of one Intel GPU, read as the same totals under i915 and xe. */
#pragma once

#include "source/gpu/gpu_metrics.h"

#define INTEL_MAX_ENGINES 64

/* Engines first: one event each under i915 (busy ns), two under xe (active and total ticks). */
#define INTEL_MAX_EVENTS (2 * INTEL_MAX_ENGINES + 2)

struct intel_engine {
	enum gpu_engine_class kind;
	char name[24]; /* "vcs1" */
};

/* The events of one GPU. It holds no pointers. */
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
 * Fills events for a PMU of the scan; the caller sets events->xe. xe does not list its engines, so
 * this tries their events, and returns the errno of a trial that failed for another cause than a
 * missing engine.
 */
MUST_CHECK int intel_events_list(struct intel_events *events, struct scan *scan,
				 const struct pmu *pmu);

struct intel_pmu;

struct intel_pmu_engines {
	uint64_t enabled_ns, running_ns;
	uint64_t busy_ns[INTEL_MAX_ENGINES];
};

struct intel_pmu_state {
	uint64_t enabled_ns, running_ns;
	uint64_t kilocycles, sleep_ns;
};

/* These are for the thread that scans. The PMU is closed with its last reference. */
MUST_CHECK int intel_pmu_open(struct scan *scan, const struct intel_events *events,
			      struct intel_pmu **out);
struct intel_pmu *intel_pmu_ref(struct intel_pmu *pmu); /* accepts NULL */
void intel_pmu_unref(struct intel_pmu *pmu);		/* accepts NULL */

/* Whether it has stopped for good, as it does when the driver is unbound. */
bool intel_pmu_is_dead(struct intel_pmu *pmu);
bool intel_pmu_was_unbound(const struct intel_pmu *pmu);

/* Any thread may read, at any rate, and changes nothing for the others. A reason means dead. */
enum reason intel_pmu_read_engines(struct intel_pmu *pmu, struct intel_pmu_engines *out);
enum reason intel_pmu_read_state(struct intel_pmu *pmu, struct intel_pmu_state *out);

/* The most time that an engine which runs on the EUs was busy between two readings. */
uint64_t intel_pmu_eu_engine_time(const struct intel_pmu *pmu, const struct intel_pmu_engines *from,
				  const struct intel_pmu_engines *to);
