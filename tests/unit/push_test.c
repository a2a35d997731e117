/* From a simulated node's database, through pages and the checkpoint, to a strict model of an
 * engine.
 */
#include "base/timestamp.h"
#include "client/fetch/reply.h"
#include "client/push/checkpoint.h"
#include "store/export/totals.h"
#include "tests/unit/store_world.h"

#include <stdio.h>
#include <unistd.h>

#define FAULTS "hwtally_cpu_page_faults_total"
#define JOB_FAULTS "hwtally_job_cpu_page_faults_total,4711"

struct pusher {
	struct world *world;
	struct checkpoint *checkpoint;
	struct totals_words words;
	struct job_viewer viewer;
	bool coarse_only;
	int64_t clock_error_ns; /* by which the engine's clock is behind the node's */

	json_t *engine; /* the labels' values of each series, to its samples by time */
	struct page_summary summary;
	char database[16];
	double lost;
	size_t n_moved;
};

static struct pusher pusher_start(void **state)
{
	world_start(*state, 4);
	return (struct pusher){ *state, checkpoint_new(), .viewer.all = true,
				.engine = json_object() };
}

static void pusher_end(struct pusher *pusher)
{
	checkpoint_free(pusher->checkpoint);
	json_decref(pusher->engine);
}

static uint64_t take_varint(const uint8_t **at)
{
	uint64_t number = 0;

	for (int shift = 0;; shift += 7) {
		number |= (uint64_t)(**at & 0x7f) << shift;
		if (!(*(*at)++ & 0x80))
			return number;
	}
}

static size_t take_length(const uint8_t **at, int field)
{
	assert_int_equal(*(*at)++, field << 3 | 2);
	return take_varint(at);
}

/* Like Prometheus with a window for late samples, it refuses two values for one time. */
static void take_sample(json_t *samples, const uint8_t **at, uint64_t *last_ms)
{
	char time[32];
	double value;

	take_length(at, 2);
	memcpy(&value, *at + 1, sizeof(value));
	*at += 1 + sizeof(value) + 1;
	uint64_t ms = take_varint(at);
	json_t *sample = isnan(value) ? json_null() : json_real(value);

	check_that(ms > *last_ms, "times do not rise");
	*last_ms = ms;
	snprintf(time, sizeof(time), "%020llu", (unsigned long long)ms);
	check_that(!json_object_get(samples, time) ||
			   json_equal(json_object_get(samples, time), sample),
		   "two values for %s", time);
	json_object_set_new(samples, time, sample);
}

static void receive(json_t *engine, const struct text *request)
{
	const uint8_t *at = (uint8_t *)request->data;

	while (request->length && at < (uint8_t *)request->data + request->length) {
		size_t size = take_length(&at, 1);
		const uint8_t *end = at + size;
		struct text name = { 0 };
		uint64_t last_ms = 0;

		while (*at >> 3 == 1) {
			take_length(&at, 1);
			size = take_length(&at, 1);
			at += size;
			size = take_length(&at, 2);
			text_printf(&name, "%s%.*s", name.length ? "," : "", (int)size, at);
			at += size;
		}
		if (!json_object_get(engine, name.data))
			json_object_set_new(engine, name.data, json_object());
		while (at < end)
			take_sample(json_object_get(engine, name.data), &at, &last_ms);
		text_free(&name);
	}
}

/* The samples of a series in order of time, with null for a stale marker. */
static json_t *samples_of(const struct pusher *pusher, const char *series)
{
	char *sorted = json_dumps(json_object_get(pusher->engine, series), JSON_SORT_KEYS);
	json_t *samples = sorted ? json_loads(sorted, 0, NULL) : NULL;

	free(sorted);
	return samples;
}

struct curve {
	double increase, last; /* as Prometheus sees it: a fall is a restart from 0 */
	size_t n, n_resets;
	int64_t last_ms;
	bool ended;
};

static struct curve curve_of(const struct pusher *pusher, const char *series)
{
	json_t *samples = samples_of(pusher, series), *sample;
	struct curve curve = { 0 };
	const char *time;

