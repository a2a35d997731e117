/* The lowest and highest values in the history, from raw records and from what minutes keep. */
#include "tests/unit/store_world.h"

#include <math.h>

#define ODD_DISK "disk:a \"b\", c"

static double ask_number(const struct world *world, const char *words, size_t series, size_t point)
{
	json_t *answer = world_ask(world, "%s", words);
	double value = answer_number(answer, series, "values", point);

	json_decref(answer);
	return value;
}

static void assert_missing(const struct world *world, const char *words, const char *reason,
			   const char *sentence)
{
	json_t *answer = world_ask(world, "%s", words);

	assert_string_equal(answer_reason(answer, 0, 0), reason);
	assert_non_null(strstr(json_string_value(answer_field(answer, 0, "detail")), sentence));
	json_decref(answer);
}

static double true_extreme(const struct world *world, int64_t from_ns, int64_t to_ns, bool highest)
{
	double extreme = NAN;

	ARRAY_FOR_EACH(interval, world->intervals, world->n_intervals)
		if (interval->end_ns > from_ns && interval->end_ns <= to_ns)
			extreme = (highest ? fmax : fmin)(extreme, interval->instructions /
									   interval->cycles);
	return extreme;
}

static void check_steps(const struct world *world, int step_seconds)
{
	for (int highest = 0; highest <= 1; highest++) {
		json_t *answer =
			world_ask(world, "metrics=cpu.ipc&from=now&to=+1h&step=%ds&stat=%s",
				  step_seconds, highest ? "max" : "min");

		assert_true(answer_points(answer) > 1);
		for (size_t i = 0; i < answer_points(answer); i++) {
			int64_t end_ns = answer_time(answer, i);

			assert_near(answer_number(answer, 0, "values", i),
				    true_extreme(world, end_ns - step_seconds * SECOND_NS, end_ns,
						 highest),
				    1e-10);
		}
		json_decref(answer);
	}
}

static void check_any_step(struct world *world, int n_cpus)
{
	world->limits.keep_raw_ns = 10 * MINUTE_NS;
	world_start(world, n_cpus);
	world_run(world, 95);
	world_close(world);
	world_open(world);
	world_run(world, 50);
	world_configure(world, n_cpus, true);
	world_run(world, 200);
	check_steps(world, 7);
	check_steps(world, 90);
	check_steps(world, 120);
	assert_near(
		ask_number(world, "metrics=cpu.ipc&from=+17s&to=+200s&total=yes&stat=max", 0, 0),
		true_extreme(world, WORLD_AT(17), WORLD_AT(200), true), 1e-10);

	world_run(world, 1000);
	assert_true(world_sql(world->path, "SELECT min(seq) FROM batches WHERE tier = 0") > 200);
	check_steps(world, 120);
}

static void any_step_has_its_extremes_before_and_after_raw_records_expire(void **state)
{
	check_any_step(*state, 2);
}

static void so_it_has_with_sums(void **state)
{
	check_any_step(*state, 256);
}

static void a_maximum_that_was_not_kept_is_missing(void **state)
{
	struct world *world = *state;
	const char *socket = "metrics=cpu.ipc&by=socket&to=+2m&total=yes&stat=max";
	const char *cpu = "metrics=cpu.ipc&by=cpu&to=+2m&total=yes&stat=max";

	world->limits.keep_raw_ns = 5 * MINUTE_NS;
	world_start(world, 2);
	world_run(world, 150);
	double highest = ask_number(world, cpu, 1, 0); /* each CPU is a socket */

	world_run(world, 700);
	assert_near(ask_number(world, socket, 1, 0), highest, 1e-10);
	assert_missing(world, cpu, "lost", "no minimum or maximum was kept");
	/* The maximum of its later part would pass for that of the whole. */
	assert_missing(world, "metrics=cpu.ipc&by=cpu&total=yes&stat=max", "lost", "was kept");
	world_sql(world->path, "DELETE FROM minute_values WHERE seq = 1");
	assert_missing(world, socket, "lost", "was kept");
}

/* A node with nothing but devices: two GPUs, of which the first may be gone, and some disks. */
static void plug(struct world *world, bool first_gpu, const char *const *disks)
{
	struct layout *layout = layout_new();
	struct shape *gpus = shape_new(LEVEL_GPU), *drives = shape_new(LEVEL_DEVICE);
	struct frame *old = world->frame;
	struct error err;

	shape_add_counter(gpus, "joules", "test", 1, false);
	shape_add_counter(drives, "bytes", "test", 1, false);
	if (first_gpu)
		shape_add_row(gpus, (int)strset_add(&layout->topology.gpus, "0000:01:00.0"), "");
	shape_add_row(gpus, (int)strset_add(&layout->topology.gpus, "0000:02:00.0"), "");
	for (; *disks; disks++)
		shape_add_row(drives, 0, *disks);
	layout_add_shape(layout, gpus);
	layout_add_shape(layout, drives);
	metric_define(catalog_add(&layout->catalog, METRIC_BUILTIN, "power.gpu", "W"), "joules");
	metric_define(catalog_add(&layout->catalog, METRIC_BUILTIN, "disk.read", "B/s"), "bytes");
	assert_ok(layout_finish(layout, NULL, &err));
	world->frame = frame_new(layout);
	world->frame->wall_ns = old ? old->wall_ns : WORLD_START_NS;
	frame_unref(old);
	layout_unref(layout);
}

