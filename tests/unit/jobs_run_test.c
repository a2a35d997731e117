/* Registered runs on a fake node: who may have one, and that its counts stay exact. */
#include "daemon/live/live_eval.h"
#include "store/export/totals.h"
#include "tests/unit/jobs_check.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

/* Registers process 50 of user 1001, and leaves the job's id in id. */
static void run_for(struct jobs_world *world, int seconds, char *id)
{
	jobs_world_spawn(world, 50, 1001, 7, "run");
	assert_int_equal(register_run(world, 50, 1001, id), 0);
	jobs_world_tick(world, seconds);
}

static void a_run_takes_turns_and_leaves_the_layout_alone(void **state)
{
	struct jobs_world *world = *state;
	struct layout *before = ring_layout(sampler_ring(world->daemon.sampler));
	char id[JOB_ID_SIZE] = "", scope[JOB_ID_SIZE + 4];

	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	run_for(world, 20, id);
	assert_near(row(world, id, "cpu.flops").value, FLOPS_OF_CPU0, 1e-3);
	assert_near(row(world, id, "cpu.branch_miss_ratio").value, 1, 1e-3);
	assert_near(row(world, id, "cpu.flops").coverage, 7.0 / 8, 0.01);
	assert_near(row(world, id, "power.package").value, 200, 1e-6);
	snprintf(scope, sizeof(scope), "job:%s", id);
	assert_near(history_count(world, scope, "cpu.flops"), 20 * FLOPS_OF_CPU0, 0.06);
	assert_int_equal(job(world, "1")->attribution, ATTRIBUTION_CPUS);

	struct layout *after = ring_layout(sampler_ring(world->daemon.sampler));

	assert_true(after->id == before->id);
	layout_unref(before);
	layout_unref(after);

	/* Another process has its pid now. */
	jobs_world_spawn(world, 50, 1001, 8, "run");
	jobs_world_tick(world, 8);
	assert_true(job(world, id)->stop_ns);
}

static int reuse_pid(void *context, const struct perf_event_attr *attr, int cpu,
		     const struct perf_event_attr *members, size_t n_members)
{
	jobs_world_spawn(context, 50, 0, 9, "root's");
	return 0;
}

static void only_a_process_of_the_caller_can_be_registered(void **state)
{
	struct jobs_world *world = *state;
	size_t before = fake_host_open_fds(world->fake);

	jobs_world_spawn(world, 50, 1001, 7, "run");
	assert_int_equal(register_run(world, 50, 1002, NULL), -EACCES);
	assert_int_equal(register_run(world, 51, 1001, NULL), -EACCES);
	fake_host_set(world->fake, "0", "/owner/proc/50/status"); /* it may not be traced */
	assert_int_equal(register_run(world, 50, 1001, NULL), -EACCES);
	jobs_world_spawn(world, 50, 1001, 7, "run");
	world->fake->context = world;
	world->fake->refuse = reuse_pid;
	assert_int_equal(register_run(world, 50, 1001, NULL), -EACCES);
	assert_int_equal(fake_host_open_fds(world->fake), before);
}

static void a_user_cannot_end_their_batch_job_or_register_without_limit(void **state)
{
	struct jobs_world *world = *state;
	struct job_command *command = job_command_new();
	int pid = 5000, status = 0;

	tell(world, "7", 1001, false);
	command->caller.uid = 1001;
	command->end = true;
	strcpy(command->id, "7");
	assert_int_equal(carry_out(world, command, NULL), -EACCES);
	assert_int_equal(job(world, "7")->stop_ns, 0);

	for (; status == 0 && pid < 6000; pid++) {
		jobs_world_spawn(world, pid, 1001, 7, "run");
		status = register_run(world, pid, 1001, NULL);
	}
	assert_int_equal(status, -EBUSY);
	assert_int_equal(jobs_stats(world->daemon.jobs).running, 1 + 512);
	assert_int_equal(register_run(world, 5000, 1001, NULL), -EINVAL);
	jobs_world_spawn(world, pid, 1002, 7, "run");
	assert_int_equal(register_run(world, pid, 1002, NULL), 0);
}

