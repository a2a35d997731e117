/* A job's own CPU time and memory: live, in its report, and in the history for as long as it is
 * kept. */
#include "daemon/live/live_eval.h"
#include "store/database.h"
#include "store/query/history.h"
#include "tests/unit/jobs_check.h"

#include <stdio.h>

#define MIB 1048576.0
#define BOX "docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define BOX_ID "0123456789ab"
#define STEP_NS (10 * MS_NS)

/* What a cgroup or a run does while time passes. */
struct load {
	const char *path, *run; /* one of the two */
	double cpus, mib;
	double cpu_seconds;
};

static void set_number(struct jobs_world *world, const char *path, const char *file,
		       const char *before, double number, const char *after)
{
	char *text = xasprintf("%s%.0f\n%s", before, number, after);

	fake_host_set(world->fake, text, WORLD_MOUNT "/%s/%s", path, file);
	free(text);
}

static void show(struct jobs_world *world, const struct load *load, int step)
{
	struct run_usage usage;
	struct error err;

	if (load->path) {
		set_number(world, load->path, "cpu.stat", "user_usec ", load->cpu_seconds * 1e6,
			   "system_usec 0\n");
		set_number(world, load->path, "memory.stat", "anon ", load->mib * MIB, "");
		set_number(world, load->path, "memory.current", "", load->mib * MIB, "");
		return;
	}
	run_usage_init(&usage);
	usage.user_seconds = load->cpu_seconds;
	usage.system_seconds = 0;
	usage.bytes = usage.peak_bytes = load->mib * MIB;
	if (step % 100 == 10)
		assert_ok(jobs_take_usage(world->daemon.jobs, load->run,
					  (struct job_viewer){ .uid = 1001 }, &usage, &err));
}

static void pass_seconds(struct jobs_world *world, int seconds, struct load *loads, size_t n)
{
	for (int step = 0; step < seconds * 100; step++) {
		fake_host_advance(world->fake, STEP_NS);
		ARRAY_FOR_EACH(load, loads, n) {
			load->cpu_seconds += load->cpus * STEP_NS / 1e9;
			show(world, load, step);
		}
		jobs_step(world->daemon.jobs, false);
		sampler_tick(world->daemon.sampler);
		jobs_sample(world->daemon.jobs);
		if (step % 500 == 499)
			jobs_world_flush(world);
	}
}

static void begin(struct jobs_world *world, struct load *load, const char *inner, const char *cpus)
{
	jobs_world_make(world, load->path, inner, cpus, 1001);
	show(world, load, 0);
	jobs_configure(world->daemon.jobs, &world->job_settings, &world->settings);
	jobs_step(world->daemon.jobs, false);
}

static struct result live(struct jobs_world *world, const char *id, const char *metric)
{
	struct ring *ring = sampler_ring(world->daemon.sampler);
	struct frame *to = ring_latest(ring, GRAIN_TICK, UINT64_MAX);
	struct frame *from = ring_nearest(ring, GRAIN_TICK, to->mono_ns, to);
	char *scope = xasprintf("job:%s", id);
	struct live_eval eval = { 0 };
	struct error err;

	assert_ok(query_parse(&eval.query, metric, NULL, scope, &err));
	eval.jobs =
		live_jobs_new(world->daemon.jobs, &eval.query, (struct job_viewer){ true }, true);
	assert_ok(live_eval_plan(&eval, ring, &err));
	live_eval_measure(&eval, ring, from, to);
	struct result result = eval.results[0];

	result.detail = NULL;
	live_eval_free(&eval);
	frame_unref(from);
	frame_unref(to);
	free(scope);
	return result;
}

static struct series_set history(struct jobs_world *world, const char *id, const char *metric,
				 const char *step)
{
	char *scope = xasprintf("job:%s", id);
	struct history_words words = { metric, .scope = scope, .step = step };
	struct history_request request;
	struct series_set answer = { 0 };
	struct error err;

	jobs_world_flush(world);
	assert_ok(history_request_parse(&request, &words, host_now(world->host, CLOCK_REALTIME),
					TIMESTAMP_ZONE_REQUIRED, &err));
	assert_ok(history_answer(world->db_path, &request, &answer, &err));
	history_request_free(&request);
	free(scope);
	return answer;
}

static void assert_value(struct result result, double value)
{
	check_that(!result.reason && !result.flags && fabs(result.value - value) <= 0.02 * value,
		   "%g with reason %d and flags %u, not %g", result.value, result.reason,
		   result.flags, value);
}

