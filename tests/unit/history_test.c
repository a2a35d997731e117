/* Answers from the history, against a node whose counts are known. */
#include "tests/unit/store_world.h"

static void assert_field(json_t *answer, size_t series, const char *key, const char *expected)
{
	const char *text = json_string_value(answer_field(answer, series, key));

	check_that(text && strcmp(text, expected) == 0, "%s is '%s', not '%s'", key,
		   text ? text : "", expected);
}

static bool is_estimated(const struct world *world, const char *words)
{
	json_t *answer = world_ask(world, "total=yes&%s", words);
	const char *flag = json_string_value(json_array_get(answer_field(answer, 0, "flags"), 0));
	bool estimated = flag && strcmp(flag, "estimated") == 0;

	json_decref(answer);
	return estimated;
}

static double step_of(json_t *answer)
{
	return json_number_value(json_object_get(answer, "step"));
}

static int64_t random_between(uint64_t *seed, int64_t low, int64_t high)
{
	return low + (int64_t)(random_next(seed) % (uint64_t)(high - low + 1));
}

/* Restarts, downtime, new layouts, pauses, other intervals and steps of the clock. */
static void live_eventfully(struct world *world, int n_cpus, uint64_t *seed)
{
	world_start(world, n_cpus);
	world->jitter_ns = 20 * MS_NS;
	for (int phase = 0; phase < 14; phase++) {
		world->ticks_per_flush = (int)random_between(seed, 3, 40);
		world->interval_ns = random_between(seed, 1, 30) * 100 * MS_NS;
		world_run(world, (int)random_between(seed, 1, 150));
		if (phase % 4 == 0) {
			world_close(world);
			world_pass(world, random_between(seed, 0, 100) * SECOND_NS);
			world_open(world);
		}
		if (phase % 5 == 2)
			world_configure(world, n_cpus, phase % 2);
		if (phase == 8)
			world_pass(world, -200 * SECOND_NS);
		world->no_software[1] = phase % 3 ? REASON_NONE : REASON_PAUSED;
	}
}

static void check_steps(const struct world *world, int64_t from_ns, int64_t to_ns, int64_t step_ns)
{
	json_t *answer = world_ask(world, "metrics=cpu.page_faults&from=%s&to=%s&step=%s",
				   timestamp_format(from_ns).text, timestamp_format(to_ns).text,
				   duration_format(step_ns).text);

	assert_near(answer_count(answer, 0), world_sum(world, from_ns, to_ns).faults, 1e-10);
	for (size_t i = 0; i < answer_points(answer); i++) {
		int64_t end_ns = answer_time(answer, i), start_ns = end_ns - step_ns;
		double faults = world_sum(world, start_ns > from_ns ? start_ns : from_ns,
					  end_ns < to_ns ? end_ns : to_ns)
					.faults;

		assert_int_equal(end_ns % step_ns, 0);
		if (faults > 0)
			assert_near(answer_number(answer, 0, "values", i) *
					    answer_number(answer, 0, "seconds", i),
				    faults, 1e-10);
		else
			assert_string_not_equal(answer_reason(answer, 0, i), "");
	}
	json_decref(answer);
}

static void check_any_range(struct world *world, int n_cpus)
{
	uint64_t seed = (uint64_t)n_cpus;

	live_eventfully(world, n_cpus, &seed);
	for (int round = 0; round < 40; round++) {
		int64_t last = (int64_t)world->n_intervals - 1;
		int64_t a = world->intervals[random_between(&seed, 0, last)].end_ns;
		int64_t b = world->intervals[random_between(&seed, 0, last)].end_ns +
			    round % 2 * HOUR_NS;
		int64_t from_ns = (a < b ? a : b) - round % 3 * US_NS, to_ns = a < b ? b : a;
		int64_t unit_ns = round % 4 ? 700 * MS_NS : MINUTE_NS;
		json_t *samples =
			world_ask(world, "metrics=cpu.page_faults&from=%s&to=%s",
				  timestamp_format(from_ns).text, timestamp_format(to_ns).text);

		assert_near(answer_count(samples, 0), world_sum(world, from_ns, to_ns).faults,
			    1e-10);
		assert_near(world_stored_faults(world, from_ns, to_ns),
			    world_sum(world, from_ns, to_ns).faults, 0);
		check_steps(world, from_ns, to_ns,
			    random_between(&seed, 1, round % 4 ? 200 : 5) * unit_ns);
		json_decref(samples);
	}
}

