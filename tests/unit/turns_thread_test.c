/* A job's turns, as the sampler's own thread gives them out while another thread adds the job. */
#include "daemon/sampling/sampler.h"
#include "source/scanner.h"
#include "tests/support/check.h"

#include "base/parse.h"

#include <semaphore.h>

#define N_GROUPS 3

struct job_groups {
	bool enabled[N_GROUPS], had_turn[N_GROUPS], overlapped;
	sem_t first_turns;
};

static void set_enabled(void *context, void *group, bool enabled)
{
	struct job_groups *job = context;
	size_t index = (size_t)((bool *)group - job->enabled);

	job->enabled[index] = enabled;
	for (size_t i = 0; i < N_GROUPS; i++)
		job->overlapped |= enabled && i != index && job->enabled[i];
	if (enabled && !job->had_turn[index])
		sem_post(&job->first_turns);
	job->had_turn[index] |= enabled;
}

/* With an interval of an hour, only the job can have woken the sampler. */
static void a_new_job_wakes_the_sampler_which_gives_each_group_a_turn(void **state)
{
	struct host *host = host_linux();
	struct scanner *scanner = scanner_new(host);
	struct source_set *set = scanner_scan(scanner, &(struct settings){ 0 });
	struct sampler *sampler = sampler_new(host, set, HOUR_NS, &(struct sampler_hooks){ 0 });
	struct job_groups job = { 0 };
	struct turn_entry entries[N_GROUPS];
	struct turn_queue queue = { .owner = TURN_OWNER_RUN,
				    .entries = entries,
				    .n_entries = N_GROUPS,
				    .set_enabled = set_enabled,
				    .context = &job,
				    .cpus = &(struct idset){ 0 } };
	struct timespec limit = { .tv_sec = time(NULL) + 60 };

	for (size_t i = 0; i < N_GROUPS; i++)
		entries[i] = (struct turn_entry){ .group = &job.enabled[i], .role = TURN_SHORT };
	sem_init(&job.first_turns, 0, 0);
	sampler_start(sampler);
	host_sleep(host, 20 * MS_NS); /* so that the thread is likely to be asleep */
	turns_add(sampler_turns(sampler), &queue);
	for (size_t i = 0; i < N_GROUPS; i++)
		assert_int_equal(sem_timedwait(&job.first_turns, &limit), 0);
	turns_remove(sampler_turns(sampler), &queue);
	assert_false(job.overlapped || job.enabled[0] || job.enabled[1] || job.enabled[2]);

	sampler_stop(sampler);
	sampler_free(sampler);
	source_set_free(set);
	scanner_free(scanner);
	sem_destroy(&job.first_turns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_job_wakes_the_sampler_which_gives_each_group_a_turn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