/* But for the first few points, in which the job begins. */
static void assert_each_point(struct jobs_world *world, const char *id, const char *metric,
			      const char *step, double value)
{
	struct series_set answer = history(world, id, metric, step);

	assert_true(answer.n_points > 4);
	for (size_t i = 2; i < answer.n_points; i++)
		assert_value(answer.series->results[i], value);
	series_set_free(&answer);
}

static void assert_everywhere(struct jobs_world *world, const char *id, const struct load *load)
{
	assert_value(live(world, id, "cpu.used"), load->cpus);
	assert_value(live(world, id, "memory.used"), load->mib * MIB);
	assert_value(row(world, id, "cpu.used"), load->cpus);
	assert_value(row(world, id, "memory.used"), load->mib * MIB);
	assert_each_point(world, id, "cpu.used", NULL, load->cpus);
	assert_each_point(world, id, "memory.used", NULL, load->mib * MIB);
}

static void each_kind_of_cgroup_has_its_own_beside_a_hog(void **state)
{
	struct jobs_world *world = *state;
	struct load loads[] = {
		{ JOB("1"), .cpus = 0.75, .mib = 10 },
		{ JOB("2"), .cpus = 1.5, .mib = 2400 },
		{ JOB("3"), .cpus = 0.25, .mib = 30 },
		{ BOX, .cpus = 0.5, .mib = 50 },
	};

	world->job_settings.max_counted = 1;
	begin(world, &loads[0], STEP, "0");
	begin(world, &loads[1], STEP, "2-3");
	begin(world, &loads[2], STEP, "2-3");
	begin(world, &loads[3], "", "0-3");
	pass_seconds(world, 10, loads, ARRAY_SIZE(loads));
	assert_int_equal(job(world, "1")->attribution, ATTRIBUTION_CPUS);
	assert_int_equal(job(world, "2")->attribution, ATTRIBUTION_CGROUP);
	assert_int_equal(job(world, BOX_ID)->attribution, ATTRIBUTION_NONE);
	assert_everywhere(world, "1", &loads[0]);
	assert_everywhere(world, "2", &loads[1]);
	assert_everywhere(world, "3", &loads[2]);
	assert_everywhere(world, BOX_ID, &loads[3]);
}

static void the_history_goes_on_through_each_attribution_and_a_restart(void **state)
{
	struct jobs_world *world = *state;
	struct load loads[] = { { JOB("1"), .cpus = 2, .mib = 100 }, { JOB("2"), .mib = 1 } };

	begin(world, &loads[0], STEP, "0-1");
	pass_seconds(world, 6, loads, 1);
	begin(world, &loads[1], STEP, "0-1");
	pass_seconds(world, 6, loads, 2);
	jobs_world_remove(world, JOB("2"), STEP);
	pass_seconds(world, 6, loads, 1);
	restart(world, 0);
	pass_seconds(world, 6, loads, 1);
	assert_each_point(world, "1", "memory.used", "2s", 100 * MIB);
	assert_each_point(world, "1", "cpu.used", "2s", 2);
	assert_true(history_count(world, "job:1", "cpu.used") > 0.9 * loads[0].cpu_seconds);
	assert_near(history_count(world, "job:1", "cpu.used"), row(world, "1", "cpu.used").count,
		    1e-6);
}

static void time_that_was_never_read_lowers_the_coverage(void **state)
{
	struct jobs_world *world = *state;
	struct load load = { BOX, .cpus = 1, .mib = 1 };

	begin(world, &load, "", "0");
	pass_seconds(world, 2, &load, 1);
	fake_host_advance(world->fake, 400 * MS_NS);
	jobs_world_remove(world, BOX, "");
	jobs_configure(world->daemon.jobs, &world->job_settings, &world->settings);
	jobs_step(world->daemon.jobs, false);
	assert_near(row(world, BOX_ID, "cpu.used").coverage, row(world, BOX_ID, ROW_USER).coverage,
		    0.01);
	assert_true(row(world, BOX_ID, "cpu.used").coverage < 0.9);
}

static int64_t count_rows(struct jobs_world *world, const char *table)
{
	char *sql = xasprintf("SELECT count(*) FROM %s", table);
	struct database db;

	database_inspect(&db, world->db_path, embedded_sql);
	int64_t n = database_integer(&db, SQL(sql));

	assert_int_equal(db.status, 0);
	database_close(&db);
	free(sql);
	return n;
}