	json_object_foreach(samples, time, sample) {
		double value = json_number_value(sample);

		if ((curve.ended = json_is_null(sample)))
			continue;
		curve.n_resets += value < curve.last;
		curve.increase += !curve.n++ ? 0 : value < curve.last ? value : value - curve.last;
		curve.last = value;
		curve.last_ms = strtoll(time, NULL, 10);
	}
	json_decref(samples);
	return curve;
}

static int ask(struct pusher *pusher, const char *cursor, json_t **page, struct error *err)
{
	int64_t now_ns = pusher->world->frame->wall_ns;
	struct totals_request request;
	struct text body = { 0 };

	pusher->words.after = cursor;
	int status = totals_request_parse(&request, &pusher->words, now_ns, err);

	request.viewer = pusher->viewer;
	request.coarse_only = pusher->coarse_only;
	request.live = pusher->world->frame->layout;
	text_printf(&body, "{\"host\":\"n1\",\"daemon_labels\":{},\"now\":\"%s\"",
		    timestamp_format(now_ns).text);
	if (status == 0)
		status = totals_answer(pusher->world->path, &request, &body, err);
	text_add(&body, "}");
	if (status == 0)
		status = reply_parse(&body, page, err);
	text_free(&body);
	return status;
}

/* The checkpoint goes through its file each time. If push is killed, that stays as it was. */
static void push_page(struct pusher *pusher, bool killed)
{
	int64_t engine_ms = (pusher->world->frame->wall_ns - pusher->clock_error_ns) / MS_NS;
	struct checkpoint *next = checkpoint_copy(pusher->checkpoint);
	struct write_batch batch = { 0 };
	struct text request = { 0 };
	struct error err;
	json_t *page = NULL;

	assert_ok(ask(pusher, next->cursor, &page, &err));
	assert_ok(checkpoint_take(next, page, engine_ms, &batch, &pusher->summary, &err));
	write_batch_encode(&batch, 0, &(struct labels){ 0 }, &request);
	receive(pusher->engine, &request);
	if (strcmp(pusher->summary.database, "same") != 0)
		snprintf(pusher->database, sizeof(pusher->database), "%s",
			 pusher->summary.database);
	pusher->lost += pusher->summary.lost;
	pusher->n_moved += pusher->summary.n_moved;
	char *saved = checkpoint_to_json(killed ? pusher->checkpoint : next);

	checkpoint_free(pusher->checkpoint);
	assert_ok(checkpoint_from_json(saved, &pusher->checkpoint, &err));
	free(saved);
	checkpoint_free(next);
	json_decref(page);
	write_batch_free(&batch);
	text_free(&request);
}

static void catch_up(struct pusher *pusher)
{
	world_flush(pusher->world);
	do
		push_page(pusher, false);
	while (pusher->summary.more);
}

/* Runs until an interval has begun a new minute. Returns the faults of all intervals before it. */
static double settle(struct pusher *pusher)
{
	struct world *world = pusher->world;
	double faults = 0;

	do
		world_run(world, 1);
	while (world->frame->wall_ns / SECOND_NS % 60 != 1);
	catch_up(pusher);
	for (size_t i = 0; i + 1 < world->n_intervals; i++)
		faults += world->intervals[i].faults;
	return faults;
}

static void assert_exact(struct pusher *pusher)
{
	double faults = settle(pusher);
	struct curve curve = curve_of(pusher, FAULTS);

	assert_near(curve.increase, faults, 0);
	assert_near(curve.last, faults, 0);
}

static void totals_are_exact_through_kills_restarts_and_reloads(void **state)
{
	struct pusher pusher = pusher_start(state);
	struct world *world = pusher.world;
	uint64_t seed = 7;

	pusher.words.limit = "3";
	for (int round = 0; round < 60; round++) {
		uint64_t luck = random_next(&seed);

		world_run(world, (int)(luck % 70));
		world_flush(world);
		if (luck >> 8 & 1)
			push_page(&pusher, luck >> 9 & 1);
		if ((luck >> 16) % 8 == 0)
			world_configure(world, 2 + 2 * (int)(luck >> 24 & 1), luck >> 25 & 1);
		if ((luck >> 32) % 8 == 0) {
			world_close(world);
			world_pass(world, 100 * SECOND_NS);
			world_open(world);
		}
	}
	assert_exact(&pusher);
	assert_near(curve_of(&pusher, "hwtally_seconds_total").last, world->n_intervals - 1, 1e-9);
	assert_int_equal(pusher.n_moved, 0);
	pusher_end(&pusher);
}

