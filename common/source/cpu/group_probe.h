/*
 * Probes of groups of events, and the packing of events into groups by them. The results are kept
 * from scan to scan, so that a rescan is quick, opens nothing during a pause, and arrives at the
 * same groups.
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
};

void group_probes_free(struct group_probes *probes);

/*
 * Starts a scan. It forgets the results that no longer hold: a group that ran is starved now, or
 * the reverse.
 */
void group_probes_review(struct group_probes *probes, struct scan *scan);

/* Whether it is time for a scan to see if counters that were taken are free again. */
bool group_probes_due(const struct group_probes *probes, int64_t now_ns);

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

/* Events that are best counted together, or a group that they ended up in. */
struct bundle {
	const struct perf_counter *members[PERF_GROUP_MAX];
	size_t n;
	bool whole; /* it cannot be split */

	/* Of a group. */
	int status; /* from group_probes_run() */
	bool full;  /* one more event has starved it */
};

/*
 * The events of one PMU, packed into few groups that have each been seen to get their counters. No
 * table could know how many counters are free: that depends on the firmware's SMT switch, the NMI
 * watchdog, microcode, a hypervisor and other programs.
 */
struct packing {
	struct group_probes *probes;
	struct scan *scan;
	const struct perf_spec *where;
	struct bundle *groups;
	size_t n_groups;
	size_t n_starved; /* probes of groups that opened, but did not get their counters */
};

void packing_init(struct packing *packing, struct group_probes *probes, struct scan *scan,
		  const struct perf_spec *where); /* free() its groups in the end */

/* Puts a bundle in the first group with room, or in a new one, or else splits it over several. */
void packing_add(struct packing *packing, const struct bundle *bundle);
