/* The events of a family on this node: which of them its kernel takes, and where. */
#pragma once

#include "source/cpu/family.h"
#include "source/cpu/packing.h"

/* A core type, a family of boxes or a software PMU, with all the targets to open it on. */
struct counter_domain {
	const struct pmu *pmu; /* of boxes, the first */
	struct perf_spec spec; /* without counters */
};

/* What the formulas need an event for. Of several uses, the last in this list counts. */
enum counter_use {
	USE_NONE,
	USE_RATIO,
	USE_CHECK_OF_SUM, /* it tells whether such a metric is plausible and complete */
	USE_SUM,	  /* a metric whose counts add up */
};

/* An event that can be opened in one domain. On a hybrid CPU, one name has two. */
struct cpu_counter {
	struct perf_counter perf;
	const struct family_group *group;
	const struct definition *definition;
	const struct counter_domain *domain;
	const struct cpu_counter *leader; /* that it cannot do without, or NULL */
	enum counter_use use;
};

/* The events that have been found so far. It lasts for one scan. */
struct cpu_counters {
	struct scan *scan;
	const struct family *family;
	bool maybe_withheld; /* by a hypervisor, so try the events of [probes] with known work */
	struct counter_domain **domains;
	size_t n_domains;
	struct cpu_counter **items;
	size_t n;
};

void counters_init(struct cpu_counters *counters, struct scan *scan, const struct family *family,
		   bool maybe_withheld);

/* Encodes and tries an event of the family. If it counts nowhere, says why in err. */
enum reason counters_find(struct cpu_counters *counters, const char *name, struct error *err);

/* The counter that has been found on a PMU, or on any if pmu is NULL. NULL if there is none. */
struct cpu_counter *counters_on(const struct cpu_counters *counters, const char *name,
				const struct pmu *pmu);
void counters_need(struct cpu_counters *counters, const char *name, enum counter_use use);

/* A bundle for each group of the family that has at least this use in a domain, for free(). */
size_t counters_bundle(const struct cpu_counters *counters, const struct counter_domain *domain,
		       enum counter_use least, struct bundle **bundles);
void counters_free(struct cpu_counters *counters);
