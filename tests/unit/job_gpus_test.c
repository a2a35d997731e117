/* When a job holds a GPU, how that is stored, and how reports with GPUs merge. */
#include "base/parse.h"
#include "client/report/merge.h"
#include "job/gpu_follower.h"
#include "job/report_reader.h"
#include "tests/support/check.h"

#include <stdio.h>

#define A "0000:01:00.0"
#define B "0000:02:00.0"

struct scene {
	struct gpu_follower follower;
	struct job_record *job;
	struct topology topology;
};

static int setup(void **state)
{
	struct scene *scene = *state = xzalloc(sizeof(*scene));

	scene->job = job_record_new();
	scene->job->gpus.has_holds = true;
	strset_add(&scene->topology.gpus, A);
	strset_add(&scene->topology.gpus, B);
	return 0;
}

static int teardown(void **state)
{
	struct scene *scene = *state;

	gpu_follower_free(&scene->follower);
	job_record_free(scene->job);
	topology_free(&scene->topology);
	free(scene);
	return 0;
}

/*
 * A letter for each GPU: m for the job's process, o for another's, b for both, - for none, and ?
 * for one that never lists them, or ! if its list fails. The latest frame is that of the last whole
 * second.
 */
static void see(struct scene *scene, double seconds, const char *letters)
{
	struct gpu_sighting sightings[2];

	for (size_t i = 0; i < 2; i++)
		sightings[i] = (struct gpu_sighting){ .address = i ? B : A,
						      .own = strchr("mb", letters[i]),
						      .others = strchr("ob", letters[i]),
						      .status = letters[i] == '?'   ? -ENOTSUP
								: letters[i] == '!' ? -EIO
										    : 0,
						      .cause = "" };
	if (gpu_follower_must_settle(&scene->follower, &scene->job->gpus, sightings, 2))
		scene->follower.settled_ns = (int64_t)seconds * SECOND_NS;
	gpu_follower_update(&scene->follower, &scene->job->gpus, sightings, 2,
			    (int64_t)(seconds * 1e9));
}

/* Each period of the first 100 s, as "10:0-1?" for GPUs that are assumed from 10 s on. */
static void assert_periods(const struct scene *scene, const char *expected)
{
	struct hold_period period = { 0 };
	struct text text = { 0 };

	while (job_gpus_next_period(&scene->job->gpus, 100 * SECOND_NS, &period)) {
		struct idset numbers = { 0 };
		bool own = job_gpus_number(&scene->job->gpus, period, &scene->topology, &numbers);

		text_printf(&text, "%s%d:", text.length ? " " : "",
			    (int)(period.from_ns / SECOND_NS));
		idset_format(&numbers, "", &text);
		text_add(&text, own ? "" : "?");
		idset_free(&numbers);
	}
	assert_string_equal(text.data, expected);
	text_free(&text);
}

static void a_gpu_that_nobody_else_used_is_the_jobs_throughout(void **state)
{
	struct scene *scene = *state;

	see(scene, 1, "-o");
	assert_periods(scene, "0:");
	see(scene, 10, "mo");
	see(scene, 20, "-o");
	assert_periods(scene, "0:0");
	assert_false(scene->job->gpus.shared);
}

static void the_times_of_other_users_are_left_out(void **state)
{
	struct scene *scene = *state;

	see(scene, 10.2, "o-");
	see(scene, 10.6, "m-"); /* the latest frame is followed by the other's work */
	assert_periods(scene, "0:");
	see(scene, 11.1, "m-");
	see(scene, 20.5, "o-");
	see(scene, 30.5, "m-");
	assert_periods(scene, "0: 11:0 20: 30:0");
	assert_false(scene->job->gpus.shared);
	see(scene, 40.5, "mb");
	assert_periods(scene, "0: 11:0 20: 30:0 40:0-1");
	assert_true(scene->job->gpus.shared);
}

static void a_given_gpu_stays_and_is_shared_with_an_intruder(void **state)
{
	struct scene *scene = *state;

	job_gpus_hold(&scene->job->gpus, B, HOLD_GIVEN, 0);
	see(scene, 5, "?o");
	assert_periods(scene, "0:1");
	assert_true(scene->job->gpus.shared);
}

static void a_gpu_without_a_list_is_assumed_until_the_job_has_its_own(void **state)
{
	see(*state, 1, "?-");
	assert_periods(*state, "0:0?");
	see(*state, 2, "?m");
	assert_periods(*state, "0:1");
}

static bool owns_fault(const struct scene *scene, double seconds)
{
	return gpu_follower_owns_fault(&scene->follower, &scene->job->gpus, A,
				       (int64_t)(seconds * 1e9));
}

static void a_fault_is_the_jobs_while_it_is_on_the_gpu_and_just_after(void **state)
{
	see(*state, 10.2, "o-");
	assert_false(owns_fault(*state, 10.3));
	see(*state, 10.6, "m-"); /* its hold still waits for a frame */
	assert_true(owns_fault(*state, 10.7));
	see(*state, 11.1, "b-");
	see(*state, 20.9, "o-"); /* its hold ends at 20 */
	assert_true(owns_fault(*state, 21.2));
	assert_false(owns_fault(*state, 22));
	see(*state, 30, "m-");
	see(*state, 40, "--");
	assert_false(owns_fault(*state, 42));
}

static void a_gpu_that_the_job_has_left_is_lost_with_its_list(void **state)
{
	see(*state, 10, "mm");
	see(*state, 20, "-m");
	see(*state, 30, "!!");
	assert_periods(*state, "0:0-1 30:1");
}

