/* Tries groups of events, and remembers the answers. */
#include "source/cpu/group_probe.h"

#include "base/parse.h"
#include "source/perf/group.h"

#include <sys/param.h>

#define FIRST_RETRY_NS MINUTE_NS
#define LONGEST_RETRY_NS HOUR_NS

struct trial {
	struct event *events; /* their PMUs are stale */
	size_t n;
	bool run;
	probe_work_fn *work; /* or NULL */
	int cpu, status;
};

void group_probes_free(struct group_probes *trials)
{
	for (size_t i = 0; i < trials->n; i++)
		free(trials->trials[i].events);
	free(trials->trials);
	idset_free(&trials->crowded);
}

bool group_probe_is_refusal(int status)
{
	return status == -EINVAL || status == -ENOENT || status == -EOPNOTSUPP || status == -ENOSPC;
}

/* Makes the runs of one PMU that gave this status happen again. */
static void doubt(struct group_probes *trials, uint32_t type, int status)
{
	for (size_t i = 0; i < trials->n; i++) {
		struct trial *trial = &trials->trials[i];

		if (trial->run && trial->events->type == type && trial->status == status)
			trial->status = TRIAL_UNKNOWN;
	}
}

static void retry_later(struct group_probes *trials, struct host *host, int64_t after_ns)
{
	trials->retry_after_ns = MIN(after_ns, LONGEST_RETRY_NS);
	trials->retry_at_ns = host_now(host, CLOCK_MONOTONIC) + trials->retry_after_ns;
}

static void review_running(struct group_probes *trials, struct scan *scan)
{
	struct idset crowded = { 0 };

	for (size_t i = 0; i < trials->n; i++) {
		const struct trial *trial = &trials->trials[i];
		int cpu = trial->run && trial->status == 0
				  ? perf_pool_find_starving(scan->pool, trial->events, trial->n)
				  : -1;

		if (cpu >= 0) {
			idset_add(&crowded, cpu);
			doubt(trials, trial->events->type, 0);
		}
	}
	if (crowded.n_words) {
		idset_free(&trials->crowded);
		trials->crowded = crowded;
		retry_later(trials, scan->host, FIRST_RETRY_NS);
	}
}

/* Each failure takes a while, so one starved group speaks for its PMU: the smallest. */
static bool speaks_for_pmu(const struct group_probes *trials, const struct trial *trial)
{
	for (const struct trial *other = trials->trials; other < trials->trials + trials->n;
	     other++)
		if (other->status == TRIAL_STARVED && other->events->type == trial->events->type &&
		    (other->n < trial->n || (other->n == trial->n && other < trial)))
			return false;
	return trial->status == TRIAL_STARVED;
}

static void review_starved(struct group_probes *trials, struct scan *scan)
{
	for (size_t i = 0; i < trials->n; i++) {
		const struct trial *trial = &trials->trials[i];

		if (speaks_for_pmu(trials, trial) &&
		    perf_group_try(scan->pool, trial->events, trial->n, trial->cpu, true) !=
			    TRIAL_STARVED)
			doubt(trials, trial->events->type, TRIAL_STARVED);
	}
}

void group_probes_review(struct group_probes *trials, struct scan *scan)
{
	bool due = group_probes_due(trials, host_now(scan->host, CLOCK_MONOTONIC));

	if (due || !trials->retry_after_ns)
		retry_later(trials, scan->host, MAX(2 * trials->retry_after_ns, FIRST_RETRY_NS));
	if (scan->settings->paused)
		return;
	if (due)
		review_starved(trials, scan);
	review_running(trials, scan);
}

bool group_probes_due(const struct group_probes *trials, int64_t now_ns)
{
	for (size_t i = 0; i < trials->n && now_ns >= trials->retry_at_ns; i++)
		if (trials->trials[i].status == TRIAL_STARVED)
			return true;
	return false;
}

int group_probes_cpu(const struct group_probes *trials, const struct perf_spec *where,
		     const struct event *event)
{
	int cpu = -1;

	for (size_t i = 0; i < where->n_targets; i++) {
		const struct perf_target *target = &where->targets[i];

		if (target->cpu >= 0 && (!target->box || target->box->type == event->type) &&
		    (cpu < 0 || idset_has(&trials->crowded, target->cpu)))
			cpu = target->cpu;
	}
	return cpu;
}

static struct trial *find_trial(struct group_probes *trials, const struct event *events, size_t n,
				bool run, probe_work_fn *work)
{
	for (size_t i = 0; i < trials->n; i++) {
		struct trial *trial = &trials->trials[i];

		if (trial->run == run && trial->work == work && trial->n == n &&
		    perf_events_equal(trial->events, events, n))
			return trial;
	}

	struct trial *trial = ARRAY_PUSH(trials->trials, trials->n);

	*trial = (struct trial){
		xmemdup(events, n, sizeof(*events)), n, run, work, -1, TRIAL_UNKNOWN
	};
	return trial;
}

static bool is_answer(int status)
{
	return status == 0 || status == TRIAL_STARVED || status == TRIAL_WITHHELD ||
	       group_probe_is_refusal(status);
}

static int try(struct group_probes *trials, struct scan *scan, const struct perf_spec *where,
	       const struct event *events, struct trial *trial)
{
	int cpu = group_probes_cpu(trials, where, events);

	if (is_answer(trial->status))
		return trial->status;
	if (cpu >= 0 && (!scan->settings->paused || event_is_software(events))) {
		trial->cpu = cpu;
		trial->status =
			trial->work ? perf_group_probe(scan->pool, events, trial->work)
				    : perf_group_try(scan->pool, events, trial->n, cpu, trial->run);
		scan->set->retry |= !is_answer(trial->status);
	}
	return trial->status;
}

int group_probes_open(struct group_probes *trials, struct scan *scan, const struct perf_spec *where,
		      const struct event *events, size_t n)
{
	return try(trials, scan, where, events, find_trial(trials, events, n, false, NULL));
}

int group_probes_run(struct group_probes *trials, struct scan *scan, const struct perf_spec *where,
		     const struct event *events, size_t n)
{
	return try(trials, scan, where, events, find_trial(trials, events, n, true, NULL));
}

int group_probes_probe(struct group_probes *trials, struct scan *scan,
		       const struct perf_spec *where, const struct event *event,
		       probe_work_fn *work)
{
	return try(trials, scan, where, event, find_trial(trials, event, 1, true, work));
}