/* A job's CPU counts 1e6 instructions in each second. */
static void restarts_add_nothing_to_a_count(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	jobs_world_make(world, JOB("1"), STEP, "0", 1001);
	run_for(world, 11, id);
	restart(world, 3);
	double of_run = row(world, id, "cpu.page_faults").count;
	double of_job = row(world, "1", "cpu.instructions").count;

	assert_near(of_run, 10e6, 0.11);
	for (int i = 0; i < 5; i++)
		restart(world, 3);
	assert_near(row(world, id, "cpu.page_faults").count, of_run, 0);
	assert_near(row(world, id, "cpu.page_faults").coverage,
		    of_run / 1e6 / job(world, id)->wallclock, 1e-6);
	assert_true(row(world, "1", "cpu.instructions").count <= of_job);
}

static void a_run_whose_client_was_killed_has_the_rate_of_its_count(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	run_for(world, 4, id);
	jobs_world_spawn(world, 50, 0, 0, NULL);
	jobs_world_tick(world, 10);
	struct result faults = row(world, id, "cpu.page_faults");

	assert_true(job(world, id)->stop_ns);
	assert_near(job(world, id)->wallclock, 4, 0.26);
	assert_near(faults.value * job(world, id)->wallclock, faults.count, 1e-9);
	assert_near(faults.coverage, 1, 1e-9);
}

static void an_end_that_nobody_saw_is_unknown_and_its_wallclock_marked(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	run_for(world, 2, id);
	jobs_world_stop(world);
	fake_host_advance(world->fake, 8 * SECOND_NS);
	jobs_world_spawn(world, 50, 0, 0, NULL);
	jobs_world_start(world);
	jobs_world_tick(world, 8);
	assert_true(job(world, id)->stop_ns);
	assert_int_equal(job(world, id)->outcome, OUTCOME_UNKNOWN);
	assert_int_equal(row(world, id, ROW_WALL).flags, 1U << FLAG_ESTIMATED);
	assert_near(row(world, id, ROW_WALL).coverage, 0.2, 0.15);
	assert_int_equal(row(world, id, ROW_USER).reason, REASON_LOST);
}

static void end_with_wallclock(struct jobs_world *world, const char *id, double seconds)
{
	struct job_command *command = job_command_new();

	command->caller.uid = 1001;
	command->end = true;
	command->usage.wall_seconds = seconds;
	snprintf(command->id, sizeof(command->id), "%s", id);
	assert_int_equal(carry_out(world, command, NULL), 0);
}

static void the_clients_wallclock_wins_however_late_it_comes(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	run_for(world, 4, id);
	jobs_world_spawn(world, 50, 0, 0, NULL);
	jobs_world_tick(world, 10);
	double faults = row(world, id, "cpu.page_faults").count;

	end_with_wallclock(world, id, 1e6); /* longer than the daemon has known of it */
	assert_true(job(world, id)->wallclock < 6);
	end_with_wallclock(world, id, 2);
	assert_near(job(world, id)->wallclock, 2, 0);
	assert_int_equal(row(world, id, ROW_WALL).flags, 0);
	assert_near(row(world, id, "cpu.page_faults").value, faults / 2, 1e-9);
	assert_near(row(world, id, "energy.package").value, 2 * 200, 1e-6);
}

/* The run lasts 4.5 s, and the daemon stands still from its fourth second to its fourteenth. */
static void run_into_a_stall(struct jobs_world *world, char *id)
{
	struct job_command *command = job_command_new();

	command->caller.uid = 1001;
	command->end = true;
	command->usage.wall_seconds = 4.5;
	command->usage.start_ns = host_now(world->host, CLOCK_REALTIME);
	command->usage.stop_ns = command->usage.start_ns + 4500 * MS_NS;
	run_for(world, 4, id);
	jobs_world_spawn(world, 50, 0, 0, NULL);
	fake_host_advance(world->fake, 10 * SECOND_NS);
	sampler_tick(world->daemon.sampler);
	jobs_sample(world->daemon.jobs);
	fake_host_advance(world->fake, MS_NS);
	snprintf(command->id, sizeof(command->id), "%s", id);
	assert_int_equal(carry_out(world, command, NULL), 0);
	jobs_world_tick(world, 40);
	jobs_world_flush(world);
}

