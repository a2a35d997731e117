/* Does known work while a probe watches, and tries again if the counts disagree. */
#include "client/diagnose/trial.h"

#include <math.h>
#include <string.h>

#define MOST_TRIES 3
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
 * It goes on past a daemon's next tick, so that no idle time is observed: a CPU that polls while it
 * is idle (idle=poll) counts cycles and instructions then too.
 */
static struct progress do_work(const struct trial *trial, const struct work *work,
			       struct workbench *bench)
{
	double interval_ns = trial->probe->interval_s * 1e9, work_ns = (double)trial->duration_ns;

	if (interval_ns > 0)
		work_ns = (ceil(work_ns / interval_ns) + TICK_MARGIN) * interval_ns;
	int64_t stop_ns = now_ns(CLOCK_MONOTONIC) + (int64_t)work_ns;
	int64_t cpu_start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct progress progress = { now_ns(CLOCK_REALTIME) };

	do {
		work->step(work, bench);
		*ARRAY_PUSH(progress.ends_ns, progress.n) = now_ns(CLOCK_REALTIME);
	} while (now_ns(CLOCK_MONOTONIC) < stop_ns);
	progress.cpu_seconds = (double)(now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start_ns) / 1e9;
	return progress;
}

static struct effort effort_until(const struct progress *progress, int64_t end_ns, int cpu)
{
	size_t n = progress->n;

	while (n && progress->ends_ns[n - 1] > end_ns)
		n--;
	return (struct effort){
		.cpu = cpu,
		.steps = (double)n,
		.seconds = n ? (double)(progress->ends_ns[n - 1] - progress->start_ns) / 1e9 : 0,
		.cpu_seconds = progress->cpu_seconds * (double)n / (double)progress->n,
		.cut = n < progress->n,
	};
}

/* Returns 1 if another try could bring a check to pass, and otherwise 0 or a negative errno. */
static int try_once(const struct trial *trial, const struct work *work, struct workbench *bench,
		    struct check *best, struct error *err)
{
	struct observation observation = { 0 };
	int status = trial->probe->ops->start(trial->probe, err);
	bool again = false;

	if (status < 0)
		return status;
	struct progress progress = do_work(trial, work, bench);

	status = trial->probe->ops->finish(trial->probe, &observation, err);

	struct effort effort = effort_until(&progress, observation.end_ns, trial->cpu);

	free(progress.ends_ns);
	for (size_t i = 0; status == 0 && work->claims[i].metric; i++) {
		struct check check = check_claim(&work->claims[i], &effort, &observation);

		if (isnan(best[i].measured) || check_is_better(&check, &best[i]))
			best[i] = check;
		again |= !isnan(best[i].measured) && best[i].verdict != VERDICT_PASSED;
	}
	observation_free(&observation);
	return status < 0 ? status : again;
}

int trial_run(const struct trial *trial, const struct work *work, struct checks *checks,
	      struct error *err)
{
	struct check best[WORK_MAX_CLAIMS];
	struct workbench bench = { 0 };
	size_t n = 0;
	int again = 0;

	for (; work->claims[n].metric; n++) {
		best[n] = check_claim(&work->claims[n], &(struct effort){ trial->cpu },
				      trial->glance);
		again |= strcmp(best[n].reason, CHECK_NOT_RUN) == 0;
	}
	if (again && work->prepare && work->prepare(&bench, err) < 0) {
		for (size_t i = 0; i < n; i++)
			check_skip(&best[i], CHECK_NOT_RUN, "%s", err->text);
		again = 0;
	}
	for (int tries = 0; again > 0 && tries < MOST_TRIES; tries++)
		if (!tries || now_ns(CLOCK_MONOTONIC) < trial->retry_until_ns)
			again = try_once(trial, work, &bench, best, err);
	workbench_clear(&bench);
	for (size_t i = 0; i < n; i++) {
		best[i].work = work->name;
		*ARRAY_PUSH(checks->items, checks->n) = best[i];
	}
	return again < 0 ? again : 0;
}