static void a_series_that_has_ended_is_forgotten_after_a_day(void **state)
{
	const char *extra = "hwtally_custom_total{metric=\"event.extra\"}";
	struct pusher pusher = pusher_start(state);
	struct world *world = pusher.world;

	world_configure(world, 4, true);
	settle(&pusher);
	settle(&pusher);
	world_configure(world, 4, false);
	settle(&pusher);
	world_pass(world, 23 * HOUR_NS);
	settle(&pusher);
	assert_non_null(json_object_get(pusher.checkpoint->totals, extra));
	world_pass(world, 2 * HOUR_NS);
	assert_exact(&pusher);
	assert_null(json_object_get(pusher.checkpoint->totals, extra));
	assert_int_equal(json_object_size(pusher.checkpoint->ended), 0);
	pusher_end(&pusher);
}

static void a_gauge_is_over_its_point_and_a_missing_value_ends_its_series(void **state)
{
	struct pusher pusher = pusher_start(state);
	struct world *world = pusher.world;

	settle(&pusher);
	world_run(world, 15);
	catch_up(&pusher);
	struct world_interval point = world_sum(world, WORLD_AT(0), WORLD_AT(15));

	assert_near(curve_of(&pusher, "hwtally_cpu_ipc").last, point.instructions / point.cycles,
		    1e-11);
	assert_int_equal(curve_of(&pusher, FAULTS).last_ms, WORLD_AT(15) / MS_NS);
	assert_near(
		curve_of(&pusher, "hwtally_formula_info,'instructions' / 'cycles',cpu.ipc").last, 1,
		0);

	memset(world->no_hardware, REASON_PAUSED, 4);
	settle(&pusher);
	assert_true(curve_of(&pusher, "hwtally_cpu_ipc").ended);
	assert_near(curve_of(&pusher, "hwtally_unavailable,cpu.ipc,paused").last, 1, 0);
	memset(world->no_hardware, 0, 4);
	settle(&pusher);
	assert_true(curve_of(&pusher, "hwtally_unavailable,cpu.ipc,paused").ended);
	assert_int_equal(curve_of(&pusher, "hwtally_operand_total,cycles").n_resets, 0);
	assert_near(curve_of(&pusher, "hwtally_measured_seconds_total,cycles").last, 120 - 45,
		    1e-9);
	pusher_end(&pusher);
}

static void a_clock_that_steps_loses_and_doubles_nothing(void **state)
{
	static const int64_t steps_ns[] = { -2 * MINUTE_NS, -3 * HOUR_NS,
					    3 * HOUR_NS + 2 * MINUTE_NS, YEAR_NS, -YEAR_NS };
	struct pusher pusher = pusher_start(state);
	struct world *world = pusher.world;

	world_run(world, 30);
	for (size_t i = 0; i < ARRAY_SIZE(steps_ns); i++) {
		world_pass(world, steps_ns[i]);
		pusher.clock_error_ns += steps_ns[i];
		world_run(world, 200);
		assert_exact(&pusher);
		/* The newest sample is never far from the engine's own time. */
		assert_true(llabs(curve_of(&pusher, FAULTS).last_ms * MS_NS -
				  (world->frame->wall_ns - pusher.clock_error_ns)) < 3 * MINUTE_NS);
	}
	assert_true(pusher.n_moved > 0);
	assert_int_equal(curve_of(&pusher, FAULTS).last_ms, world->frame->wall_ns / MS_NS - 1000);
	pusher_end(&pusher);
}