static void any_step_and_range_adds_up_on_a_small_node(void **state)
{
	check_any_range(*state, 2);
}

static void any_step_and_range_adds_up_with_minute_sums(void **state)
{
	check_any_range(*state, 24);
}

static void any_step_and_range_adds_up_with_raw_sums(void **state)
{
	struct world *world = *state;

	check_any_range(world, 72);
	assert_true(world_sql(world->path, "SELECT count(*) FROM batches WHERE tier = 1") > 0);
}

static void totals_hold_where_raw_records_have_expired(void **state)
{
	struct world *world = *state;
	static const char *const steps[] = { "", "1s", "7s", "1m", "90s", "1h" };

	world->limits.keep_raw_ns = 5 * MINUTE_NS;
	world_start(world, 24);
	world_run(world, 1530);
	assert_true(store_stats(world->store).raw_from_ns > WORLD_AT(600));
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		json_t *answer = world_ask(world, "metrics=cpu.page_faults&from=-1m&to=+1h&step=%s",
					   steps[i]);

		assert_near(answer_count(answer, 0), world_sum(world, 0, INT64_MAX).faults, 1e-10);
		if (i == 0) { /* minutes, then samples */
			assert_near(answer_number(answer, 0, "seconds", 0), 60, 1e-9);
			assert_near(answer_number(answer, 0, "seconds", answer_points(answer) - 1),
				    1, 1e-9);
		} else if (i == 1) { /* a minute comes whole, in the step of its end */
			assert_string_equal(answer_reason(answer, 0, 58), "waiting");
			assert_near(answer_number(answer, 0, "seconds", 59), 60, 1e-9);
		}
		json_decref(answer);
	}
}

/* A scope that names CPUs cannot be answered from sums. */
static void compare_with_cpu_rows(const struct world *world, const char *words)
{
	static const char *const keys[] = { "values", "seconds", "coverage" };
	json_t *sums = world_ask(world, "metrics=cpu.*,faults*&by=socket&%s", words);
	json_t *rows = world_ask(world, "metrics=cpu.*,faults*&by=socket&scope=cpu0-999&%s", words);

	assert_int_equal(answer_n_series(sums), 6);
	assert_true(json_equal(json_object_get(sums, "times"), json_object_get(rows, "times")));
	for (size_t s = 0; s < 6; s++) {
		for (size_t i = 0; i < answer_points(sums); i++) {
			assert_string_equal(answer_reason(sums, s, i), answer_reason(rows, s, i));
			for (size_t k = !!*answer_reason(sums, s, i); k < ARRAY_SIZE(keys); k++)
				assert_near(answer_number(sums, s, keys[k], i),
					    answer_number(rows, s, keys[k], i), 1e-10);
		}
	}
	json_decref(sums);
	json_decref(rows);
}

static void sums_of_256_sparse_cpus_equal_their_rows(void **state)
{
	struct world *world = *state;

	world_start(world, 256);
	world_run(world, 70);
	world->no_hardware[5] = world->no_software[5] = REASON_OFFLINE;
	world_run(world, 120);
	memset(world->no_hardware + 128, REASON_PAUSED, 128);
	world_run(world, 70);
	memset(world->no_hardware + 128, REASON_NONE, 100);
	world_run(world, 70);
	compare_with_cpu_rows(world, "");
	compare_with_cpu_rows(world, "from=now&to=+1h&step=45s");
	compare_with_cpu_rows(world, "from=now&to=+1h&step=1m");
	compare_with_cpu_rows(world, "total=yes");

	struct world_interval truth = world_sum(world, 0, WORLD_AT(60));
	json_t *node = world_ask(world, "metrics=cpu.ipc&total=yes&to=+1m");
	json_t *cpus = world_ask(world, "metrics=cpu.ipc&by=cpu&total=yes&from=+2m&to=+3m");

	assert_near(answer_number(node, 0, "values", 0), truth.instructions / truth.cycles, 1e-10);
	assert_null(answer_field(node, 0, "count"));
	assert_int_equal(answer_n_series(cpus), 256);
	assert_field(cpus, 255, "scope", "cpu765");
	assert_field(cpus, 5, "reason", "offline");
	json_decref(node);
	json_decref(cpus);

	/* With the CPUs' own rows gone, the sums still give every count. */
	assert_false(is_estimated(world, "metrics=cpu.ipc"));
	world_sql(world->path, "DELETE FROM batches WHERE tier IN (0, 2)");
	assert_true(is_estimated(world, "metrics=cpu.ipc"));
	assert_false(is_estimated(world, "metrics=cpu.ipc&to=+1m"));
	assert_near(world_stored_faults(world, WORLD_AT(7), WORLD_AT(325)),
		    world_sum(world, WORLD_AT(7), WORLD_AT(325)).faults, 0);
}

