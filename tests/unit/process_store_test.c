/* The top processes in the database: periods, viewers, and the limits of age and size. */
#include "store/query/process_history.h"
#include "store/write/verify.h"
#include "tests/unit/store_world.h"

#define N_PER_STRETCH 20

/* Each 10 s have the same busy process of uid 1, and small ones of uid 2 that do not come again. */
static void record(struct world *world, int n_stretches)
{
	static int32_t next_pid = 2;
	struct process_usage items[N_PER_STRETCH];
	char *padded = xasprintf("small %0200d", 0);

	for (int i = 0; i < n_stretches; i++) {
		world_run(world, 1);
		for (int k = 0; k < N_PER_STRETCH; k++)
			items[k] = (struct process_usage){ .pid = k ? next_pid++ : 1,
							   .uid = k ? 2 : 1,
							   .command = k ? padded : "busy '\"\\'",
							   .seconds = 10,
							   .cpu_seconds = k ? 0.5 : 10 };
		store_add_processes(
			world->store,
			&(struct process_list){ .from_ns = world->frame->wall_ns - 10 * SECOND_NS,
						.to_ns = world->frame->wall_ns,
						.seconds = 10,
						.items = items,
						.n = N_PER_STRETCH });
		if (i % 5 == 0)
			world_flush(world);
	}
	world_flush(world);
	free(padded);
}

static void start(struct world *world)
{
	world->interval_ns = 10 * SECOND_NS;
	world->jitter_ns = 0;
	world->ticks_per_flush = 0;
	world_start(world, 2);
}

static struct process_report ask(const struct world *world, int64_t from, int64_t to,
				 struct job_viewer viewer)
{
	const struct process_request request = { .from_ns = WORLD_AT(from),
						 .to_ns = WORLD_AT(to),
						 .viewer = viewer,
						 .order = { .metrics = 1U << PROCESS_CPU,
							    .limit = PROCESS_LIMIT_MAX } };
	struct process_report report;
	struct error err;

	assert_ok(process_history_answer(world->path, &request, &report, &err));
	return report;
}

/* The busy process is first, and whole. Returns the seconds that the answer covers. */
static double covered(const struct world *world, int64_t from, int64_t to)
{
	struct process_report report = ask(world, from, to, VIEWER_OF_ALL);
	double seconds = report.seconds;

	if (seconds > 0) {
		assert_string_equal(report.rows->command, "busy '\"\\'");
		assert_near(report.rows->results[PROCESS_CPU].count, seconds, 1e-9);
		assert_int_equal(report.rows->results[PROCESS_CPU].flags, 0);
	}
	process_report_free(&report);
	return seconds;
}

static void period_has_the_stretches_that_overlap_it(void **state)
{
	struct world *world = *state;

	start(world);
	record(world, 300);
	assert_near(covered(world, 0, 9999), 3000, 0);
	assert_near(covered(world, 25, 41), 30, 0);
	assert_near(covered(world, 5000, 9999), 0, 0);

	struct process_report own = ask(world, 0, 20, (struct job_viewer){ .uid = 2 });

	assert_int_equal(own.n_rows, 2 * (N_PER_STRETCH - 1));
	assert_int_equal(own.rows->uid, 2);
	assert_near(own.rows->results[PROCESS_CPU].coverage, 0.5, 1e-9);
	assert_int_equal(own.rows->results[PROCESS_CPU].flags, 1U << FLAG_PARTIAL);
	process_report_free(&own);
	world_close(world);
}

static void old_stretches_are_merged_and_then_expire(void **state)
{
	struct world *world = *state;

	world->limits.keep_raw_ns = MINUTE_NS;
	world->limits.keep_minutes_ns = HOUR_NS;
	start(world);
	record(world, 30);
	world_close(world);
	world_pass(world, 100 * SECOND_NS);
	world_open(world);
	record(world, 200);
	assert_near(covered(world, 0, 9999), 2300, 0);
	assert_near(covered(world, 10, 11), 300, 0);
	assert_near(covered(world, 310, 390), 0, 0);
	assert_near(covered(world, 410, 411), 600, 0);
	assert_near(covered(world, 2391, 2392), 10, 0);
	record(world, 300);
	assert_near(covered(world, 0, 1000), 0, 0);
	assert_in_range(covered(world, 0, 9999), 3600, 4200);
	world_close(world);
}

static void processes_give_way_at_the_limit_of_size(void **state)
{
	struct world *world = *state;

	world->limits.max_size = STORE_MIN_SIZE;
	start(world);
	for (int i = 0; i < 12; i++) {
		record(world, 100);
		world_assert_within_size(world);
	}
	assert_near(covered(world, 0, 99999), 12000, 0);
	assert_near(covered(world, 10, 11), 600, 0);
	world_assert_stored(world, WORLD_AT(0), 0);
	world_close(world);
}

static void altered_row_is_damage(void **state)
{
	struct world *world = *state;
	struct error err;

	start(world);
	record(world, 2);
	world_close(world);
	assert_ok(verify_database(world->path, &err));
	world_sql(world->path,
		  "UPDATE process_stretches SET processes = replace(processes, 'busy', 'idle')");
	assert_int_equal(verify_database(world->path, &err), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(period_has_the_stretches_that_overlap_it),
		WORLD_TEST(old_stretches_are_merged_and_then_expire),
		WORLD_TEST(processes_give_way_at_the_limit_of_size),
		WORLD_TEST(altered_row_is_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