static void minutes_fill_in_for_raw_records_and_old_counts_are_carried(void **state)
{
	((struct world *)*state)->limits.keep_raw_ns = MINUTE_NS;
	struct pusher pusher = pusher_start(state);

	world_run(pusher.world, 100);
	assert_exact(&pusher);
	world_run(pusher.world, 1800);
	assert_exact(&pusher);
	assert_in_range(curve_of(&pusher, FAULTS).n, 32, 70);

	size_t n = curve_of(&pusher, FAULTS).n;

	pusher.words.from = "-2m";
	world_run(pusher.world, 1800);
	assert_exact(&pusher);
	assert_true(pusher.summary.n_early > 0);
	assert_in_range(curve_of(&pusher, FAULTS).n - n, 2, 8);
	assert_near(pusher.lost, 0, 0);
	pusher_end(&pusher);
}

static void a_lost_state_counts_nothing_twice(void **state)
{
	struct pusher pusher = pusher_start(state);
	struct world *world = pusher.world;

	world_run(world, 100);
	assert_exact(&pusher);
	checkpoint_free(pusher.checkpoint);
	pusher.checkpoint = checkpoint_new();
	assert_exact(&pusher);

	/* Without the first interval the old totals cannot be found again, so new ones begin. */
	world->limits.keep_raw_ns = world->limits.keep_minutes_ns = MINUTE_NS;
	store_set_limits(world->store, &world->limits);
	for (int minute = 0; minute < 70; minute++)
		settle(&pusher);
	check_that(world_sql(world->path, "SELECT min(seq) FROM batches") > 1, "nothing expired");
	checkpoint_free(pusher.checkpoint);
	pusher.checkpoint = checkpoint_new();
	catch_up(&pusher);
	double faults = settle(&pusher);

	assert_near(curve_of(&pusher, FAULTS).increase, faults, 0);
	assert_int_equal(curve_of(&pusher, FAULTS).n_resets, 1);
	pusher_end(&pusher);
}

static void what_expires_unsent_is_told(void **state)
{
	struct world *world = *state;

	world->limits.keep_raw_ns = world->limits.keep_minutes_ns = MINUTE_NS;
	struct pusher pusher = pusher_start(state);

	world_run(world, 30);
	settle(&pusher);
	world_run(world, 4500);
	double faults = settle(&pusher);

	assert_true(pusher.lost > 0);
	assert_near(pusher.checkpoint->lost, pusher.lost, 0);
	assert_near(
		curve_of(&pusher, FAULTS).increase,
		faults - world_sum(world, WORLD_AT(60), WORLD_AT(60 + (int64_t)pusher.lost)).faults,
		0);
	pusher_end(&pusher);
}

static void remove_database(struct world *world)
{
	static const char *const suffixes[] = { "", "-wal", "-shm" };

	world_close(world);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *path = xasprintf("%s%s", world->path, suffixes[i]);

		unlink(path);
		free(path);
	}
}

static void a_new_database_is_a_restart_and_an_old_copy_is_not_sent_again(void **state)
{
	struct pusher pusher = pusher_start(state);
	struct world *world = pusher.world;
	char *copy = xasprintf("%s/copy.db", world->folder);

	world_run(world, 100);
	settle(&pusher);
	remove_database(world);
	double unsent = world->intervals[world->n_intervals - 1].faults;

	world_open(world);
	world_run(world, 200); /* past the seq of the old cursor */
	double faults = settle(&pusher);

	assert_string_equal(pusher.database, "new");
	assert_near(curve_of(&pusher, FAULTS).increase, faults - unsent, 0);
	assert_int_equal(curve_of(&pusher, FAULTS).n_resets, 1);

	world_sql(world->path, "VACUUM INTO '%s'", copy);
	settle(&pusher);
	remove_database(world);
	unsent += world->intervals[world->n_intervals - 1].faults;
	assert_int_equal(rename(copy, world->path), 0);
	world_open(world);
	world_run(world, 200);
	faults = settle(&pusher);
	assert_string_equal(pusher.database, "rewound");
	assert_near(curve_of(&pusher, FAULTS).increase, faults - unsent, 0);
	free(copy);
	pusher_end(&pusher);
}

