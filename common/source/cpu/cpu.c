/* The kind of source for core and uncore counters. What it counts is in schema/metrics. */
#include "source/cpu/counters.h"
#include "source/cpu/formulas.h"
#include "source/cpu/group_probe.h"
#include "source/kinds.h"
#include "source/perf/diagnose.h"
#include "source/perf/source.h"

#include <inttypes.h>

struct cpu_state {
	struct host *host;
	struct cpu_id id;
	struct group_probes probes;
	int n_pmus; /* at the last scan */
};

static bool is_wanted(const struct cpu_counters *counters, const struct cpu_counter *counter)
{
	for (size_t i = 0; i < counters->n; i++)
		if (counters->items[i]->needed && counters->items[i]->leader == counter)
			return true;
	return counter->needed;
}

/* What is wanted of a family's group in one domain, in the file's order. */
static struct bundle bundle_of(const struct cpu_counters *counters,
			       const struct counter_domain *domain,
			       const struct family_group *group)
{
	struct bundle bundle = { .whole = group->whole };

	for (size_t i = 0; i < group->events.n; i++) {
		const struct cpu_counter *counter =
			counters_on(counters, group->events.items[i].name, domain->pmu);

		if (counter && counter->group == group && counter->domain == domain &&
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

static void pack_domain(const struct cpu_counters *counters, const struct counter_domain *domain,
			struct packing *packing)
{
	struct bundle *bundles = NULL;
	size_t n = 0;

	for (size_t i = 0; i < counters->family->n; i++) {
		const struct family_file *file = counters->family->files[i];

		for (size_t j = 0; j < file->n_groups; j++) {
			struct bundle bundle = bundle_of(counters, domain, &file->groups[j]);

			bundle.status = (int)n; /* keeps the sort stable */
			if (bundle.n)
				*ARRAY_PUSH(bundles, n) = bundle;
		}
	}
	if (n)
		qsort(bundles, n, sizeof(*bundles), compare_bundles);
	packing_init(packing, counters->probes, counters->scan, &domain->spec);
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
		struct perf_spec spec = { .level = where->level, .pausable = true };

		for (size_t j = 0; j < group->n; j++)
			perf_spec_add_counter(&spec, group->members[j]->name,
					      group->members[j]->spelling,
					      &group->members[j]->event);
		for (size_t j = 0; j < where->n_targets; j++)
			perf_spec_add_target(&spec, where->targets[j].id, where->targets[j].part,
					     where->targets[j].cpu, where->targets[j].box);

		struct shape *shape = perf_source_add(scan, &spec);

		if (group->status == PROBE_STARVED && !scan->settings->paused)
			perf_source_explain_starved(scan, shape, pmu);
	}
	/* Some drivers of boxes open a group of any size, so there it proves nothing. */
	if (packing->n_starved && pmu->kind == PMU_CORE)
		scan_note(scan, "events take turns in smaller groups than the CPU could hold: %s",
			  perf_diagnose_holders(scan->host, pmu));
}

static void join_software(const struct cpu_counters *counters)
{
	for (size_t i = 0; i < counters->n; i++) {
		const struct cpu_counter *counter = counters->items[i];
		struct error err;

		if (counter->needed && counter->domain->pmu->kind == PMU_SOFTWARE &&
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
static void add_lacking(const struct cpu_counters *counters, const struct pmu *pmu)
{
	struct scan *scan = counters->scan;
	struct perf_spec spec = { 0 };
	const struct family_group *group = NULL;

	for (size_t i = 0; i <= counters->n; i++) {
		const struct cpu_counter *counter = i < counters->n ? counters->items[i] : NULL;

		if (counter && (!counter->needed || counter->domain->pmu->kind != PMU_CORE ||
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

/* Turns the counters that formulas need into sources, one for each group that they fill. */
static void open_groups(const struct cpu_counters *counters)
{
	const struct pmu_list *pmus = counters->scan->pmus;
	struct packing *packings = xcalloc(counters->n_domains, sizeof(*packings));

	/* All probes come first: each group that is open makes them wait longer for their turn. */
	for (size_t i = 0; i < counters->n_domains; i++)
		if (counters->domains[i]->pmu->kind != PMU_SOFTWARE)
			pack_domain(counters, counters->domains[i], &packings[i]);
	for (size_t i = 0; i < counters->n_domains; i++) {
		open_packing(&packings[i], counters->domains[i]->pmu);
		free(packings[i].groups);
	}
	free(packings);
	join_software(counters);
	for (size_t i = 0; i < pmus->n; i++)
		if (pmus->pmus[i].kind == PMU_CORE && pmus->pmus[i].cpus.n_words)
			add_lacking(counters, &pmus->pmus[i]);
}

static int count_pmus(struct host *host)
{
	char **names = NULL;
	int n = host_list(host, PMU_DIR, &names);

	host_list_free(names, n);
	return n;
}

static void *open_cpu(struct host *host)
{
	struct cpu_state *state = xzalloc(sizeof(*state));

	state->host = host;
	return state;
}

static void close_cpu(void *opaque)
{
	struct cpu_state *state = opaque;

	group_probes_free(&state->probes);
	free(state);
}

static void note_files(struct scan *scan, const struct family_files *files,
		       const struct family *family, const struct cpu_id *id)
{
	const char *dir = scan->settings->metrics_dir;

	for (size_t i = 0; i < files->n_faults; i++)
		scan_note(scan, "left out %s", files->faults[i]);
	if (!pmu_count(scan->pmus, PMU_CORE))
		scan_note(scan, PERF_NO_CORE_PMU);
	else if (family->generic)
		scan_note(scan,
			  "no table of events has 'match = %s 0x%" PRIx64 " 0x%" PRIx64
			  "', so this CPU lacks some metrics; a file in %s can add them",
			  *id->vendor ? id->vendor : "unknown", id->family, id->model,
			  dir ? dir : "[sample] metrics_dir");
}

static void scan_cpu(struct scan *scan, void *opaque)
{
	struct cpu_state *state = opaque;
	struct family_files files;

	if (!*state->id.vendor)
		state->id = cpu_id_read(scan->host);
	state->n_pmus = count_pmus(scan->host);
	family_files_load(&files, scan->host, scan->settings->metrics_dir);

	struct family family = family_for(&files, &state->id);
	struct cpu_counters counters;

	counters_init(&counters, scan, &state->probes, &family, state->id.may_be_virtual);
	note_files(scan, &files, &family, &state->id);
	group_probes_review(&state->probes, scan);
	formulas_choose(&counters);
	open_groups(&counters);
	counters_free(&counters);
	free(family.files);
	family_files_free(&files);
}

/* At boot, the modules for energy and the uncore may load after the daemon has started. */
static bool cpu_changed(void *opaque)
{
	const struct cpu_state *state = opaque;

	return count_pmus(state->host) != state->n_pmus ||
	       group_probes_due(&state->probes, host_now(state->host, CLOCK_MONOTONIC));
}

const struct source_kind cpu_kind = {
	.scan = scan_cpu,
	.open = open_cpu,
	.close = close_cpu,
	.changed = cpu_changed,
};
