/* Runs a workload while a probe counts, and tries again if the counts disagree. */
#include "client/diagnose/workload_runner.h"

#include <math.h>
#include <string.h>

#define MAX_TRIES 3
#define TICK_MARGIN 0.25 /* intervals, so that the last tick is not missed by a hair */

static int64_t now_ns(clockid_t clock)
{
	return host_now(host_linux(), clock);
}

/* When each step ended, on the wall clock. */
struct progress {
	int64_t start_ns, *ends_ns;
	size_t n;
	double cpu_seconds;
};

/*
 * The work goes on past a daemon's next tick, so that no idle time is observed: a CPU that polls
 * while it is idle (idle=poll) counts cycles and instructions then too.
 */
static struct progress run_steps(const struct workload_runner *runner,
				 const struct workload *workload, struct workload_state *state)
{
	double interval_ns = runner->probe->interval_s * 1e9, work_ns = (double)runner->duration_ns;

	if (interval_ns > 0)
		work_ns = (ceil(work_ns / interval_ns) + TICK_MARGIN) * interval_ns;
	int64_t stop_ns = now_ns(CLOCK_MONOTONIC) + (int64_t)work_ns;
	int64_t cpu_start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct progress progress = { .start_ns = now_ns(CLOCK_REALTIME) };

	do {
		workload->step(workload, state);
		*ARRAY_PUSH(progress.ends_ns, progress.n) = now_ns(CLOCK_REALTIME);
	} while (now_ns(CLOCK_MONOTONIC) < stop_ns);
	progress.cpu_seconds = (double)(now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start_ns) / 1e9;
	return progress;
}

static struct work_done work_done_until(const struct progress *progress, int64_t end_ns, int cpu)
{
	size_t n = progress->n;

	while (n && progress->ends_ns[n - 1] > end_ns)
		n--;
	return (struct work_done){
		.cpu = cpu,
		.steps = (double)n,
		.seconds = n ? (double)(progress->ends_ns[n - 1] - progress->start_ns) / 1e9 : 0,
		.cpu_seconds = progress->cpu_seconds * (double)n / (double)progress->n,
		.cut = n < progress->n,
	};
}

/* Returns 1 if another try could bring a check to pass, and otherwise 0 or a negative errno. */
static int try_once(const struct workload_runner *runner, const struct workload *workload,
		    struct workload_state *state, struct check *best, struct error *err)
{
	struct series_set observation = { 0 };
	int status = runner->probe->ops->start(runner->probe, err);
	bool again = false;

	if (status < 0)
		return status;
	struct progress progress = run_steps(runner, workload, state);

	status = runner->probe->ops->finish(runner->probe, &observation, err);

	int64_t end_ns = status == 0 ? observation.points->time_ns : 0;
	struct work_done done = work_done_until(&progress, end_ns, runner->cpu);

	free(progress.ends_ns);
	for (size_t i = 0; status == 0 && workload->expected[i].metric; i++) {
		struct check check = check_count(&workload->expected[i], &done, &observation);

		if (isnan(best[i].measured) || check_is_better(&check, &best[i]))
			best[i] = check;
		again |= !isnan(best[i].measured) && best[i].verdict != VERDICT_PASSED;
	}
	series_set_free(&observation);
	return status < 0 ? status : again;
}

int workload_runner_run(const struct workload_runner *runner, const struct workload *workload,
			struct checks *checks, struct error *err)
{
	struct check best[WORKLOAD_MAX_EXPECTATIONS];
	struct workload_state state = { 0 };
	size_t n = 0;
	int again = 0;

	for (; workload->expected[n].metric; n++) {
		best[n] = check_count(&workload->expected[n],
				      &(struct work_done){ .cpu = runner->cpu }, runner->baseline);
		again |= strcmp(best[n].reason, CHECK_NOT_RUN) == 0;
	}
	if (again && workload->prepare && workload->prepare(&state, err) < 0) {
		for (size_t i = 0; i < n; i++)
			check_skip(&best[i], CHECK_NOT_RUN, "%s", err->text);
		again = 0;
	}
	for (int tries = 0; again > 0 && tries < MAX_TRIES; tries++)
		if (!tries || now_ns(CLOCK_MONOTONIC) < runner->retry_until_ns)
			again = try_once(runner, workload, &state, best, err);
	workload_state_clear(&state);
	for (size_t i = 0; i < n; i++) {
		best[i].work = workload->name;
		*ARRAY_PUSH(checks->items, checks->n) = best[i];
	}
	return again < 0 ? again : 0;
}
