/*
 * What the kernel said when groups of events were tried. It is kept from scan to scan, so that a
 * rescan is quick, opens nothing during a pause, and arrives at the same groups.
 */
#pragma once

#include "source/cpu/probe_work.h"
#include "source/scan.h"

#define TRIAL_STARVED (-EAGAIN)	     /* it opens, but gets no counters */
#define TRIAL_UNKNOWN (-EINPROGRESS) /* it cannot be tried now */
#define TRIAL_WITHHELD (-ENODATA)    /* it gets a counter, which stays at 0 */

/* Start from { 0 }. */
struct group_probes {
	struct trial *trials;
	size_t n;
	struct idset crowded; /* the CPUs on which a group last began to starve */
	int64_t retry_at_ns, retry_after_ns;
};

void group_probes_free(struct group_probes *trials);

/* Starts a scan: forgets what a starving group, or a starved one that now runs, has disproved. */
void group_probes_review(struct group_probes *trials, struct scan *scan);

/* Whether it is time for a scan to see if counters that were taken are free again. */
bool group_probes_due(const struct group_probes *trials, int64_t now_ns);

/*
 * Whether the events open as one group on a target of where, and whether they then get counters
 * too. Each returns 0, TRIAL_STARVED, TRIAL_UNKNOWN, or the negative errno of the open.
 */
int group_probes_open(struct group_probes *trials, struct scan *scan, const struct perf_spec *where,
		      const struct event *events, size_t n);
int group_probes_run(struct group_probes *trials, struct scan *scan, const struct perf_spec *where,
		     const struct event *events, size_t n);

/* Whether an event counts something during the work. It may also return TRIAL_WITHHELD. */
int group_probes_probe(struct group_probes *trials, struct scan *scan,
		       const struct perf_spec *where, const struct event *event,
		       probe_work_fn *work);

/* The CPU on which the first two would try an event, or -1. */
int group_probes_cpu(const struct group_probes *trials, const struct perf_spec *where,
		     const struct event *event);

/* Whether a result says that the kernel will never take that group. */
bool group_probe_is_refusal(int status);
