/* Tries groups of events, and remembers the answers. */
#include "source/cpu/group_probe.h"

#include "base/parse.h"
#include "source/perf/diagnose.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_RETRY_NS MINUTE_NS
#define LONGEST_RETRY_NS HOUR_NS

struct group_probe {
	struct event *events; /* their PMUs are stale */
	size_t n;
	bool run;
	probe_work_fn *work; /* or NULL */
	int cpu, status;
};

void group_probes_free(struct group_probes *probes)
{
	for (size_t i = 0; i < probes->n; i++)
		free(probes->items[i].events);
	free(probes->items);
	idset_free(&probes->crowded);
}

bool group_probe_is_refusal(int status)
{
	return status == -EINVAL || status == -ENOENT || status == -EOPNOTSUPP || status == -ENOSPC;
}

/* Forgets the results with this status on one PMU, so that those groups are probed again. */
static void invalidate(struct group_probes *probes, uint32_t type, int status)
{
	for (size_t i = 0; i < probes->n; i++) {
		struct group_probe *probe = &probes->items[i];

		if (probe->run && probe->events->type == type && probe->status == status)
			probe->status = PROBE_UNKNOWN;
	}
}

static void retry_later(struct group_probes *probes, struct host *host, int64_t after_ns)
{
	probes->retry_after_ns = MIN(after_ns, LONGEST_RETRY_NS);
	probes->retry_at_ns = host_now(host, CLOCK_MONOTONIC) + probes->retry_after_ns;
}

static void review_running(struct group_probes *probes, struct scan *scan)
{
	struct idset crowded = { 0 };

	for (size_t i = 0; i < probes->n; i++) {
		const struct group_probe *probe = &probes->items[i];
		int cpu = probe->run && probe->status == 0
				  ? perf_pool_find_change(scan->pool, probe->events->type, true)
				  : -1;

		if (cpu >= 0) {
			idset_add(&crowded, cpu);
			invalidate(probes, probe->events->type, 0);
		}
		if (probe->status == PROBE_STARVED &&
		    perf_pool_find_change(scan->pool, probe->events->type, false) >= 0)
			invalidate(probes, probe->events->type, PROBE_STARVED);
	}
	if (crowded.n_words) {
		idset_free(&probes->crowded);
		probes->crowded = crowded;
		retry_later(probes, scan->host, FIRST_RETRY_NS);
	}
}

/* Each failure takes a while, so one starved group is retried for its whole PMU: the smallest. */
static bool represents_pmu(const struct group_probes *probes, const struct group_probe *probe)
{
	ARRAY_FOR_EACH(other, probes->items, probes->n)
		if (other->status == PROBE_STARVED && other->events->type == probe->events->type &&
		    (other->n < probe->n || (other->n == probe->n && other < probe)))
			return false;
	return probe->status == PROBE_STARVED;
}

/*
 * Whether the watchdog is cause enough: the kernel refuses the group with an event like the
 * watchdog's added. Unlike a probe that runs, this takes no counter from the open groups.
 */
static bool lacks_watchdogs_counter(struct scan *scan, const struct group_probe *probe)
{
	const struct pmu *pmu = pmu_find_type(scan->pmus, probe->events->type);
	struct event events[PERF_GROUP_MAX];

	if ((pmu && pmu->kind != PMU_CORE) || probe->n == PERF_GROUP_MAX)
		return false;
	memcpy(events, probe->events, probe->n * sizeof(*events));
	events[probe->n] =
		EVENT_INIT(.type = PERF_TYPE_HARDWARE, .config = { PERF_COUNT_HW_CPU_CYCLES });
	if (pmu && pmu_count(scan->pmus, PMU_CORE) > 1)
		events[probe->n].config[0] |= (uint64_t)pmu->type << 32;
	return perf_group_try(scan->pool, events, probe->n + 1, probe->cpu, false) == -EINVAL;
}

static void review_starved(struct group_probes *probes, struct scan *scan)
{
	for (size_t i = 0; i < probes->n; i++) {
		const struct group_probe *probe = &probes->items[i];

		if (represents_pmu(probes, probe) &&
		    !(probes->watchdog && lacks_watchdogs_counter(scan, probe)) &&
		    perf_group_try(scan->pool, probe->events, probe->n, probe->cpu, true) !=
			    PROBE_STARVED)
			invalidate(probes, probe->events->type, PROBE_STARVED);
	}
}

