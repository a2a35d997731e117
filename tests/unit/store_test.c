/* What a store keeps: across restarts, and within its limits. */
#include "store/batch.h"
#include "store/export/totals.h"
#include "tests/unit/store_world.h"

#include <sqlite3.h>

static double minute_field(const struct world *world, const char *field, const char *metric,
			   const char *scope, int minute)
{
	return world_sql(world->path,
			 "SELECT sum(%s) FROM metric_minutes WHERE metric = '%s' AND scope = '%s' "
			 "AND time = '2026-12-25 10:%02d:00'",
			 field, metric, scope, minute);
}

static void metric_minutes_is_right_across_a_restart(void **state)
{
	struct world *world = *state;
	double low = INFINITY, high = 0;

	world_start(world, 24);
	world_run(world, 80);
	world_close(world);
	assert_near(minute_field(world, "seconds", "cpu.ipc", "node", 2), 20, 1e-12);
	world_open(world);
	world_run(world, 40);
	memset(world->no_hardware, REASON_PAUSED, 12);
	world_run(world, 61);

	struct world_interval truth = world_sum(world, WORLD_AT(60), WORLD_AT(120));

	for (size_t i = 60; i < 120; i++) {
		low = fmin(low, world->intervals[i].faults);
		high = fmax(high, world->intervals[i].faults);
	}
	assert_near(minute_field(world, "1", "cpu.page_faults", "node", 2), 1, 0);
	assert_near(minute_field(world, "mean * seconds", "cpu.page_faults", "node", 2),
		    truth.faults, 1e-12);
	assert_near(minute_field(world, "min", "cpu.page_faults", "node", 2), low, 1e-12);
	assert_near(minute_field(world, "max", "cpu.page_faults", "node", 2), high, 1e-12);
	assert_near(minute_field(world, "mean", "cpu.ipc", "node", 2),
		    truth.instructions / truth.cycles, 1e-12);
	assert_near(minute_field(world, "mean", "power.package", "socket1", 1), 50, 1e-12);
	assert_near(minute_field(world, "coverage", "cpu.ipc", "node", 3), 0.5, 1e-12);
	assert_near(minute_field(world, "coalesce(mean, min, max, reason) = 'paused'", "cpu.ipc",
				 "socket0", 3),
		    1, 0);
}

static void each_tier_expires_at_its_own_age(void **state)
{
	struct world *world = *state;

	world->limits.keep_raw_ns = HOUR_NS;
	world->limits.keep_minutes_ns = 4 * HOUR_NS;
	world->interval_ns = 10 * SECOND_NS;
	world_start(world, 4);
	world_run(world, 100);
	world_configure(world, 24, false);
	world_run(world, 7 * 360);

	struct store_stats stats = store_stats(world->store);
	int64_t now_ns = world->frame->wall_ns;

	assert_int_equal(stats.stored, world->n_intervals);
	assert_in_range(now_ns - stats.raw_from_ns, HOUR_NS - world->interval_ns, 2 * HOUR_NS);
	assert_in_range(now_ns - stats.minutes_from_ns, 4 * HOUR_NS - world->interval_ns,
			5 * HOUR_NS);
	world_assert_stored(world, stats.minutes_from_ns - US_NS, 0);
	assert_in_range(world_sql(world->path, "SELECT count(DISTINCT seq) FROM minute_values"),
			240, 242);
	assert_near(world_sql(world->path, "SELECT count(*) FROM spans"), 1, 0);
	assert_near(world_sql(world->path, "SELECT count(*) FROM layouts"), 2, 0);
	assert_near(world_sql(world->path,
			      "SELECT (SELECT count(*) FROM chunks) + count(*) FROM journal"),
		    world_sql(world->path, "SELECT sum(1 + (n_columns + 250) / 256) FROM batches "
					   "WHERE tier < 4"),
		    0);
}

static void steps_of_the_clock_erase_nothing(void **state)
{
	struct world *world = *state;

	world->limits.keep_raw_ns = world->limits.keep_minutes_ns = HOUR_NS;
	world_start(world, 2);
	world_run(world, 700);
	world_pass(world, -HOUR_NS);
	world_run(world, 700);
	world_pass(world, YEAR_NS);
	world_run(world, 700);
	world_close(world);
	world_open(world);
	world_run(world, 10);
	assert_int_equal(store_stats(world->store).raw_from_ns, WORLD_AT(1));
	world_assert_stored(world, 0, 0);

	json_t *answer = world_ask(world, "metrics=power.package");

	assert_int_equal(answer_points(answer), 2110 + 1); /* and a gap of a year */
	for (size_t i = 0; i < answer_points(answer); i++) {
		assert_true(i == 0 || answer_time(answer, i) > answer_time(answer, i - 1));
		if (i != 1400)
			assert_near(answer_number(answer, 0, "values", i), 150, 1e-12);
	}
	json_decref(answer);
}

