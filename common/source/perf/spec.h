/* A perf_event group to open, and every CPU or box to open it on. */
#pragma once

#include "model/topology.h"
#include "source/event/event.h"
#include "source/perf/turns.h"

struct perf_counter {
	char *name;	/* in formulas */
	char *spelling; /* for people */
	struct event event;
};

/* One row of the shape. */
struct perf_target {
	int id;
	char *part;
	int cpu;	       /* to open it on; -1 while it is offline */
	const struct pmu *box; /* if set, its type replaces that of the events */
	bool alone; /* it has no sibling online, so it counts events of the whole core twice */
};

/* All zero is empty. */
struct perf_spec {
	enum level level;
	struct perf_counter *counters; /* the leader first */
	size_t n_counters;
	struct perf_target *targets;
	size_t n_targets;
	bool hardware; /* it needs counters, so it takes part in turns, and a pause closes it */
	enum turn_role role;
	const char *lacking; /* if set, nothing is opened: why these targets cannot count it */
	bool zero; /* if set, nothing is opened: the events never happen on these targets */
};

/* These copy their strings. */
void perf_spec_add_counter(struct perf_spec *spec, const char *name, const char *spelling,
			   const struct event *event);
void perf_spec_add_target(struct perf_spec *spec, int id, const char *part, int cpu,
			  const struct pmu *box);

/* Adds each CPU or box of a PMU, or with NULL every CPU, and sets the level to match. */
void perf_spec_add_pmu(struct perf_spec *spec, const struct topology *topology,
		       const struct idset *online, const struct pmu *pmu);

/*
 * Adds each core of a core PMU, to be opened on the last of its CPUs that is online. The first may
 * have a socket's boxes to serve.
 */
void perf_spec_add_cores(struct perf_spec *spec, const struct topology *topology,
			 const struct idset *online, const struct pmu *pmu);

/* Adds each CPU of a core PMU as a part of its core. Events of the whole core count twice in the
 * sum.
 */
void perf_spec_add_siblings(struct perf_spec *spec, const struct topology *topology,
			    const struct idset *online, const struct pmu *pmu);
void perf_spec_free(struct perf_spec *spec);

/* The PMU that counts an event, or NULL. Generic and software events come without one. */
const struct pmu *pmu_of_event(const struct pmu_list *pmus, const struct event *event);