/* Each device counts 1000 a second, and the last of each kind the extra in each interval too. */
static void run(struct world *world, int n_intervals, int64_t ns, uint64_t extra)
{
	for (int i = 0; i < n_intervals; i++) {
		struct frame *frame = frame_copy(world->frame);

		frame->mono_ns += ns;
		frame->wall_ns += ns;
		for (size_t s = 0; s < frame->layout->n_shapes; s++) {
			const struct shape *shape = frame->layout->shapes[s];

			for (size_t row = 0; row < shape->n_rows; row++) {
				uint64_t *words = &frame->words[shape_row_word(shape, row)];

				words[ROW_MEASURED_NS] += (uint64_t)ns;
				words[ROW_COUNTERS] += (uint64_t)(ns / MS_NS) +
						       (row + 1 == shape->n_rows ? extra : 0);
			}
		}
		store_add(world->store, world->frame, frame);
		frame_unref(world->frame);
		world->frame = frame;
		if (i % 100 == 99)
			world_flush(world);
	}
	world_flush(world);
}

static const char *const two_disks[] = { "disk:sda", ODD_DISK, NULL };

static void record_a_spike_on_each_kind(struct world *world)
{
	world->limits.keep_raw_ns = 5 * MINUTE_NS;
	plug(world, true, two_disks);
	world_open(world);
	run(world, 70, SECOND_NS, 0);
	run(world, 1, SECOND_NS, 5000);
	run(world, 109, SECOND_NS, 0);
	plug(world, false, two_disks + 1);
	run(world, 900, SECOND_NS, 0);
	assert_true(world_sql(world->path, "SELECT min(seq) FROM batches WHERE tier = 0") > 180);
}

static void each_device_keeps_its_spike_under_its_key(void **state)
{
	struct world *world = *state;
	static const struct {
		const char *words;
		size_t series, point;
		double value;
	} cases[] = {
		{ "metrics=disk.read&by=device&stat=max", 0, 0, 1000 },
		{ "metrics=disk.read&by=device&stat=max", 0, 1, 6000 },
		{ "metrics=disk.read&by=device&stat=min", 0, 1, 1000 },
		{ "metrics=disk.read&by=device&stat=max", 1, 1, 1000 },
		{ "metrics=disk.read&scope=disk:a\\ \"b\"\\,\\ c&stat=max", 0, 1, 6000 },
		{ "metrics=disk.read&stat=max", 0, 1, 7000 },
		/* The second GPU has since become gpu0. */
		{ "metrics=power.gpu&by=gpu&stat=max", 0, 1, 6000 },
		{ "metrics=power.gpu&by=gpu&stat=max", 1, 1, 1000 },
		{ "metrics=power.gpu&scope=gpu0&stat=max", 0, 1, 6000 },
	};

	record_a_spike_on_each_kind(world);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *words = xasprintf("%s&from=now&to=+1h&step=1m", cases[i].words);

		assert_near(ask_number(world, words, cases[i].series, cases[i].point),
			    cases[i].value, 1e-12);
		free(words);
	}
	/* The sum of two devices' maxima is not the maximum of their sum. */
	assert_missing(world, "metrics=power.gpu&scope=gpu0-1&to=+2m&total=yes&stat=max", "lost",
		       "was kept");
	/* Only the two that changed took a row. */
	assert_near(world_sql(world->path, "SELECT count(*) FROM minute_extremes WHERE series"), 2,
		    0);
}

static void format_1_has_the_extremes_of_the_node_but_not_of_devices(void **state)
{
	struct world *world = *state;

	record_a_spike_on_each_kind(world);
	world_close(world);
	world_sql(world->path, "DROP TABLE minute_extremes; ALTER TABLE series DROP COLUMN span; "
			       "PRAGMA user_version = 1");
	assert_near(ask_number(world, "metrics=disk.read&total=yes&stat=max", 0, 0), 7000, 1e-12);
	assert_missing(world, "metrics=disk.read&by=device&total=yes&stat=max", "lost", "was kept");
}