/* Central Europe's nights of change, from local midnight to noon. */
static void no_hour_is_lost_or_doubled_when_summer_time_changes(void **state)
{
	static const struct {
		const char *from, *to, *bad, *complaint;
		size_t hours;
	} nights[] = {
		{ "2027-03-28 00:00", "2027-03-28 12:00", "2027-03-28 02:30", "skips", 11 },
		{ "2027-10-31 00:00", "2027-10-31 12:00", "2027-10-31 02:30", "repeats", 13 },
	};
	struct world *world = *state;
	struct error err;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	world->interval_ns = 10 * MINUTE_NS;
	world->limits.keep_raw_ns = 27 * HOUR_NS;
	world_start(world, 2);
	for (size_t i = 0; i < ARRAY_SIZE(nights); i++) {
		int64_t from_ns = 0, to_ns = 0;

		assert_fails(timestamp_parse(nights[i].bad, 0, TIMESTAMP_ZONE_LOCAL, &to_ns, &err),
			     nights[i].complaint);
		assert_ok(timestamp_parse(nights[i].from, 0, TIMESTAMP_ZONE_LOCAL, &from_ns, &err));
		assert_ok(timestamp_parse(nights[i].to, 0, TIMESTAMP_ZONE_LOCAL, &to_ns, &err));
		world_pass(world, from_ns - world->frame->wall_ns);
		world_run(world, 13 * 6);
		json_t *answer =
			world_ask(world, "metrics=power.package&step=1h&from=%s&to=%s",
				  timestamp_format(from_ns).text, timestamp_format(to_ns).text);

		assert_int_equal(answer_points(answer), nights[i].hours);
		for (size_t hour = 0; hour < nights[i].hours; hour++) {
			assert_near(answer_number(answer, 0, "values", hour), 150, 1e-12);
			assert_near(answer_number(answer, 0, "seconds", hour), 3600, 1e-12);
		}
		json_decref(answer);
	}
	world_close(world);
	assert_near(world_sql(world->path, "SELECT count(DISTINCT time) FROM metric_minutes"),
		    2 * 13 * 6, 0);
	world_assert_stored(world, 0, 0);
}

static void a_layout_goes_with_its_last_job(void **state)
{
	struct world *world = *state;

	world->limits.keep_jobs_ns = 100 * SECOND_NS;
	world_start(world, 2);
	for (int key = 1; key <= 3; key++) {
		world_configure(world, 2, key > 1); /* the first has the node's own */
		world_report_job(world, key, false);
		world_report_job(world, key, true);
		world_configure(world, 2, false);
		world_run(world, 25);
	}
	for (int n_jobs = 3; n_jobs >= 0; n_jobs--) {
		world_run(world, n_jobs == 3 ? 50 : 25);
		assert_near(world_sql(world->path, "SELECT count(*) FROM jobs"), n_jobs, 0);
		assert_near(world_sql(world->path, "SELECT count(*) FROM layouts"), n_jobs ? 2 : 1,
			    0);
	}
	world_assert_stored(world, 0, 0);
}

static long n_steps; /* of SQLite's virtual machine */

static int count_step(void *context)
{
	n_steps++;
	return 0;
}

static int count_steps(sqlite3 *sqlite, char **message, const void *routines)
{
	sqlite3_progress_handler(sqlite, 1, count_step, NULL);
	return SQLITE_OK;
}

static size_t list_jobs(const struct world *world, struct job_words words)
{
	struct job_filter filter;
	struct job_list list = { 0 };
	struct error err;

	assert_ok(job_filter_parse(&filter, &words, world->frame->wall_ns, &err));
	filter.viewer.all = true;
	assert_ok(job_table_list(world->path, &filter, &list, NULL, NULL, &err));
	size_t n = list.n;

	job_list_free(&list);
	return n;
}

/* Returns the cursor after it. */
static char *totals_page(const struct world *world, struct totals_words words)
{
	struct totals_request request;
	struct text out = { 0 };
	struct error err;

	assert_ok(totals_request_parse(&request, &words, 0, &err));
	request.viewer.all = true;
	request.live = world->frame->layout;
	assert_ok(totals_answer(world->path, &request, &out, &err));
	assert_contains(out.data, "\"key\":\"1\"");
	const char *start = strstr(out.data, "\"cursor\":\"") + strlen("\"cursor\":\"");
	char *cursor = xasprintf("%.*s", (int)strcspn(start, "\""), start);

	text_free(&out);
	return cursor;
}

