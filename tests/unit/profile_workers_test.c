/* Which line the samples of a library's own threads are charged to. */
#include "base/parse.h"
#include "client/profile/worker_attribution.h"
#include "tests/support/check.h"

static const struct profile_frame process = { "app", .kind = FRAME_LABEL };
static const struct profile_frame label = { "[worker thread]", "libblas.so", .kind = FRAME_WORKER };
static const struct profile_frame server = { "server", "libblas.so" };
static const struct profile_frame entry = { "entry", "libblas.so" };
static const struct profile_frame multiply = { "multiply", "libblas.so" };
static const struct profile_frame copy = { "copy", "libblas.so" };
static const struct profile_frame yield = { "sched_yield", "libc.so.6" };

static struct profile *profile;
static struct worker_attribution workers;

static uint32_t add_frame(const struct profile_frame *frame)
{
	return profile_add_frame(profile, frame);
}

static void call(int ms, uint32_t line, const struct profile_frame *routine)
{
	uint32_t call_site =
		add_frame(&(struct profile_frame){ "main", "app", "a.c", line, FRAME_OWN });
	uint32_t frames[] = { add_frame(&process), call_site, add_frame(&entry),
			      add_frame(routine) };

	worker_attribution_add_caller(
		&workers, 1,
		&(struct caller_sample){ .sample = { frames, 4, (uint64_t)ms * MS_NS },
					 .depth = 3,
					 .call_site = call_site });
}

static void work(int ms, const struct profile_frame *routine)
{
	uint32_t frames[] = { add_frame(&process), add_frame(&label), add_frame(&server),
			      add_frame(routine) };

	worker_attribution_add_worker(
		&workers, profile, &(struct thread_sample){ frames, 4, (uint64_t)ms * MS_NS }, 1);
}

/* Line 0 stands for no caller. */
static int samples_at(uint32_t line)
{
	uint32_t frames[PROFILE_DEEPEST_STACK];
	double sum = 0;

	worker_attribution_settle(&workers);
	for (size_t node = 1; node < profile->n_nodes; node++) {
		size_t n = profile_get_stack(profile, node, frames);
		size_t caller = profile_find_caller(profile, frames, n);

		if ((caller < n ? profile->frames[frames[caller]].line : 0) == line)
			sum += profile->nodes[node].seconds;
	}
	return (int)sum;
}

static int begin(void **state)
{
	profile = profile_new();
	return 0;
}

static int end(void **state)
{
	worker_attribution_free(&workers);
	profile_free(profile);
	return 0;
}

static void the_nearest_caller_may_be_the_next(void **state)
{
	call(0, 10, &multiply);
	work(3, &multiply);
	work(7, &multiply);
	work(9, &multiply);
	call(10, 20, &multiply);
	assert_int_equal(samples_at(10), 1);
	assert_int_equal(samples_at(20), 2);
}

static void work_goes_to_a_line_that_runs_its_routine(void **state)
{
	call(0, 10, &multiply);
	call(60, 20, &copy);
	work(61, &multiply);
	call(62, 20, &copy);
	assert_int_equal(samples_at(10), 1);
}

static void a_line_need_not_be_in_that_routine_just_then(void **state)
{
	call(0, 10, &multiply);
	call(50, 20, &multiply);
	call(60, 10, &copy);
	work(61, &multiply);
	assert_int_equal(samples_at(10), 1);
}

static void waiting_goes_to_the_line_of_the_moment(void **state)
{
	call(0, 10, &yield);
	call(60, 20, &copy);
	work(61, &yield);
	assert_int_equal(samples_at(20), 1);
}

static void without_a_caller_samples_neither_pile_up_nor_get_lost(void **state)
{
	for (int ms = 0; ms < 1000; ms++)
		work(ms, &multiply);
	assert_in_range(workers.n_pending, 1, 60);
	worker_attribution_free(&workers);
	assert_int_equal(samples_at(0), 1000);
}

static void old_callers_are_forgotten(void **state)
{
	call(0, 10, &multiply);
	for (int ms = 1; ms <= MOST_CALLER_SAMPLES; ms++)
		call(ms, 20, &copy);
	work(MOST_CALLER_SAMPLES, &multiply);
	assert_int_equal(samples_at(20), 1);
	call(200, 10, &multiply);
	call(500, 20, &copy);
	work(501, &multiply);
	assert_int_equal(samples_at(20), 2);
}

static void only_idle_workers_wait_for_the_log(void **state)
{
	uint32_t frames[] = { add_frame(&process) };

	call(0, 10, &copy);
	worker_attribution_add_caller(
		&workers, 1, &(struct caller_sample){ { frames, 1, 20 * MS_NS }, .logging = true });
	work(20, &multiply);
	work(21, &yield);
	work(22, &yield);
	assert_int_equal(samples_at(10), 1);
	assert_near(profile->mkl_logging, 2, 0);
	assert_near(profile->samples, 1, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_idle_workers_wait_for_the_log, begin, end),
		cmocka_unit_test_setup_teardown(the_nearest_caller_may_be_the_next, begin, end),
		cmocka_unit_test_setup_teardown(work_goes_to_a_line_that_runs_its_routine, begin,
						end),
		cmocka_unit_test_setup_teardown(a_line_need_not_be_in_that_routine_just_then, begin,
						end),
		cmocka_unit_test_setup_teardown(waiting_goes_to_the_line_of_the_moment, begin, end),
		cmocka_unit_test_setup_teardown(
			without_a_caller_samples_neither_pile_up_nor_get_lost, begin, end),
		cmocka_unit_test_setup_teardown(old_callers_are_forgotten, begin, end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