static void devices_that_come_and_go_leave_the_tables_bounded(void **state)
{
	struct world *world = *state;

	world->limits.keep_raw_ns = world->limits.keep_minutes_ns = 10 * MINUTE_NS;
	world_open(world);
	for (int i = 0; i < 200; i++) {
		char *key = xasprintf("disk:mount%d", i);

		plug(world, false, (const char *[]){ "disk:sda", key, NULL });
		run(world, 1, 30 * SECOND_NS, 0);
		run(world, 1, 30 * SECOND_NS, 9);
		free(key);
	}
	assert_in_range(world_sql(world->path, "SELECT count(*) FROM series"), 10, 20);
	assert_in_range(world_sql(world->path, "SELECT count(*) FROM minute_extremes"), 20, 40);
	assert_near(world_sql(world->path, "SELECT count(*) FROM (SELECT series FROM minute_values "
					   "UNION SELECT series FROM minute_extremes WHERE series) "
					   "WHERE series NOT IN (SELECT id FROM series)"),
		    0, 0);
}

/* The maximum of the first minute for a reader who is held to a floor, or minus its reason. */
static double ask_anonymously(const struct world *world, const char *metric)
{
	char *words = xasprintf("metrics=%s&to=+1m&total=yes&stat=max", metric);
	struct history_request request;
	struct series_set answer = { 0 };
	struct error err;

	assert_ok(world_parse(words, &request, &err));
	request.min_step_ns = 100 * MS_NS;
	request.min_energy_step_ns = SECOND_NS;
	assert_ok(history_answer(world->path, &request, &answer, &err));
	struct result result = answer.series->results[0];

	series_set_free(&answer);
	history_request_free(&request);
	free(words);
	return result.reason ? -(double)result.reason : result.value;
}

static void a_maximum_shows_no_interval_below_the_floor(void **state)
{
	struct world *world = *state;
	const char *finely = "metrics=disk.read&to=+1m&total=yes&stat=max";

	world->limits.keep_raw_ns = 5 * MINUTE_NS;
	plug(world, false, two_disks + 1);
	world_open(world);
	run(world, 1, 10 * MS_NS, 500);
	plug(world, true, two_disks + 1); /* nor may a new span split a window */
	run(world, 99, 10 * MS_NS, 0);
	run(world, 100, SECOND_NS, 0);
	assert_near(ask_number(world, finely, 0, 0), 51000, 1e-12);
	assert_near(ask_anonymously(world, "disk.read"), 6000, 1e-12);

	run(world, 900, SECOND_NS, 0);
	assert_near(ask_number(world, finely, 0, 0), 51000, 1e-12);
	assert_near(ask_anonymously(world, "disk.read"), -REASON_DENIED, 0);
}

static void one_short_interval_among_long_ones_stays_hidden(void **state)
{
	struct world *world = *state;

	world->limits.keep_raw_ns = 5 * MINUTE_NS;
	plug(world, false, two_disks + 1);
	world_open(world);
	run(world, 1, 50 * MS_NS, 500);
	run(world, 1, 50 * MS_NS, 0);
	run(world, 100, SECOND_NS, 0);
	assert_near(ask_anonymously(world, "disk.read"), 6000, 1e-12);
	run(world, 900, SECOND_NS, 0);
	assert_near(ask_anonymously(world, "disk.read"), -REASON_DENIED, 0);
}

static void energy_has_a_floor_of_its_own(void **state)
{
	struct world *world = *state;

	world->limits.keep_raw_ns = 2 * MINUTE_NS;
	world->interval_ns = 250 * MS_NS;
	world_start(world, 2);
	world_run(world, 250);
	assert_near(ask_anonymously(world, "power.package"), 150, 1e-12);
	world_run(world, 900);
	assert_near(ask_anonymously(world, "power.package"), -REASON_DENIED, 0);
	assert_near(ask_anonymously(world, "cpu.ipc"),
		    true_extreme(world, WORLD_AT(0), WORLD_AT(60), true), 1e-10);
}

static void what_cannot_be_answered_is_refused(void **state)
{
	struct history_request request;
	struct error err;

	assert_fails(world_parse("stat=median", &request, &err), "stat: ");
	history_request_free(&request);
	assert_fails(world_parse("stat=max&by=job", &request, &err), "no max is kept for a job");
	history_request_free(&request);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(any_step_has_its_extremes_before_and_after_raw_records_expire),
		WORLD_TEST(so_it_has_with_sums),
		WORLD_TEST(a_maximum_that_was_not_kept_is_missing),
		WORLD_TEST(each_device_keeps_its_spike_under_its_key),
		WORLD_TEST(format_1_has_the_extremes_of_the_node_but_not_of_devices),
		WORLD_TEST(devices_that_come_and_go_leave_the_tables_bounded),
		WORLD_TEST(a_maximum_shows_no_interval_below_the_floor),
		WORLD_TEST(one_short_interval_among_long_ones_stays_hidden),
		WORLD_TEST(energy_has_a_floor_of_its_own),
		WORLD_TEST(what_cannot_be_answered_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