/* In the last seconds, one job has ended and one runs. */
static long steps_for_recent_jobs(const struct world *world)
{
	char *cursor = totals_page(world, (struct totals_words){ .limit = "6" });

	n_steps = 0;
	sqlite3_auto_extension((void (*)(void))count_steps);
	json_t *answer = world_ask(world, "metrics=cpu.ipc&by=job&from=%s",
				   timestamp_format(world->frame->wall_ns - 5 * SECOND_NS).text);

	assert_int_equal(answer_n_series(answer), 2);
	assert_int_equal(list_jobs(world, (struct job_words){ .from = "-5s" }), 2);
	assert_int_equal(list_jobs(world, (struct job_words){ .limit = "1" }), 1);
	free(totals_page(world, (struct totals_words){ .after = cursor }));
	sqlite3_reset_auto_extension();
	free(cursor);
	json_decref(answer);
	return n_steps;
}

static void old_jobs_add_no_work_to_queries_for_recent_ones(void **state)
{
	struct world *world = *state;
	const int n_old[] = { 3, 600 };
	long steps[ARRAY_SIZE(n_old)];

	for (size_t i = 0; i < ARRAY_SIZE(n_old); i++) {
		world_start(world, 2);
		world_report_job(world, 1, false);
		for (int key = 2; key < 2 + n_old[i]; key++)
			world_report_job(world, key, true);
		world_run(world, 130);
		world_report_job(world, 1000, true);
		world_flush(world);
		steps[i] = steps_for_recent_jobs(world);
		assert_int_equal(
			list_jobs(world, (struct job_words){ .from = "-1h", .limit = "1000" }),
			n_old[i] + 2);
		world_close(world);
		world_forget(world);
	}
	assert_in_range(steps[1], 1, steps[0] + 100);
}

static void run_within_size(struct world *world, int n_flushes)
{
	for (int i = 0; i < n_flushes; i++) {
		world_run(world, 5);
		world_assert_within_size(world);
	}
}

static double tier_bytes(const struct world *world, enum tier tier)
{
	return world_sql(world->path, "SELECT sum(bytes) FROM batches WHERE tier = %d", tier);
}

static void max_size_holds_and_tiers_borrow(void **state)
{
	struct world *world = *state;

	world->limits.max_size = STORE_MIN_SIZE;
	world_start(world, 256);
	run_within_size(world, 250);
	assert_true(store_stats(world->store).raw_from_ns > WORLD_AT(1));
	assert_true(world_file_size(world, "") > (off_t)STORE_MIN_SIZE / 3 * 2);
	assert_true(tier_bytes(world, TIER_RAW) >
		    0.7 * world_sql(world->path, "SELECT sum(bytes) FROM batches"));
	assert_int_equal(store_stats(world->store).minutes_from_ns, WORLD_AT(1));
	world_assert_stored(world, 0, 0);

	/* Now minutes fill it too: they take their share back, and no more. */
	world->interval_ns = MINUTE_NS;
	run_within_size(world, 60);
	assert_in_range(100 * tier_bytes(world, TIER_RAW) / tier_bytes(world, TIER_MINUTES), 130,
			250);
	assert_int_equal(store_stats(world->store).dropped, 0);
	world_assert_stored(world, 0, 0); /* the sums outlive the CPUs' own minutes */
}

static void a_lower_max_size_shrinks_the_file(void **state)
{
	struct world *world = *state;

	world_start(world, 256);
	world_run(world, 1800);
	assert_true(world_file_size(world, "") > (off_t)STORE_MIN_SIZE);
	world->limits.max_size = STORE_MIN_SIZE;
	store_set_limits(world->store, &world->limits);
	run_within_size(world, 3);
	world_assert_stored(world, 0, 0);
}

static void a_large_node_fits_the_smallest_size(void **state)
{
	struct world *world = *state;

	world->limits.max_size = STORE_MIN_SIZE;
	world_start(world, WORLD_MAX_CPUS);
	run_within_size(world, 26);
	world_assert_stored(world, 0, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(metric_minutes_is_right_across_a_restart),
		WORLD_TEST(each_tier_expires_at_its_own_age),
		WORLD_TEST(steps_of_the_clock_erase_nothing),
		WORLD_TEST(no_hour_is_lost_or_doubled_when_summer_time_changes),
		WORLD_TEST(a_layout_goes_with_its_last_job),
		WORLD_TEST(old_jobs_add_no_work_to_queries_for_recent_ones),
		WORLD_TEST(max_size_holds_and_tiers_borrow),
		WORLD_TEST(a_lower_max_size_shrinks_the_file),
		WORLD_TEST(a_large_node_fits_the_smallest_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
