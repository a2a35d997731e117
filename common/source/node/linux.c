/* The metrics of any Linux: from perf_event where it is allowed, and otherwise from /proc. */
#include "source/kinds.h"
#include "source/node/procfs.h"
#include "source/perf/source.h"

#include <linux/perf_event.h>

static const struct software_metric {
	const char *metric, *counter, *spelling;
	uint64_t config;
	const char *path, *key; /* where /proc has it, for the whole node */
} software_metrics[] = {
	{ "cpu.context_switches", "context_switches", "context-switches",
	  PERF_COUNT_SW_CONTEXT_SWITCHES, "/proc/stat", "ctxt" },
	{ "cpu.migrations", "migrations", "cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "cpu.page_faults", "page_faults", "page-faults", PERF_COUNT_SW_PAGE_FAULTS,
	  "/proc/vmstat", "pgfault" },
};

static void add_software_metric(struct scan *scan, const struct software_metric *software)
{
	struct event event = EVENT_INIT(.type = PERF_TYPE_SOFTWARE, .config = { software->config });
	struct error cause, err;
	enum reason reason = perf_source_join_software(scan, software->counter, software->spelling,
						       &event, &cause);

	if (reason != REASON_NONE)
		scan_note(scan, "%s", cause.text);
	if (reason == REASON_NONE ||
	    (software->path &&
	     procfs_add_counter(scan, software->counter, software->path, software->key, &err) == 0))
		scan_define(scan, software->metric, software->counter);
	else
		scan_refuse(scan, software->metric, reason, cause.text);
}

static void scan_linux(struct scan *scan, void *state)
{
	struct error err;
	int status = procfs_add_cpu_times(scan, &err);

	procfs_define(scan, status, &err, "cpu.busy",
		      "busy_seconds / (busy_seconds + idle_seconds)");
	procfs_define(scan, status, &err, "cpu.used", "busy_seconds");
	procfs_define(scan, procfs_add_memory(scan, &err), &err, "memory.used", "memory_used");
	for (size_t i = 0; i < ARRAY_SIZE(software_metrics); i++)
		add_software_metric(scan, &software_metrics[i]);
}

const struct source_kind linux_kind = { .scan = scan_linux };
