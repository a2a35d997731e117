/* Does known work while a probe watches, and tries again if the counts disagree. */
#include "client/diagnose/trial.h"

#include <math.h>

#define MOST_TRIES 3

static int64_t now_ns(clockid_t clock)
{
	return host_now(host_linux(), clock);
}

static struct effort do_work(const struct trial *trial, const struct work *work,
			     struct workbench *bench)
{
	struct effort effort = { .cpu = trial->cpu };
	int64_t cpu_start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
	int64_t start_ns = now_ns(CLOCK_MONOTONIC), spent_ns;

	do {
		work->step(work, bench);
		effort.steps++;
		spent_ns = now_ns(CLOCK_MONOTONIC) - start_ns;
	} while (spent_ns < trial->duration_ns);
	effort.seconds = (double)spent_ns / 1e9;
	effort.cpu_seconds = (double)(now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start_ns) / 1e9;
	return effort;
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
	struct effort effort = do_work(trial, work, bench);

	status = trial->probe->ops->finish(trial->probe, &observation, err);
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
		again |= !best[n].reason;
	}
	if (again && work->prepare && work->prepare(&bench, err) < 0) {
		for (size_t i = 0; i < n; i++)
			check_skip(&best[i], "not_run", "%s", err->text);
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
