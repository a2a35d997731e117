/* The kind of source for core and uncore counters. What it counts is in schema/metrics. */
#include "source/cpu/counters.h"
#include "source/cpu/formulas.h"
#include "source/kinds.h"
#include "source/perf/diagnose.h"
#include "source/perf/source.h"

#include <inttypes.h>

struct cpu_state {
	struct host *host;
	struct cpu_id id;
	int n_pmus; /* at the last scan */
};

static void request_domain(const struct cpu_counters *counters, const struct counter_domain *domain)
{
	struct bundle *bundles;
	size_t n = counters_bundle(counters, domain, USE_RATIO, &bundles);

	ARRAY_FOR_EACH(bundle, bundles, n) {
		struct hardware_request *request = scan_add_hardware(counters->scan);

		request->spec = bundle_to_spec(bundle);
		request->whole = bundle->n_whole > 0;
		request->additive = bundle->additive;
	}
	free(bundles);
}

static void join_software(const struct cpu_counters *counters)
{
	for (size_t i = 0; i < counters->n; i++) {
		const struct cpu_counter *counter = counters->items[i];
		struct error err;

		if (counter->use != USE_NONE && counter->domain->pmu->kind == PMU_SOFTWARE &&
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

		if (counter &&
		    (counter->use == USE_NONE || counter->domain->pmu->kind != PMU_CORE ||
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

/* Asks the scan for the counters that formulas need. */
static void request_counters(const struct cpu_counters *counters)
{
	const struct pmu_list *pmus = counters->scan->pmus;

	for (size_t i = 0; i < counters->n_domains; i++)
		if (counters->domains[i]->pmu->kind != PMU_SOFTWARE)
			request_domain(counters, counters->domains[i]);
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

	counters_init(&counters, scan, &family, state->id.may_be_virtual);
	note_files(scan, &files, &family, &state->id);
	formulas_choose(&counters);
	request_counters(&counters);
	counters_free(&counters);
	free(family.files);
	family_files_free(&files);
}

/* At boot, the modules for energy and the uncore may load after the daemon has started. */
static bool cpu_changed(void *opaque)
{
	const struct cpu_state *state = opaque;

	return count_pmus(state->host) != state->n_pmus;
}

const struct source_kind cpu_kind = {
	.scan = scan_cpu,
	.open = open_cpu,
	.close = free,
	.changed = cpu_changed,
};