static void the_history_has_what_was_read_after_a_runs_stop(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "", scope[JOB_ID_SIZE + 4];

	run_into_a_stall(world, id);
	snprintf(scope, sizeof(scope), "job:%s", id);
	assert_near(history_count(world, scope, "cpu.page_faults"),
		    row(world, id, "cpu.page_faults").count, 1e-9);
	assert_true(history_count(world, scope, "power.package") <= 4.5 * 200);
}

/* As push does it: counts add up, and a report's total replaces a smaller sum. */
static double pushed_total(struct jobs_world *world, const char *step, const char *family,
			   const char *id)
{
	struct totals_words words = { .from = "-1h", .step = step };
	struct layout *live = ring_layout(sampler_ring(world->daemon.sampler));
	char *series = xasprintf("%s{jobid=\"%s\"}", family, id);
	struct totals_request request;
	struct text body = { 0 };
	struct error err;
	double total = 0;
	json_t *point;
	size_t i;

	assert_ok(totals_request_parse(&request, &words, host_now(world->host, CLOCK_REALTIME),
				       &err));
	request.viewer.all = true;
	request.live = live;
	text_add(&body, "{\"host\":\"n1\"");
	assert_ok(totals_answer(world->db_path, &request, &body, &err));
	text_add(&body, "}");

	json_t *page = json_loads(body.data, 0, NULL);

	json_array_foreach(json_object_get(page, "points"), i, point) {
		const json_t *run = json_array_get(json_object_get(point, "jobs"), 0);

		total += json_number_value(json_object_get(json_object_get(run, "counts"), series));
		total = fmax(total, json_number_value(json_object_get(
					    json_object_get(run, "totals"), series)));
	}
	json_decref(page);
	text_free(&body);
	layout_unref(live);
	free(series);
	return total;
}

static void push_ends_at_the_report_of_a_run_that_ended_in_a_stall(void **state)
{
	static const char *const steps[] = { "1s", "15s" };
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	run_into_a_stall(world, id);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		assert_near(pushed_total(world, steps[i], "hwtally_job_cpu_page_faults_total", id),
			    row(world, id, "cpu.page_faults").count, 1e-6);
		assert_near(pushed_total(world, steps[i], "hwtally_job_energy_package_joules_total",
					 id),
			    4.5 * 200, 1e-6);
	}
}

/* What /metrics does, for the one job that runs. Returns its energy. */
static double scrape(struct jobs_world *world)
{
	struct live_eval eval = { .query.of_jobs = true };
	struct error err;

	eval.jobs = live_jobs_new(world->daemon.jobs, &eval.query,
				  (struct job_viewer){ .all = true }, false);
	assert_ok(live_eval_plan(&eval, sampler_ring(world->daemon.sampler), &err));

	struct job_list totals = live_jobs_totals(eval.jobs);
	double joules = job_record_find(*totals.records, "power.package")->result.count;

	jobs_checkpoint(world->daemon.jobs);
	job_list_free(&totals);
	live_eval_free(&eval);
	return joules;
}

static void a_scraped_counter_does_not_fall_to_a_shorter_report(void **state)
{
	struct jobs_world *world = *state;
	struct layout *layout = ring_layout(sampler_ring(world->daemon.sampler));
	char id[JOB_ID_SIZE] = "";

	run_for(world, 8, id);
	double joules = scrape(world);

	end_with_wallclock(world, id, 2);
	assert_true(row(world, id, "power.package").count < joules);
	assert_true(live_jobs_hold_counters(world->daemon.jobs, *listed.records, &layout->catalog));
	assert_near(job_record_find(*listed.records, "power.package")->result.count, joules, 0);
	layout_unref(layout);
}

