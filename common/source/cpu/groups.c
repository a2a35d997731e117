/* Turns the counters that formulas need into sources, one for each group that they are packed in.
 */
#include "source/cpu/groups.h"

#include "source/cpu/packing.h"
#include "source/perf/diagnose.h"
#include "source/perf/source.h"

static bool is_wanted(const struct counters *counters, const struct cpu_counter *counter)
{
	for (size_t i = 0; i < counters->n; i++)
		if (counters->items[i]->needed && counters->items[i]->leader == counter)
			return true;
	return counter->needed;
}

/* What is wanted of a family's group in one place, in the file's order. */
static struct bundle bundle_of(const struct counters *counters, const struct place *place,
			       const struct family_group *group)
{
	struct bundle bundle = { .whole = group->whole };

	for (size_t i = 0; i < group->events.n; i++) {
		const struct cpu_counter *counter =
			counters_on(counters, group->events.items[i].name, place->pmu);

		if (counter && counter->group == group && counter->place == place &&
		    is_wanted(counters, counter))
			bundle.members[bundle.n++] = &counter->perf;
	}
	return bundle;
}

/* Those that must lead go first, then the largest, which leaves the fewest groups. */
static int compare_bundles(const void *left, const void *right)
{
	const struct bundle *a = left, *b = right;

	if (a->whole != b->whole)
		return b->whole - a->whole;
	if (a->n != b->n)
		return (int)b->n - (int)a->n;
	return a->status - b->status;
}

static void pack_place(const struct counters *counters, const struct place *place,
		       struct packing *packing)
{
	struct bundle *bundles = NULL;
	size_t n = 0;

	for (size_t i = 0; i < counters->family->n; i++) {
		const struct family_file *file = counters->family->files[i];

		for (size_t j = 0; j < file->n_groups; j++) {
			struct bundle bundle = bundle_of(counters, place, &file->groups[j]);

			bundle.status = (int)n; /* keeps the sort stable */
			if (bundle.n)
				*ARRAY_PUSH(bundles, n) = bundle;
		}
	}
	if (n)
		qsort(bundles, n, sizeof(*bundles), compare_bundles);
	*packing = (struct packing){ counters->trials, counters->scan, &place->spec };
	for (size_t i = 0; i < n; i++)
		packing_add(packing, &bundles[i]);
	free(bundles);
}

static void open_packing(const struct packing *packing, const struct pmu *pmu)
{
	const struct perf_spec *where = packing->where;
	struct scan *scan = packing->scan;

	for (size_t i = 0; i < packing->n_groups; i++) {
		const struct bundle *group = &packing->groups[i];
		struct perf_spec spec = { .level = where->level, .lendable = true };

		for (size_t j = 0; j < group->n; j++)
			perf_spec_add_counter(&spec, group->members[j]->name,
					      group->members[j]->spelling,
					      &group->members[j]->event);
		for (size_t j = 0; j < where->n_targets; j++)
			perf_spec_add_target(&spec, where->targets[j].id, where->targets[j].part,
					     where->targets[j].cpu, where->targets[j].box);

		struct shape *shape = perf_source_add(scan, &spec);

		if (group->status == TRIAL_STARVED && !scan->settings->paused)
			perf_source_explain_starved(scan, shape, pmu);
	}
	/* Some drivers of boxes open a group of any size, so there it proves nothing. */
	if (packing->n_starved && pmu->kind == PMU_CORE)
		scan_note(scan, "events take turns in smaller groups than the CPU could hold: %s",
			  perf_diagnose_holders(scan->host, pmu));
}

static void join_software(const struct counters *counters)
{
	for (size_t i = 0; i < counters->n; i++) {
		const struct cpu_counter *counter = counters->items[i];
		struct error err;

		if (counter->needed && counter->place->pmu->kind == PMU_SOFTWARE &&
		    perf_source_join_software(counters->scan, counter->perf.name,
					      counter->perf.spelling, &counter->perf.event,
					      &err) != REASON_NONE)
			scan_note(counters->scan, "%s", err.text);
	}
}

/*
 * Rows that say why a core type has no value, and that count against the node's coverage. For
 * events that never happen on that type, rows of zeros.
 */
static void add_lacking(const struct counters *counters, const struct pmu *pmu)
{
	struct scan *scan = counters->scan;
	struct perf_spec spec = { 0 };
	const struct family_group *group = NULL;

	for (size_t i = 0; i <= counters->n; i++) {
		const struct cpu_counter *counter = i < counters->n ? counters->items[i] : NULL;

		if (counter && (!counter->needed || counter->place->pmu->kind != PMU_CORE ||
				counters_on(counters, counter->perf.name, pmu) ||
				counters_on(counters, counter->perf.name, NULL) != counter))
			continue;
		if (group && (!counter || counter->group != group)) {
			spec.lacking = group->lacking ? group->lacking
						      : "this type of core has no event for it";
			spec.zero = group->zero_elsewhere;
			perf_spec_add_pmu(&spec, &scan->layout->topology, scan->online, pmu);
			perf_source_add(scan, &spec);
		}
		if (counter) {
			group = counter->group;
			perf_spec_add_counter(&spec, counter->perf.name, counter->perf.spelling,
					      &counter->perf.event);
		}
	}
}

void groups_open(const struct counters *counters)
{
	const struct pmu_list *pmus = counters->scan->pmus;
	struct packing *packings = xcalloc(counters->n_places, sizeof(*packings));

	/* All trials come first: each group that is open makes them wait longer for their turn. */
	for (size_t i = 0; i < counters->n_places; i++)
		if (counters->places[i]->pmu->kind != PMU_SOFTWARE)
			pack_place(counters, counters->places[i], &packings[i]);
	for (size_t i = 0; i < counters->n_places; i++) {
		open_packing(&packings[i], counters->places[i]->pmu);
		free(packings[i].groups);
	}
	free(packings);
	join_software(counters);
	for (size_t i = 0; i < pmus->n; i++)
		if (pmus->pmus[i].kind == PMU_CORE && pmus->pmus[i].cpus.n_words)
			add_lacking(counters, &pmus->pmus[i]);
}
