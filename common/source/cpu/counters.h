/* The events of a family on this node: which of them its kernel takes, and where. */
#pragma once

#include "source/cpu/family.h"
#include "source/cpu/group_probe.h"

/* A core type, a family of boxes or a software PMU, with all the targets to open it on. */
struct counter_domain {
	const struct pmu *pmu; /* of boxes, the first */
	struct perf_spec spec; /* without counters */
};

/* An event that can be opened in one domain. On a hybrid CPU, one name has two. */
struct cpu_counter {
	struct perf_counter perf;
	const struct family_group *group;
	const struct definition *definition;
	const struct counter_domain *domain;
	const struct cpu_counter *leader; /* that it cannot do without, or NULL */
	bool needed;			  /* by a formula */
};

/* The events that have been found so far. It lasts for one scan. */
struct cpu_counters {
	struct scan *scan;
	struct group_probes *probes;
	const struct family *family;
	bool maybe_withheld; /* by a hypervisor, so try the events of [probes] with known work */
	struct counter_domain **domains;
	size_t n_domains;
	struct cpu_counter **items;
	size_t n;
};

void counters_init(struct cpu_counters *counters, struct scan *scan, struct group_probes *probes,
		   const struct family *family, bool maybe_withheld);

/* Encodes and tries an event of the family. If it counts nowhere, says why in err. */
enum reason counters_find(struct cpu_counters *counters, const char *name, struct error *err);

/* The counter that has been found on a PMU, or on any if pmu is NULL. NULL if there is none. */
struct cpu_counter *counters_on(const struct cpu_counters *counters, const char *name,
				const struct pmu *pmu);
void counters_need(struct cpu_counters *counters, const char *name);
void counters_free(struct cpu_counters *counters);
