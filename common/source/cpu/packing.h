/* Packs the events of one PMU into few groups, each of which has been seen to get its counters. */
#pragma once

#include "source/cpu/group_probe.h"
#include "source/perf/group.h"

/* Events that are best counted together, or a group that they ended up in. */
struct bundle {
	const struct perf_counter *members[PERF_GROUP_MAX];
	size_t n;
	bool whole; /* it cannot be split */

	/* Of a group. */
	int status; /* from group_probes_run() */
	bool full;  /* one more event has starved it */
};

/* Start from { trials, scan, where }, and free groups in the end. */
struct packing {
	struct group_probes *trials;
	struct scan *scan;
	const struct perf_spec *where;
	struct bundle *groups;
	size_t n_groups;
	size_t n_starved; /* trials of groups that opened, but did not get their counters */
};

/* Puts it in the first group with room for it, or in a new one, or else spreads it over several. */
void packing_add(struct packing *packing, const struct bundle *bundle);
