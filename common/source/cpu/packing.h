/*
 * Packs the events of one PMU into one resident group and a few that take turns beside it. Each
 * combination has been seen to get its counters. No table could know how many are free: that
 * depends on the firmware's SMT switch, the NMI watchdog, microcode, a hypervisor and other
 * programs.
 */
#pragma once

#include "source/cpu/group_probe.h"
#include "source/perf/turns.h"

/* Events that are best counted together, or a group that they ended up in. */
struct bundle {
	const struct perf_counter *members[PERF_GROUP_MAX];
	size_t n;
	size_t n_whole; /* so many of the first cannot be parted, and must lead their group */
	const struct perf_spec *where; /* only bundles with the same targets share a group */
	bool additive; /* its counts add up, so that each one that is missed matters */
	bool extra;    /* the user has asked for it, beyond the built-in metrics */

	/* Of a group. */
	enum turn_role role;
	int status; /* from group_probes_run() */
};

/* Its events and targets, as a spec to free. */
struct perf_spec bundle_to_spec(const struct bundle *bundle);

struct packing {
	struct bundle *groups; /* for free(); the resident ones come first */
	size_t n_groups;
	size_t n_starved; /* probes of groups that opened, but did not get their counters */
};

/*
 * Of the additive bundles, the earlier ones are the first to be resident. With leave_one, all
 * are resident only if that leaves a counter to other programs.
 */
struct packing packing_make(struct scan *scan, const struct bundle *bundles, size_t n,
			    bool leave_one);