static void minutes_outlast_the_intervals_and_then_expire(void **state)
{
	struct jobs_world *world = *state;
	struct load load = { JOB("1"), .cpus = 0.5, .mib = 64 };

	world->limits.keep_raw_ns = 20 * SECOND_NS;
	world->limits.keep_minutes_ns = 8 * MINUTE_NS;
	restart(world, 0);
	begin(world, &load, STEP, "0");
	pass_seconds(world, 400, &load, 1);
	assert_each_point(world, "1", "memory.used", "1m", 64 * MIB);
	assert_near(history_count(world, "job:1", "cpu.used"), row(world, "1", "cpu.used").count,
		    1e-6);
	assert_in_range(count_rows(world, "job_intervals"), 1, 8);
	assert_in_range(count_rows(world, "job_minutes"), 6, 8);
	jobs_world_remove(world, JOB("1"), STEP);
	jobs_world_tick(world, 600);
	assert_int_equal(count_rows(world, "job_intervals") + count_rows(world, "job_minutes"), 0);
}

static void start_run(struct jobs_world *world, char *id)
{
	jobs_world_spawn(world, 50, 1001, 1, "./solver");
	assert_int_equal(register_run(world, 50, 1001, id), 0);
}

/* The fake task clock all but stands still, as the real one does in a set-user-ID program. */
static void a_running_run_has_what_its_client_tells(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";
	struct load load = { .run = id, .cpus = 3, .mib = 500 };
	struct run_usage usage;
	struct error err;

	start_run(world, id);
	pass_seconds(world, 60, &load, 1);
	assert_everywhere(world, id, &load);
	assert_value(row(world, id, ROW_USER), load.cpu_seconds);
	assert_value(row(world, id, ROW_PEAK), 500 * MIB);
	run_usage_init(&usage);
	assert_fails(jobs_take_usage(world->daemon.jobs, id, (struct job_viewer){ .uid = 1002 },
				     &usage, &err),
		     id);

	/* Once the client falls silent, its last word is not taken for the present. */
	pass_seconds(world, 20, NULL, 0);
	assert_int_equal(live(world, id, "memory.used").reason, REASON_LOST);
	assert_near(row(world, id, ROW_USER).coverage, 0.74, 0.02);
}

static void the_history_gives_the_reason_that_the_report_gives(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	start_run(world, id);
	jobs_world_tick(world, 5);
	struct series_set answer = history(world, id, NULL, NULL);

	assert_int_equal(series_set_find(&answer, "cpu.busy", NULL)->reason, REASON_UNSUPPORTED);
	ARRAY_FOR_EACH(series, answer.series, answer.n_series)
		check_that(series->reason == row(world, id, series->metric).reason, "%s is %s",
			   series->metric, reason_name(series->reason));
	series_set_free(&answer);
}

static void a_ratio_over_segments_is_the_ratio_of_the_sums(void **state)
{
	struct metric ipc = { .name = "cpu.ipc", .unit = "ratio" };
	struct job_record *record = job_record_new();

	job_add_result(record, &ipc, &(struct result){ 3, .seconds = 1, .span = 1, .weight = 900 });
	job_add_result(record, &ipc, &(struct result){ 1, .seconds = 9, .span = 9, .weight = 100 });
	assert_near(record->rows->result.value, (2700.0 + 100) / 1000, 1e-12);
	job_record_free(record);
}

static void a_report_keeps_each_ratios_divisor(void **state)
{
	struct jobs_world *world = *state;
	struct load load = { JOB("1"), .mib = 1 };

	begin(world, &load, STEP, "0-1");
	jobs_world_tick(world, 10);
	restart(world, 0);
	jobs_world_tick(world, 10);
	double cycles = row(world, "1", "cpu.cycles").count;

	assert_true(cycles > 0);
	assert_near(row(world, "1", "cpu.ipc").weight, cycles, 1e-6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_kind_of_cgroup_has_its_own_beside_a_hog),
		TEST(the_history_goes_on_through_each_attribution_and_a_restart),
		TEST(time_that_was_never_read_lowers_the_coverage),
		TEST(minutes_outlast_the_intervals_and_then_expire),
		TEST(a_running_run_has_what_its_client_tells),
		TEST(the_history_gives_the_reason_that_the_report_gives),
		cmocka_unit_test(a_ratio_over_segments_is_the_ratio_of_the_sums),
		TEST(a_report_keeps_each_ratios_divisor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