static void reasons_survive_in_both_tiers(void **state)
{
	struct world *world = *state;

	world_start(world, 24);
	world_run(world, 90);
	memset(world->no_hardware, REASON_PAUSED, 24);
	world_run(world, 90);
	world_close(world);
	world_pass(world, 2 * MINUTE_NS);
	world_open(world);
	world_run(world, 5);

	json_t *raw = world_ask(world, "metrics=cpu.ipc,memory.used,gpu.busy");

	assert_true(json_is_null(json_object_get(raw, "step")));
	assert_int_equal(answer_points(raw), 186);
	assert_string_equal(answer_reason(raw, 0, 89), "");
	assert_string_equal(answer_reason(raw, 0, 90), "paused");
	assert_int_equal(answer_time(raw, 180), WORLD_AT(300));
	assert_string_equal(answer_reason(raw, 1, 180), "offline");
	assert_near(answer_number(raw, 1, "values", 181), 4096, 1e-10);
	assert_null(answer_field(raw, 0, "reason"));
	assert_field(raw, 2, "detail", "no \"GPU\" found");
	json_decref(raw);

	world_sql(world->path, "DELETE FROM batches WHERE tier IN (0, 1) AND end_seq <= 181");
	json_t *minutes = world_ask(world, "metrics=cpu.ipc&from=now&to=+1h&step=1m");

	assert_int_equal(answer_points(minutes), 6);
	assert_near(answer_number(minutes, 0, "coverage", 1), 0.5, 1e-10);
	assert_near(answer_number(minutes, 0, "seconds", 1), 30, 1e-10);
	assert_string_equal(answer_reason(minutes, 0, 2), "paused");
	assert_string_equal(answer_reason(minutes, 0, 3), "offline");
	json_decref(minutes);
}

static void series_go_on_across_layouts(void **state)
{
	struct world *world = *state;
	struct text out = { 0 };
	struct error err;

	world->ticks_per_flush = 0;
	world_start(world, 2);
	world_run(world, 10);
	world_configure(world, 4, true);
	world_run(world, 10);
	world_configure(world, 2, false);
	world_run(world, 10);
	world_close(world);
	assert_near(world_sql(world->path, "SELECT count(*) FROM spans"), 3, 0);
	assert_near(world_sql(world->path, "SELECT count(*) FROM layouts"), 2, 0);

	json_t *steps = world_ask(
		world,
		"metrics=event.extra,cpu.page_faults,gpu.busy&by=cpu&from=now&to=+30s&step=10s");

	assert_int_equal(answer_n_series(steps), 12);
	assert_string_equal(answer_reason(steps, 0, 0), "unsupported");
	assert_near(answer_number(steps, 0, "values", 1), 1000, 1e-10);
	assert_field(steps, 7, "scope", "cpu9");
	assert_string_equal(answer_reason(steps, 7, 2), "offline");
	assert_near(answer_number(steps, 8, "values", 1), 0.25, 1e-10);
	assert_string_equal(answer_reason(steps, 8, 2), "unsupported");
	json_decref(steps);

	json_t *total = world_ask(world, "metrics=event.extra&scope=cpu9&total=yes");

	assert_near(json_number_value(answer_field(total, 0, "count")), 10000, 1e-10);
	assert_near(answer_number(total, 0, "coverage", 0), 1.0 / 3, 1e-10);
	json_decref(total);
	assert_true(is_estimated(world, "metrics=cpu.ipc"));
	assert_false(is_estimated(world, "metrics=cpu.ipc&to=+10s"));
	assert_false(is_estimated(world, "metrics=cpu.page_faults"));
	assert_false(is_estimated(world, "metrics=memory.used"));
	assert_fails(world_try(world, "metrics=event.extra&from=+25s", &out, &err),
		     "unknown metric");
	text_free(&out);
}

