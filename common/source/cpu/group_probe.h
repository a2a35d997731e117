/*
 * Probes of groups of events. The results are kept from scan to scan, so that a rescan is quick,
 * opens nothing during a pause, and arrives at the same groups.
 */
#pragma once

#include "source/cpu/probe_work.h"
#include "source/perf/group.h"
#include "source/scan.h"

#define PROBE_STARVED (-EAGAIN)	     /* it opens, but gets no counters */
#define PROBE_UNKNOWN (-EINPROGRESS) /* it cannot be tried now */
#define PROBE_WITHHELD (-ENODATA)    /* it gets a counter, which stays at 0 */

/* All zero is empty. */
struct group_probes {
	struct group_probe *items;
	size_t n;
	struct idset crowded; /* the CPUs on which a group last began to starve */
	int64_t retry_at_ns, retry_after_ns;
	bool paused, watchdog; /* as of the last review */
};

void group_probes_free(struct group_probes *probes);

/*
 * Starts a scan. It forgets the results that no longer hold: a group that ran is starved now, or
 * the reverse, or the NMI watchdog has been switched.
 */
void group_probes_review(struct group_probes *probes, struct scan *scan);

/* Whether it is time for a scan to see if counters have been taken or freed. */
bool group_probes_due(const struct group_probes *probes, struct host *host);

/*
 * Whether the events open as one group on a target of where, and whether they then get counters
 * too. Each returns 0, PROBE_STARVED, PROBE_UNKNOWN, or the negative errno of the open.
 */
int group_probes_open(struct group_probes *probes, struct scan *scan, const struct perf_spec *where,
		      const struct event *events, size_t n);
int group_probes_run(struct group_probes *probes, struct scan *scan, const struct perf_spec *where,
		     const struct event *events, size_t n);

/* Whether an event counts something during the work. It may also return PROBE_WITHHELD. */
int group_probes_count(struct group_probes *probes, struct scan *scan,
		       const struct perf_spec *where, const struct event *event,
		       probe_work_fn *work);

/* The CPU on which group_probes_open() and group_probes_run() would try an event, or -1. */
int group_probes_cpu(const struct group_probes *probes, const struct perf_spec *where,
		     const struct event *event);

/* Whether a result says that the kernel will never take that group. */
bool group_probe_is_refusal(int status);