static void endless_turns_end_in_sharing(void **state)
{
	struct scene *scene = *state;

	for (int i = 1; i < 4 * JOB_MAX_HOLDS; i++)
		see(scene, i, i % 2 ? "m-" : "o-");
	see(scene, 1e4, "mm");
	assert_true(scene->job->gpus.shared);
	assert_non_null(job_gpus_find(&scene->job->gpus, A, HOLDS_OF_NOW));
	assert_non_null(job_gpus_find(&scene->job->gpus, B, HOLDS_OF_NOW));
}

static void read_report(struct scene *scene, const char *members)
{
	char *json = xasprintf("{\"job\":\"1\",\"kind\":\"slurm\",\"attribution\":\"cpus\","
			       "\"start\":\"1970-01-01T00:00:01Z\",\"wallclock\":9%s}",
			       members);

	job_record_free(scene->job);
	scene->job = job_record_from_json(json);
	free(json);
}

static void the_first_releases_jobs_keep_their_gpus(void **state)
{
	struct scene *scene = *state;

	read_report(scene, ",\"gpus\":[\"" B "\"],\"gpus_shared\":false");
	assert_periods(scene, "0:1");
	job_gpus_start_holds(&scene->job->gpus, &scene->topology, 7 * SECOND_NS);
	assert_periods(scene, "0:1");
	read_report(scene, ",\"gpus\":[\"0000:09:00.0\"]");
	assert_periods(scene, "0:0-1?");
	read_report(scene, "");
	assert_periods(scene, "0:0-1?");
	/* It still runs as the daemon is updated. */
	job_gpus_start_holds(&scene->job->gpus, &scene->topology, 7 * SECOND_NS);
	assert_periods(scene, "0:0-1? 7:");
}

static void holds_and_faults_are_read_back(void **state)
{
	struct scene *scene = *state;
	struct text json = { 0 };

	see(scene, 10, "m-");
	see(scene, 20, "ob");
	gpu_faults_add(&scene->job->gpu_faults,
		       &(struct gpu_fault){ .time_ns = 21 * SECOND_NS, .xid = 79, .gpu = 1 });
	job_gpus_add_json(&scene->job->gpus, &scene->job->gpu_faults, &json);
	read_report(scene, json.data);
	text_free(&json);
	assert_periods(scene, "0:0 20:1");
	assert_int_equal(scene->job->gpu_faults.n, 1);
	assert_true(scene->job->gpu_faults.list->time_ns == 21 * SECOND_NS &&
		    scene->job->gpu_faults.list->xid == 79 &&
		    scene->job->gpu_faults.list->gpu == 1);
	read_report(scene, ",\"gpu_faults\":[1,[2],{\"xid\":-1},{\"scope\":\"gpu1e99\"}]");
	assert_int_equal(scene->job->gpu_faults.n, 0);
	read_report(scene, ",\"gpu_holds\":[{\"from\":\"never\"}]");
	assert_null(scene->job);
}

/* A rank with one fault, on GPUs that take 100 W each. */
static struct summary *rank_on(const char *addresses, bool shared)
{
	struct job_record *record = job_record_new();
	struct error err;

	snprintf(record->id, sizeof(record->id), "run-1");
	record->kind = JOB_RUN;
	record->host = xstrdup("n1");
	record->stop_ns = 10 * SECOND_NS;
	record->wallclock = 10;
	assert_ok(job_gpus_parse(&record->gpus, addresses, &err));
	record->gpus.shared = shared;
	record->gpus.has_holds = true;
	for (size_t i = 0; i < record->gpus.n; i++)
		job_gpus_hold(&record->gpus, record->gpus.addresses[i], HOLD_USED, 0);
	struct result watts = { .value = 100 * (double)record->gpus.n,
				.coverage = 1,
				.flags = shared ? 1U << FLAG_SHARED : 0 };

	if (!record->gpus.n)
		watts = result_missing(REASON_IDLE, NULL, 0);
	job_record_set(record, "power.gpu", "W", true, &watts);
	gpu_faults_add(&record->gpu_faults, &(struct gpu_fault){ .time_ns = 1, .xid = 48 });
	return summary_new(record);
}

static void assert_merged(struct summary *const *ranks, size_t n, double watts, double coverage)
{
	struct summary *whole = summary_merge(ranks, n);
	const struct result *result = &job_record_find(whole->record, "power.gpu")->result;

	assert_near(result->value, watts, 1e-9);
	assert_near(result->coverage, coverage, 1e-9);
	assert_int_equal(whole->record->gpu_faults.n, 1);
	summary_free(whole);
	while (n)
		summary_free(ranks[--n]);
}

static void merged_ranks_count_each_gpu_once(void **state)
{
	assert_merged(
		(struct summary *[]){ rank_on("", false), rank_on(A, false), rank_on(B, false) }, 3,
		200, 1);
	assert_merged((struct summary *[]){ rank_on(A, true), rank_on(A, true), rank_on(B, true),
					    rank_on(B, true) },
		      4, 200, 1);
	assert_merged(
		(struct summary *[]){ rank_on(A "," B, true), rank_on(B ",0000:03:00.0", true) }, 2,
		200, 0.5);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_gpu_that_nobody_else_used_is_the_jobs_throughout),
		TEST(the_times_of_other_users_are_left_out),
		TEST(a_given_gpu_stays_and_is_shared_with_an_intruder),
		TEST(a_gpu_without_a_list_is_assumed_until_the_job_has_its_own),
		TEST(a_fault_is_the_jobs_while_it_is_on_the_gpu_and_just_after),
		TEST(a_gpu_that_the_job_has_left_is_lost_with_its_list),
		TEST(endless_turns_end_in_sharing),
		TEST(the_first_releases_jobs_keep_their_gpus),
		TEST(holds_and_faults_are_read_back),
		TEST(merged_ranks_count_each_gpu_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