static void the_default_step_is_the_finest_that_fits(void **state)
{
	struct world *world = *state;

	world->ticks_per_flush = 0;
	world_start(world, 2);
	json_t *before = world_ask(world, "metrics=cpu.ipc");

	world_run(world, 9000);
	world_flush(world);
	json_t *hour = world_ask(world, "metrics=cpu.ipc&from=&to=+2h");
	json_t *all = world_ask(world, "metrics=cpu.ipc");
	json_t *none = world_ask(world, "metrics=cpu.ipc&to=-1d");
	json_t *no_total = world_ask(world, "metrics=cpu.page_faults&to=-1d&total=yes");

	assert_int_equal(answer_points(before), 0);
	assert_int_equal(answer_points(hour), 3600);
	assert_int_equal(answer_time(hour, 0), WORLD_AT(3601));
	assert_near(step_of(all), 5, 0);
	assert_int_equal(answer_points(all), 1800);
	assert_int_equal(answer_points(none), 0);
	assert_int_equal(answer_n_series(none), 1);
	assert_true(json_is_null(answer_field(no_total, 0, "count")));
	assert_field(no_total, 0, "reason", "offline");
	json_decref(before);
	json_decref(hour);
	json_decref(all);
	json_decref(none);
	json_decref(no_total);
}

static void output_is_spelled_as_documented(void **state)
{
	struct world *world = *state;
	struct text out = { 0 };
	struct error err;

	world_start(world, 2);
	world_run(world, 2);
	assert_ok(world_try(world, "metrics=power.*,gpu.busy&by=socket&format=CSV", &out, &err));
	assert_string_equal(out.data, "time,seconds,power.package<socket0> [W],"
				      "power.package<socket1> [W],gpu.busy<node> [share]\r\n"
				      "2026-12-25T10:00:01.000000Z,1,100,50,\r\n"
				      "2026-12-25T10:00:02.000000Z,1,100,50,\r\n");
	assert_ok(world_try(world, "metrics=power.*,gpu.busy&to=+1s&format=csv&layout=long", &out,
			    &err));
	assert_string_equal(
		out.data,
		"time,seconds,host,metric,scope,value,unit,coverage,reason,flags\r\n"
		"2026-12-25T10:00:01.000000Z,1,\"n\"\"1,\",power.package,node,150,W,1,,\r\n"
		"2026-12-25T10:00:01.000000Z,0,\"n\"\"1,\",gpu.busy,node,,share,0,"
		"unsupported,\r\n");
	assert_ok(world_try(world, "metrics=power.*&from=now&to=+1m&total=yes", &out, &err));
	assert_string_equal(
		out.data, "{\"host\":\"n\\\"1,\",\"from\":\"2026-12-25T10:00:00.000000Z\","
			  "\"to\":\"2026-12-25T10:01:00.000000Z\",\"step\":60,"
			  "\"times\":[\"2026-12-25T10:01:00.000000Z\"],\"seconds\":[2],\"series\":["
			  "{\"metric\":\"power.package\",\"scope\":\"node\",\"unit\":\"W\","
			  "\"additive\":true,\"values\":[150],\"seconds\":[2],\"coverage\":[1],"
			  "\"reasons\":[null],\"count\":300}]}\n");
	text_free(&out);
}

static void mistakes_are_named(void **state)
{
	static const char *const cases[][3] = {
		{ "metrics=cpu.icp", "unknown_metric", "did you mean 'cpu.ipc'" },
		{ "scope=cpu1", "unknown_scope", "no cpu1" },
		{ "scope=socket2", "unknown_scope", "no socket2" },
		{ "from=yesterday", "bad_time", "from: 'yesterday'" },
		{ "to=soon", "bad_time", "to: 'soon'" },
		{ "from=now&to=-1s", "bad_range", "is after to" },
		{ "step=0", "bad_step", "step: '0'" },
		{ "step=1000001ns", "bad_step", "microseconds" },
		{ "step=1s&total=yes", "bad_step", "cannot have a step" },
		{ "total=maybe", "bad_value", "total: 'maybe'" },
		{ "format=xml", "bad_format", "json or csv" },
		{ "layout=tall", "bad_layout", "wide or long" },
		{ "metrics=cpu.ipc&from=-2d&to=now&step=1s", "too_many_points",
		  "a step of 2s fits" },
		{ "metrics=cpu.*&by=cpu&from=-1d&to=now&step=1s", "too_many_points",
		  "of 10s fits" },
	};
	struct world *world = *state;
	struct text out = { 0 };
	struct error err;

	world_start(world, 24);
	world_run(world, 2);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(world_try(world, cases[i][0], &out, &err), -EINVAL);
		assert_string_equal(err.code, cases[i][1]);
		assert_contains(err.text, cases[i][2]);
		assert_int_equal(out.length, 0);
	}
	assert_ok(world_try(world, "metrics=cpu.*&by=cpu&from=-1d&to=now&step=10s", &out, &err));
	text_free(&out);
}

