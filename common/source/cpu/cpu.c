/* The kind of source for core and uncore counters. What it counts is in schema/metrics. */
#include "source/cpu/formulas.h"
#include "source/cpu/groups.h"
#include "source/kinds.h"
#include "source/perf/diagnose.h"

#include <inttypes.h>

struct cpu_state {
	struct host *host;
	struct cpu_id id;
	struct group_probes trials;
	int n_pmus; /* at the last scan */
};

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

	group_probes_free(&state->trials);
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
	struct counters counters = { scan, &state->trials, &family,
				     .probe = state->id.may_be_virtual };

	note_files(scan, &files, &family, &state->id);
	group_probes_review(&state->trials, scan);
	formulas_choose(&counters);
	groups_open(&counters);
	counters_free(&counters);
	free(family.files);
	family_files_free(&files);
}

/* At boot, the modules for energy and the uncore may load after the daemon has started. */
static bool cpu_changed(void *opaque)
{
	const struct cpu_state *state = opaque;

	return count_pmus(state->host) != state->n_pmus ||
	       group_probes_due(&state->trials, host_now(state->host, CLOCK_MONOTONIC));
}

const struct source_kind cpu_kind = {
	.scan = scan_cpu,
	.open = open_cpu,
	.close = close_cpu,
	.changed = cpu_changed,
};