/* Job 4711 of user 1000 owns all four CPUs. */
static void store_job(struct world *world, int64_t key, int64_t start_ns, int64_t stop_ns,
		      double faults)
{
	struct job_entry entry = { job_record_new(),
				   .segments = xzalloc(sizeof(struct job_segment)),
				   .n_segments = 1 };
	struct job_record *job = entry.report;

	strcpy(job->id, "4711");
	job->key = key;
	job->uid = 1000;
	job->start_ns = entry.segments->from_ns = start_ns;
	job->stop_ns = stop_ns;
	job->wallclock = (double)((stop_ns ? stop_ns : world->frame->wall_ns) - start_ns) / 1e9;
	entry.segments->owned = true;
	for (int cpu = 0; cpu < 4; cpu++)
		idset_add(&entry.segments->cpus, 3 * cpu);
	job_record_set(job, "cpu.page_faults", "1/s", true,
		       &(struct result){ .value = 1, .count = faults, .coverage = 1 });
	job_queue_add(store_job_queue(world->store), entry);
	world_flush(world);
}

static void a_job_grows_with_its_cpus_and_ends_at_its_report(void **state)
{
	struct pusher pusher = pusher_start(state), stranger = pusher;
	struct world *world = pusher.world;

	world_run(world, 20);
	store_job(world, 1, WORLD_AT(20), 0, 0);
	settle(&pusher);
	assert_near(curve_of(&pusher, JOB_FAULTS).increase,
		    world_sum(world, WORLD_AT(20), WORLD_AT(60)).faults, 0);

	/* It ends, is amended after that was sent, and its id is used again at once. */
	world_run(world, 9);
	double first = world_sum(world, WORLD_AT(20), WORLD_AT(70)).faults + 5;

	store_job(world, 1, WORLD_AT(20), WORLD_AT(70), first);
	world_run(world, 10);
	catch_up(&pusher);
	assert_near(curve_of(&pusher, "hwtally_job_info,none,4711,slurm").last, 0, 0);
	store_job(world, 1, WORLD_AT(20), WORLD_AT(70), first);
	store_job(world, 2, WORLD_AT(80), 0, 0);
	settle(&pusher);
	double second = world_sum(world, WORLD_AT(80), WORLD_AT(121)).faults;

	store_job(world, 2, WORLD_AT(80), WORLD_AT(121), second);
	settle(&pusher);
	assert_near(curve_of(&pusher, JOB_FAULTS).increase, first + second, 0);
	assert_true(curve_of(&pusher, JOB_FAULTS).ended);

	for (int uid = 1001; uid >= 1000; uid--) {
		stranger.viewer = (struct job_viewer){ .uid = uid };
		stranger.checkpoint = checkpoint_new();
		stranger.engine = json_object();
		catch_up(&stranger);
		assert_near(curve_of(&stranger, JOB_FAULTS).last, uid == 1000 ? second : 0, 0);
		pusher_end(&stranger);
	}
	pusher_end(&pusher);
}

/* The wall time no longer tells which records are the job's. Too much could not be taken back. */
static void a_step_back_gives_a_job_no_more_than_it_counted(void **state)
{
	static const int steps[] = { 3, 20, 100 };
	struct pusher pusher = pusher_start(state);
	struct world *world = pusher.world;
	double faults = 0;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		world_run(world, 130);
		world_pass(world, -steps[i] * SECOND_NS);
		world_run(world, 1);
		size_t first = world->n_intervals;
		int64_t start_ns = world->frame->wall_ns;
		double own = 0;

		store_job(world, (int64_t)i + 1, start_ns, 0, 0);
		world_run(world, 150);
		for (size_t j = first; j < world->n_intervals; j++)
			own += world->intervals[j].faults;
		store_job(world, (int64_t)i + 1, start_ns, world->frame->wall_ns, own);
		settle(&pusher);
		settle(&pusher);
		faults += own;
		assert_near(curve_of(&pusher, JOB_FAULTS).last, own, 0);
		assert_near(curve_of(&pusher, JOB_FAULTS).increase, faults, 0);
	}
	pusher_end(&pusher);
}

