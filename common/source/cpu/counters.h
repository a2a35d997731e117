/* The events of a family on this node: which of them its kernel takes, and where. */
#pragma once

#include "source/cpu/family.h"
#include "source/cpu/group_probe.h"

/* A core type, a family of boxes or a software PMU, with all the targets to open it on. */
struct place {
	const struct pmu *pmu; /* of boxes, the first */
	struct perf_spec spec; /* without counters */
};

/* An event that can be opened in one place. On a hybrid CPU, one name has two. */
struct cpu_counter {
	struct perf_counter perf;
	const struct family_group *group;
	const struct definition *definition;
	const struct place *place;
	const struct cpu_counter *leader; /* that it cannot do without, or NULL */
	bool needed;			  /* by a formula */
};

/* Start from { scan, trials, family, probe }. It lasts for one scan. */
struct counters {
	struct scan *scan;
	struct group_probes *trials;
	const struct family *family;
	bool probe; /* whether to try the events of [probes] with known work */
	struct place **places;
	size_t n_places;
	struct cpu_counter **items;
	size_t n;
};

/* Encodes and tries an event of the family. If it counts nowhere, says why in err. */
enum reason counters_find(struct counters *counters, const char *name, struct error *err);

/* The one that has been found on a PMU, or with NULL on any; or NULL. */
struct cpu_counter *counters_on(const struct counters *counters, const char *name,
				const struct pmu *pmu);
void counters_need(struct counters *counters, const char *name);
void counters_free(struct counters *counters);
