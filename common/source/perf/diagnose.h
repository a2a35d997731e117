/* What a failed perf_event_open really means, and what to do about it. */
#pragma once

#include "source/scan.h"

#define PERF_NO_CORE_PMU                                                                           \
	"the kernel found no hardware counters; in a virtual machine, the hypervisor must pass "   \
	"them through"

/* Puts the cause and its remedy in err, and gives the scan's layout the code for that sentence. */
enum reason perf_diagnose(struct scan *scan, const struct perf_counter *counter, int cpu,
			  int status, struct error *err);

/* Says who may hold the counters that a group of this PMU, which may be NULL, does not get. */
const char *perf_diagnose_holders(struct host *host, const struct pmu *pmu);

/* Whether the NMI watchdog holds a counter of each CPU. */
bool perf_watchdog_is_on(struct host *host);

/* Fills err and returns true if the cause may be the group into which the user put the event. */
bool perf_diagnose_group(const struct perf_counter *counter, int status, struct error *err);