static void the_checkpoint_is_written_only_for_new_totals(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "", *path = xasprintf("%s/jobs.json", world->folder);

	run_for(world, 6, id);
	scrape(world);
	assert_int_equal(unlink(path), 0);
	fake_host_advance(world->fake, MS_NS);
	scrape(world);
	assert_int_equal(access(path, F_OK), -1);
	jobs_world_tick(world, 2);
	double joules = scrape(world);

	jobs_world_kill(world);
	jobs_world_start(world);
	assert_near(scrape(world), joules, 1e-9);
	free(path);
}

static void a_run_that_was_saved_too_early_says_that_its_counts_are_lost(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	run_for(world, 0, id);
	jobs_world_flush(world);
	jobs_world_tick(world, 3);
	jobs_world_kill(world);
	jobs_world_start(world);
	jobs_world_tick(world, 3);
	assert_int_equal(row(world, id, "cpu.page_faults").reason, REASON_LOST);
}

static void a_run_whose_client_has_given_up_is_not_registered(void **state)
{
	struct jobs_world *world = *state;
	struct job_command *command = job_command_new();

	jobs_world_spawn(world, 50, 1001, 7, "run");
	command->caller.uid = 1001;
	command->caller_pid = 1000;
	command->pid = 50;
	command->until_ns = host_now(&world->fake->host, CLOCK_REALTIME) - 1;
	assert_int_equal(carry_out(world, command, NULL), -ETIMEDOUT);
	assert_int_equal(jobs_stats(world->daemon.jobs).running, 0);
}

static void waiting_for_the_client_lowers_no_coverage(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	run_for(world, 4, id);
	jobs_world_spawn(world, 50, 0, 0, NULL);
	jobs_world_tick(world, 3);
	assert_int_equal(job(world, id)->stop_ns, 0);
	assert_near(row(world, id, "cpu.page_faults").coverage, 1, 1e-9);
	double wallclock = job(world, id)->wallclock;

	restart(world, 0);
	tell(world, id, JOB_NO_UID, true);
	assert_near(job(world, id)->wallclock, wallclock, 1e-9);
	assert_near(row(world, id, "cpu.page_faults").coverage, 1, 1e-9);
}

static void a_running_jobs_own_count_is_not_extended(void **state)
{
	struct jobs_world *world = *state;
	char id[JOB_ID_SIZE] = "";

	run_for(world, 4, id);
	double counted = row(world, id, "cpu.page_faults").count;

	fake_host_advance(world->fake, 900 * MS_NS);
	assert_near(row(world, id, "cpu.page_faults").count, counted, 0);
	assert_true(row(world, id, "cpu.page_faults").coverage < 0.85);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_run_takes_turns_and_leaves_the_layout_alone),
		TEST(only_a_process_of_the_caller_can_be_registered),
		TEST(a_user_cannot_end_their_batch_job_or_register_without_limit),
		TEST(restarts_add_nothing_to_a_count),
		TEST(a_run_whose_client_was_killed_has_the_rate_of_its_count),
		TEST(an_end_that_nobody_saw_is_unknown_and_its_wallclock_marked),
		TEST(the_clients_wallclock_wins_however_late_it_comes),
		TEST(the_history_has_what_was_read_after_a_runs_stop),
		TEST(push_ends_at_the_report_of_a_run_that_ended_in_a_stall),
		TEST(a_scraped_counter_does_not_fall_to_a_shorter_report),
		TEST(the_checkpoint_is_written_only_for_new_totals),
		TEST(a_run_that_was_saved_too_early_says_that_its_counts_are_lost),
		TEST(a_run_whose_client_has_given_up_is_not_registered),
		TEST(waiting_for_the_client_lowers_no_coverage),
		TEST(a_running_jobs_own_count_is_not_extended),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
