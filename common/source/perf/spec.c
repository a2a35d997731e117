/* A perf_event group to open, and every CPU or box to open it on. */
#include "source/perf/spec.h"

#include <stdio.h>

void perf_spec_add_counter(struct perf_spec *spec, const char *name, const char *spelling,
			   const struct event *event)
{
	*ARRAY_PUSH(spec->counters, spec->n_counters) = (struct perf_counter){
		.name = xstrdup(name), .spelling = xstrdup(spelling), .event = *event
	};
}

void perf_spec_add_target(struct perf_spec *spec, int id, const char *part, int cpu,
			  const struct pmu *box)
{
	*ARRAY_PUSH(spec->targets, spec->n_targets) =
		(struct perf_target){ .id = id, .part = xstrdup(part), .cpu = cpu, .box = box };
}

/* The CPU in a cpumask changes with hotplug, so a box is known by its index in its socket. */
static void add_box(struct perf_spec *spec, const struct pmu *pmu, int socket, size_t index,
		    int cpu)
{
	char *part = xasprintf("%s/%zu", pmu->name, index);

	perf_spec_add_target(spec, socket, part, cpu, pmu);
	free(part);
}

static void add_boxes(struct perf_spec *spec, const struct topology *topology,
		      const struct idset *online, const struct pmu *pmu)
{
	struct idset sockets = { 0 }, live_sockets = { 0 };

	for (size_t i = 0; i < topology->n_cpus; i++) {
		const int *ids = topology->cpus[i].ids;

		idset_add(&sockets, ids[LEVEL_SOCKET]);
		if (idset_has(online, ids[LEVEL_CPU]))
			idset_add(&live_sockets, ids[LEVEL_SOCKET]);
	}
	size_t n_live = idset_count(&live_sockets);
	size_t usual = n_live ? idset_count(&pmu->cpus) / n_live : 0;

	IDSET_FOR_EACH(socket, &sockets) {
		size_t index = 0;

		IDSET_FOR_EACH(cpu, &pmu->cpus)
			if (topology_enclosing(topology, LEVEL_CPU, cpu, LEVEL_SOCKET) == socket)
				add_box(spec, pmu, socket, index++, cpu);
		/* A socket that is offline has left the cpumask, but keeps its series. */
		while (!idset_has(&live_sockets, socket) && index < usual)
			add_box(spec, pmu, socket, index++, -1);
	}
	idset_free(&sockets);
	idset_free(&live_sockets);
}

void perf_spec_add_pmu(struct perf_spec *spec, const struct topology *topology,
		       const struct idset *online, const struct pmu *pmu)
{
	if (pmu && pmu->kind == PMU_BOX) {
		spec->level = LEVEL_SOCKET;
		add_boxes(spec, topology, online, pmu);
		return;
	}
	spec->level = LEVEL_CPU;
	for (size_t i = 0; i < topology->n_cpus; i++) {
		int cpu = topology->cpus[i].ids[LEVEL_CPU];

		if (!pmu || !pmu->cpus.n_words || idset_has(&pmu->cpus, cpu))
			perf_spec_add_target(spec, cpu, "", idset_has(online, cpu) ? cpu : -1,
					     NULL);
	}
}

void perf_spec_add_cores(struct perf_spec *spec, const struct topology *topology,
			 const struct idset *online, const struct pmu *pmu)
{
	spec->level = LEVEL_CORE;
	for (size_t i = 0; i < topology->n_cpus; i++) {
		const int *ids = topology->cpus[i].ids;
		size_t at = 0;

		if (pmu->cpus.n_words && !idset_has(&pmu->cpus, ids[LEVEL_CPU]))
			continue;
		while (at < spec->n_targets && spec->targets[at].id != ids[LEVEL_CORE])
			at++;
		if (at == spec->n_targets)
			perf_spec_add_target(spec, ids[LEVEL_CORE], "", -1, NULL);
		if (idset_has(online, ids[LEVEL_CPU]))
			spec->targets[at].cpu = ids[LEVEL_CPU];
	}
}

void perf_spec_add_siblings(struct perf_spec *spec, const struct topology *topology,
			    const struct idset *online, const struct pmu *pmu)
{
	spec->level = LEVEL_CORE;
	ARRAY_FOR_EACH(cpu, topology->cpus, topology->n_cpus) {
		size_t n_online = 0;
		char part[32];

		if (pmu->cpus.n_words && !idset_has(&pmu->cpus, cpu->ids[LEVEL_CPU]))
			continue;
		ARRAY_FOR_EACH(other, topology->cpus, topology->n_cpus)
			n_online += other->ids[LEVEL_CORE] == cpu->ids[LEVEL_CORE] &&
				    idset_has(online, other->ids[LEVEL_CPU]);
		snprintf(part, sizeof(part), "cpu%d", cpu->ids[LEVEL_CPU]);
		perf_spec_add_target(
			spec, cpu->ids[LEVEL_CORE], part,
			idset_has(online, cpu->ids[LEVEL_CPU]) ? cpu->ids[LEVEL_CPU] : -1, NULL);
		spec->targets[spec->n_targets - 1].alone = n_online == 1;
	}
}

void perf_spec_free(struct perf_spec *spec)
{
	for (size_t i = 0; i < spec->n_counters; i++) {
		free(spec->counters[i].name);
		free(spec->counters[i].spelling);
	}
	for (size_t i = 0; i < spec->n_targets; i++)
		free(spec->targets[i].part);
	free(spec->counters);
	free(spec->targets);
	*spec = (struct perf_spec){ 0 };
}

const struct pmu *pmu_of_event(const struct pmu_list *pmus, const struct event *event)
{
	if (event->pmu || event_is_software(event))
		return event->pmu ? event->pmu : pmu_find_type(pmus, event->type);
	for (size_t i = 0; i < pmus->n; i++)
		if (pmus->pmus[i].kind == PMU_CORE)
			return &pmus->pmus[i];
	return NULL;
}