/* Gives the status of a failure, or else the seconds of the first point. */
static double ask_anonymously(const struct world *world, const char *words)
{
	struct history_request request;
	struct text out = { 0 };
	struct error err;

	assert_ok(world_parse(words, &request, &err));
	request.min_step_ns = 100 * MS_NS;
	request.min_energy_step_ns = SECOND_NS;
	int status = world_answer(world->path, &request, &out, &err);
	json_t *answer = status == 0 ? json_loads(out.data, 0, NULL) : NULL;
	double seconds = answer ? answer_number(answer, 0, "seconds", 0) : status;

	json_decref(answer);
	history_request_free(&request);
	text_free(&out);
	return seconds;
}

static void anonymous_readers_cannot_resolve_short_intervals(void **state)
{
	struct world *world = *state;

	world->interval_ns = 10 * MS_NS;
	world_start(world, 2);
	world_run(world, 300);
	assert_near(ask_anonymously(world, "metrics=cpu.ipc"), 0.1, 1e-9);
	assert_near(ask_anonymously(world, "metrics=power.package"), 1, 1e-9);
	assert_near(ask_anonymously(world, "metrics=milliwatts"), 1, 1e-9);
	assert_near(ask_anonymously(world, "metrics=cpu.ipc&from=now&to=+3s&step=50ms"), -EACCES,
		    0);
	assert_near(ask_anonymously(world, "metrics=power.*&from=now&to=+3s&step=500ms"), -EACCES,
		    0);
	assert_near(ask_anonymously(world, "metrics=cpu.ipc&from=now&to=+20ms&total=1"), -EACCES,
		    0);

	/* Nor by the difference between two ranges, or a range that cuts a step. */
	assert_near(ask_anonymously(world, "metrics=cpu.ipc&to=+210ms&total=1"), 0.2, 1e-9);
	assert_near(ask_anonymously(world, "metrics=cpu.ipc&to=+220ms&total=1"), 0.2, 1e-9);
	assert_near(ask_anonymously(world, "metrics=cpu.ipc&from=+90ms&to=+1s&step=100ms"), 0.1,
		    1e-9);
}

static bool write_meanwhile(void *context)
{
	world_run(context, 7);
	return false;
}

static bool give_up(void *context)
{
	return true;
}

static void a_query_is_right_while_the_writer_compacts(void **state)
{
	struct world *world = *state;
	struct history_request request;
	struct text out = { 0 };
	struct error err;

	world->ticks_per_flush = 1;
	world_start(world, 2);
	world_run(world, 290);
	world->ticks_per_flush = 7;
	assert_ok(world_parse("metrics=cpu.page_faults", &request, &err));
	request.cancelled = write_meanwhile;
	request.context = world;
	assert_ok(world_answer(world->path, &request, &out, &err));
	assert_true(world->n_intervals > 600);

	json_t *answer = json_loads(out.data, 0, NULL);

	assert_int_equal(answer_points(answer), 290);
	assert_near(answer_count(answer, 0), world_sum(world, 0, WORLD_AT(290)).faults, 1e-10);
	request.cancelled = give_up;
	assert_int_equal(world_answer(world->path, &request, &out, &err), -ECANCELED);
	json_decref(answer);
	history_request_free(&request);
	text_free(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(any_step_and_range_adds_up_on_a_small_node),
		WORLD_TEST(any_step_and_range_adds_up_with_minute_sums),
		WORLD_TEST(any_step_and_range_adds_up_with_raw_sums),
		WORLD_TEST(totals_hold_where_raw_records_have_expired),
		WORLD_TEST(sums_of_256_sparse_cpus_equal_their_rows),
		WORLD_TEST(reasons_survive_in_both_tiers),
		WORLD_TEST(series_go_on_across_layouts),
		WORLD_TEST(the_default_step_is_the_finest_that_fits),
		WORLD_TEST(output_is_spelled_as_documented),
		WORLD_TEST(mistakes_are_named),
		WORLD_TEST(anonymous_readers_cannot_resolve_short_intervals),
		WORLD_TEST(a_query_is_right_while_the_writer_compacts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
