/* Packs the hardware events that all kinds have asked for, and opens the groups. */
#include "source/cpu/hardware_groups.h"

#include "source/cpu/packing.h"
#include "source/perf/diagnose.h"
#include "source/perf/source.h"

static const struct pmu *pmu_of(const struct scan *scan, const struct hardware_request *request)
{
	return pmu_of_event(scan->pmus, &request->spec.counters->event);
}

/* Packs the requests for one PMU, if the request at index is the first of them. */
static struct packing pack_pmu(struct scan *scan, size_t index)
{
	const struct pmu *pmu = pmu_of(scan, &scan->hardware[index]);
	struct packing packing = { 0 };
	struct bundle *bundles = NULL;
	size_t n = 0;

	for (size_t i = 0; i < scan->n_hardware; i++) {
		const struct hardware_request *request = &scan->hardware[i];

		if (pmu_of(scan, request) != pmu)
			continue;
		if (i < index)
			return packing;

		struct bundle *bundle = ARRAY_PUSH(bundles, n);

		*bundle = (struct bundle){ .n_whole = request->whole ? request->spec.n_counters : 0,
					   .where = &request->spec,
					   .additive = request->additive,
					   .extra = request->extra };
		ARRAY_FOR_EACH(counter, request->spec.counters, request->spec.n_counters)
			bundle->members[bundle->n++] = counter;
	}
	packing = packing_make(scan, bundles, n, pmu && pmu->kind == PMU_CORE);
	free(bundles);
	return packing;
}

static void open_packing(struct scan *scan, const struct packing *packing, const struct pmu *pmu)
{
	ARRAY_FOR_EACH(group, packing->groups, packing->n_groups) {
		struct perf_spec spec = bundle_to_spec(group);

		spec.hardware = true;
		spec.role = group->role;

		struct shape *shape = perf_source_add(scan, &spec);

		if (group->status == PROBE_STARVED && !scan->settings->paused)
			perf_source_explain_starved(scan, shape, pmu);
	}
	/* Some drivers of boxes open a group of any size, so there it proves nothing. */
	if (packing->n_starved && pmu && pmu->kind == PMU_CORE)
		scan_note(scan, "events take turns in smaller groups than the CPU could hold: %s",
			  perf_diagnose_holders(scan->host, pmu));
}

void hardware_groups_open(struct scan *scan)
{
	struct packing *packings = xcalloc(scan->n_hardware, sizeof(*packings));

	/* All probes come first: each group that is open makes them wait longer for their turn. */
	for (size_t i = 0; i < scan->n_hardware; i++)
		packings[i] = pack_pmu(scan, i);
	for (size_t i = 0; i < scan->n_hardware; i++) {
		open_packing(scan, &packings[i], pmu_of(scan, &scan->hardware[i]));
		free(packings[i].groups);
	}
	free(packings);
	ARRAY_FOR_EACH(request, scan->hardware, scan->n_hardware)
		perf_spec_free(&request->spec);
	free(scan->hardware);
}
