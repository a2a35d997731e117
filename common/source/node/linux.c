/* The kernel's software events. Where they are denied, scheduler.c and memory.c stand in. */
#include "source/kinds.h"
#include "source/perf/source.h"

#include <linux/perf_event.h>

static const struct software_metric {
	const char *metric, *counter, *spelling;
	uint64_t config;
} software_metrics[] = {
	{ "cpu.context_switches", "context_switches", "context-switches",
	  PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu.migrations", "migrations", "cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "cpu.page_faults", "page_faults", "page-faults", PERF_COUNT_SW_PAGE_FAULTS },
};

static void add_software_metric(struct scan *scan, const struct software_metric *software)
{
	struct event event = EVENT_INIT(.type = PERF_TYPE_SOFTWARE, .config = { software->config });
	struct error cause;
	enum reason reason = perf_source_join_software(scan, software->counter, software->spelling,
						       &event, &cause);

	if (reason == REASON_NONE) {
		scan_define(scan, software->metric, software->counter);
	} else {
		scan_note(scan, "%s", cause.text);
		scan_refuse(scan, software->metric, reason, cause.text);
	}
}

static void scan_linux(struct scan *scan, void *state)
{
	for (size_t i = 0; i < ARRAY_SIZE(software_metrics); i++)
		add_software_metric(scan, &software_metrics[i]);
}

const struct source_kind linux_kind = { .scan = scan_linux };