static bool is_retry_due(const struct group_probes *probes, struct host *host)
{
	int64_t now_ns = host_now(host, CLOCK_MONOTONIC);

	for (size_t i = 0; i < probes->n && now_ns >= probes->retry_at_ns; i++)
		if (probes->items[i].status == PROBE_STARVED)
			return true;
	return false;
}

/* The watchdog need starve no group. It is enough that two no longer fit beside each other. */
static void review_watchdog(struct group_probes *probes, struct host *host)
{
	bool on = perf_watchdog_is_on(host);

	ARRAY_FOR_EACH(probe, probes->items, probes->n)
		if (on != probes->watchdog && !probe->work)
			invalidate(probes, probe->events->type, on ? 0 : PROBE_STARVED);
	probes->watchdog = on;
}

void group_probes_review(struct group_probes *probes, struct scan *scan)
{
	bool due = is_retry_due(probes, scan->host);

	if (due || !probes->retry_after_ns)
		retry_later(probes, scan->host, MAX(2 * probes->retry_after_ns, FIRST_RETRY_NS));
	probes->paused = scan->settings->paused;
	if (probes->paused)
		return;
	review_watchdog(probes, scan->host);
	if (due)
		review_starved(probes, scan);
	review_running(probes, scan);
}

bool group_probes_due(const struct group_probes *probes, struct host *host)
{
	return is_retry_due(probes, host) ||
	       (probes->n && !probes->paused && perf_watchdog_is_on(host) != probes->watchdog);
}

int group_probes_cpu(const struct group_probes *probes, const struct perf_spec *where,
		     const struct event *event)
{
	int cpu = -1;

	for (size_t i = 0; i < where->n_targets; i++) {
		const struct perf_target *target = &where->targets[i];

		if (target->cpu >= 0 && (!target->box || target->box->type == event->type) &&
		    (cpu < 0 || idset_has(&probes->crowded, target->cpu)))
			cpu = target->cpu;
	}
	return cpu;
}

static struct group_probe *find_probe(struct group_probes *probes, const struct event *events,
				      size_t n, bool run, probe_work_fn *work)
{
	for (size_t i = 0; i < probes->n; i++) {
		struct group_probe *probe = &probes->items[i];

		if (probe->run == run && probe->work == work && probe->n == n &&
		    perf_events_equal(probe->events, events, n))
			return probe;
	}

	struct group_probe *probe = ARRAY_PUSH(probes->items, probes->n);

	*probe = (struct group_probe){ .events = xmemdup(events, n, sizeof(*events)),
				       .n = n,
				       .run = run,
				       .work = work,
				       .cpu = -1,
				       .status = PROBE_UNKNOWN };
	return probe;
}

static bool is_answer(int status)
{
	return status == 0 || status == PROBE_STARVED || status == PROBE_WITHHELD ||
	       group_probe_is_refusal(status);
}

static int try(struct group_probes *probes, struct scan *scan, const struct perf_spec *where,
	       const struct event *events, struct group_probe *probe)
{
	int cpu = group_probes_cpu(probes, where, events);

	if (is_answer(probe->status))
		return probe->status;
	if (cpu >= 0 && (!scan->settings->paused || event_is_software(events))) {
		probe->cpu = cpu;
		probe->status =
			probe->work ? perf_group_probe(scan->pool, events, probe->work)
				    : perf_group_try(scan->pool, events, probe->n, cpu, probe->run);
		/* It cannot be seen running here, and the watchdog is the one holder that is known.
		 */
		if (probe->status == -EXDEV)
			probe->status = probes->watchdog && lacks_watchdogs_counter(scan, probe)
						? PROBE_STARVED
						: 0;
		scan->set->retry |= !is_answer(probe->status);
	}
	return probe->status;
}

int group_probes_open(struct group_probes *probes, struct scan *scan, const struct perf_spec *where,
		      const struct event *events, size_t n)
{
	return try(probes, scan, where, events, find_probe(probes, events, n, false, NULL));
}

int group_probes_run(struct group_probes *probes, struct scan *scan, const struct perf_spec *where,
		     const struct event *events, size_t n)
{
	return try(probes, scan, where, events, find_probe(probes, events, n, true, NULL));
}

int group_probes_count(struct group_probes *probes, struct scan *scan,
		       const struct perf_spec *where, const struct event *event,
		       probe_work_fn *work)
{
	return try(probes, scan, where, event, find_probe(probes, event, 1, true, work));
}