static void a_step_of_the_clock_is_not_part_of_a_jobs_time(void **state)
{
	static const int64_t steps_ns[] = { 0, -10 * MINUTE_NS, 365 * DAY_NS };
	struct pusher pusher = pusher_start(state);
	struct world *world = pusher.world;

	world_run(world, 1000);
	store_job(world, 1, world->frame->wall_ns - HOUR_NS, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(steps_ns); i++) {
		world_pass(world, steps_ns[i]);
		world_run(world, 100);
		settle(&pusher);
		assert_near(curve_of(&pusher, "hwtally_job_wall_seconds,4711").last,
			    3600 + (double)(world->n_intervals - 1 - 1000), 0.001);
	}
	pusher_end(&pusher);
}

static void a_cursor_is_checked_and_gives_no_fine_detail_away(void **state)
{
	static const char *const wrong[] = {
		"x", "1-1", "1-0-0", "1-1-1-", "1--1", "-1-1-1", "1-ffffffffffffffff-0"
	};
	struct pusher pusher = pusher_start(state);
	struct error err;
	json_t *page = NULL;

	pusher.world->interval_ns = 100 * MS_NS;
	pusher.words.step = "1s";
	pusher.coarse_only = true;
	world_run(pusher.world, 35);
	catch_up(&pusher);
	catch_up(&pusher);
	assert_int_equal(curve_of(&pusher, FAULTS).n, 1 + 3);

	char *forged = xasprintf("%.*s-c-%llx", (int)strcspn(pusher.checkpoint->cursor, "-"),
				 pusher.checkpoint->cursor,
				 (unsigned long long)(pusher.world->intervals[10].end_ns / US_NS));

	assert_fails(ask(&pusher, forged, &page, &err), "only an operator");
	pusher.coarse_only = false;
	assert_ok(ask(&pusher, forged, &page, &err));
	json_decref(page);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_fails(ask(&pusher, wrong[i], &page, &err), "is not a cursor");
	pusher.words.step = "1500ms";
	assert_fails(ask(&pusher, NULL, &page, &err), "whole seconds");
	free(forged);
	pusher_end(&pusher);
}

static void labels_keep_their_text_and_their_order(void **state)
{
	struct labels labels = { 0 };
	struct error err;

	assert_ok(labels_take_option(&labels, "user=x\"},\\\n", &err));
	assert_ok(labels_take_option(&labels, "b=a", &err));
	assert_ok(labels_take_option(&labels, "Z=1", &err));
	assert_int_equal(labels.n, 3);
	assert_string_equal(labels.list[0].name, "Z");
	assert_string_equal(labels.list[1].value, "a");
	assert_string_equal(labels.list[2].value, "x\"},\\\n");
	assert_fails(labels_take_option(&labels, "user=other", &err), "repeats a name");
	assert_fails(labels_take_option(&labels, "__name__=b", &err), "not NAME=VALUE");
	assert_fails(labels_take_option(&labels, "scope=lab", &err), "has a meaning");
	assert_fails(labels_take_option(&labels, "gpu=4", &err), "has a meaning");
	assert_ok(labels_take_option(&labels, "gpu=a100", &err));
	assert_ok(labels_take_option(&labels, "device=7", &err));
	assert_fails(labels_take_option(&labels, "site=\xff", &err), "not UTF-8");
	labels_free(&labels);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(totals_are_exact_through_kills_restarts_and_reloads),
		WORLD_TEST(a_series_that_has_ended_is_forgotten_after_a_day),
		WORLD_TEST(a_gauge_is_over_its_point_and_a_missing_value_ends_its_series),
		WORLD_TEST(a_clock_that_steps_loses_and_doubles_nothing),
		WORLD_TEST(minutes_fill_in_for_raw_records_and_old_counts_are_carried),
		WORLD_TEST(a_lost_state_counts_nothing_twice),
		WORLD_TEST(what_expires_unsent_is_told),
		WORLD_TEST(a_new_database_is_a_restart_and_an_old_copy_is_not_sent_again),
		WORLD_TEST(a_job_grows_with_its_cpus_and_ends_at_its_report),
		WORLD_TEST(a_step_back_gives_a_job_no_more_than_it_counted),
		WORLD_TEST(a_step_of_the_clock_is_not_part_of_a_jobs_time),
		WORLD_TEST(a_cursor_is_checked_and_gives_no_fine_detail_away),
		cmocka_unit_test(labels_keep_their_text_and_their_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
