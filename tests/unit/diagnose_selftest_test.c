/* selftest: its verdicts on invented counts, and that its work does what is expected of it. */
#include "client/diagnose/workload_runner.h"
#include "tests/support/check.h"
#include "tests/support/snapshot.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct expectation flops = {
	.metric = "cpu.flops", .low = 1000, .high = 1000, .tolerance = 0.02
};
static const struct expectation reads = {
	.metric = "memory.read", .low = 1000, .high = 2000, .tolerance = 0.2, .node_wide = true
};

/* 1000 steps on CPU 1 in one of the two seconds observed. */
static const struct work_done alone = { .cpu = 1, .steps = 1000, .seconds = 1, .cpu_seconds = 1 };

static void add_count(struct series_set *observation, const char *metric, const char *scope,
		      double count, double coverage)
{
	snapshot_put(observation, 2, metric, scope,
		     (struct result){ count / 2, .coverage = coverage });
}

static struct check judge_flops(double count, double coverage, double busy_seconds)
{
	struct series_set observation = { 0 };

	add_count(&observation, "cpu.flops", "cpu0", 5e9, 1);
	add_count(&observation, "cpu.flops", "cpu1", count, coverage);
	add_count(&observation, "cpu.busy", "cpu0", 2, 1);
	add_count(&observation, "cpu.busy", "cpu1", busy_seconds, 1);

	struct check check = check_count(&flops, &alone, &observation);

	series_set_free(&observation);
	return check;
}

static void a_wrong_count_fails(void **state)
{
	static const double wrong[] = { 0, 395, 0.5e6, 0.97e6, 1.03e6, 2e6, -1e6 };

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(judge_flops(wrong[i], 1, 1).verdict, VERDICT_FAILED);
	assert_int_equal(judge_flops(0.985e6, 1, 1).verdict, VERDICT_PASSED);
	assert_int_equal(judge_flops(1.015e6, 1, 1).verdict, VERDICT_PASSED);
	assert_int_equal(judge_flops(1.04e6, 0.33, 1).verdict, VERDICT_PASSED);
	assert_int_equal(judge_flops(1.06e6, 0.33, 1).verdict, VERDICT_FAILED);
}

static void other_programs_excuse_only_what_they_could_have_added(void **state)
{
	struct check disturbed = judge_flops(1.5e6, 1, 1.2);

	assert_int_equal(disturbed.verdict, VERDICT_NOT_CHECKED);
	assert_string_equal(disturbed.reason, "disturbed");
	assert_int_equal(judge_flops(2e6, 1, 1.02).verdict, VERDICT_FAILED);
	assert_int_equal(judge_flops(0.5e6, 1, 2).verdict, VERDICT_FAILED);
}

static void a_step_that_was_cut_may_or_may_not_have_been_counted(void **state)
{
	static const struct work_done cut = {
		.cpu = 1, .steps = 10, .seconds = 1, .cpu_seconds = 1, .cut = true
	};
	static const double counts[] = { 9500, 10000, 11000, 11500 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct series_set observation = { 0 };

		add_count(&observation, "cpu.flops", "cpu1", counts[i], 1);
		assert_int_equal(check_count(&flops, &cut, &observation).verdict,
				 i == 1 || i == 2 ? VERDICT_PASSED : VERDICT_FAILED);
		series_set_free(&observation);
	}
}

static void the_node_is_the_sum_of_its_parts_if_all_have_values(void **state)
{
	struct series_set observation = { 0 };

	add_count(&observation, "memory.read", "socket0", 1.5e6, 1);
	add_count(&observation, "memory.read", "socket1", 0.6e6, 1);
	add_count(&observation, "cpu.flops", "node", 1e6, 1);
	assert_near(check_count(&reads, &alone, &observation).measured, 2.1e6, 1e-9);
	assert_int_equal(check_count(&reads, &alone, &observation).verdict, VERDICT_PASSED);
	assert_string_equal(check_count(&flops, &alone, &observation).scope, "node");

	snapshot_put(&observation, 2, "memory.read", "socket2",
		     result_missing(REASON_DENIED, "ask root", 0));
	struct check check = check_count(&reads, &alone, &observation);

	assert_int_equal(check.verdict, VERDICT_NOT_CHECKED);
	assert_string_equal(check.detail, "ask root");
	series_set_free(&observation);
	assert_int_equal(check_count(&flops, &alone, &observation).verdict, VERDICT_NOT_CHECKED);
}

static void the_exit_status_never_passes_what_was_not_checked(void **state)
{
	struct check items[] = { { .verdict = VERDICT_NOT_CHECKED },
				 { .verdict = VERDICT_PASSED },
				 { .verdict = VERDICT_FAILED } };

	assert_int_equal(checks_exit_status(&(struct checks){ items, 1 }), 3);
	assert_int_equal(checks_exit_status(&(struct checks){ items, 2 }), 0);
	assert_int_equal(checks_exit_status(&(struct checks){ items, 3 }), 1);
}

/* A probe that counts each step of the work as so many FLOPs, differently on each try. */
struct scripted_probe {
	struct probe probe;
	const double *per_step;
	int tries;
};

static int start_script(struct probe *probe, struct error *err)
{
	return 0;
}

static int finish_script(struct probe *probe, struct series_set *out, struct error *err)
{
	struct scripted_probe *script = (struct scripted_probe *)probe;

	add_count(out, "cpu.flops", "cpu0", script->per_step[script->tries++], 1);
	out->points->time_ns = INT64_MAX;
	return 0;
}

static void do_nothing(const struct workload *workload, struct workload_state *scratch)
{
}

static enum verdict run_script(const double *per_step, int tries)
{
	static const struct probe_ops ops = { .start = start_script, .finish = finish_script };
	struct scripted_probe script = { { &ops }, per_step };
	struct series_set baseline = { 0 };
	struct checks checks = { 0 };
	struct error err;

	if (per_step)
		add_count(&baseline, "cpu.flops", "cpu0", 0, 1);
	assert_ok(workload_runner_run(
		&(struct workload_runner){ &script.probe, &baseline, .retry_until_ns = INT64_MAX },
		&(struct workload){ "one step", { flops }, .step = do_nothing }, &checks, &err));
	check_that(checks.n == 1 && script.tries == tries, "%d tries", script.tries);

	enum verdict verdict = checks.items->verdict;

	free(checks.items);
	series_set_free(&baseline);
	return verdict;
}

static void work_is_tried_three_times_and_only_if_it_can_be_measured(void **state)
{
	assert_int_equal(run_script((double[]){ 1000 }, 1), VERDICT_PASSED);
	assert_int_equal(run_script((double[]){ 900, 1000 }, 2), VERDICT_PASSED);
	assert_int_equal(run_script((double[]){ 500, 500, 500 }, 3), VERDICT_FAILED);
	assert_int_equal(run_script(NULL, 0), VERDICT_NOT_CHECKED);
}

static void assert_gpu(double active, double stall, double hertz, enum verdict shares,
		       enum verdict clock)
{
	struct series_set observation = { 0 };
	struct checks checks = { 0 };

	snapshot_put(&observation, 1, "gpu.busy", "gpu0", (struct result){ active });
	snapshot_put(&observation, 1, "gpu.frequency", "gpu0", (struct result){ hertz });
	snapshot_put(&observation, 1, "gpu.eu_active", "gpu0", (struct result){ active });
	snapshot_put(&observation, 1, "gpu.eu_stall", "gpu0", (struct result){ stall });
	assert_contains(checks_add_gpus(&observation, &checks), "i915-perf-recorder");
	check_that(checks.n == 2, "%zu checks", checks.n);
	assert_int_equal(checks.items[0].verdict, clock);
	assert_int_equal(checks.items[1].verdict, shares);
	free(checks.items);
	series_set_free(&observation);
}

static void assert_gpu_state(double celsius, double bytes, enum verdict verdict)
{
	struct series_set observation = { 0 };
	struct checks checks = { 0 };

	snapshot_put(&observation, 1, "gpu.temperature", "gpu0",
		     (struct result){ .value = celsius });
	snapshot_put(&observation, 1, "gpu.memory_used", "gpu0", (struct result){ .value = bytes });
	snapshot_put(&observation, 1, "gpu.memory_total", "gpu0", (struct result){ .value = 8e10 });
	checks_add_gpus(&observation, &checks);
	assert_int_equal(checks_count(&checks, verdict), 2);
	free(checks.items);
	series_set_free(&observation);
}

static void impossible_gpu_values_fail_and_an_idle_gpu_proves_nothing(void **state)
{
	assert_gpu_state(60, 7e10, VERDICT_PASSED);
	assert_gpu_state(0, 9e10, VERDICT_FAILED);
	assert_gpu(0.6, 0.4, 1.1e9, VERDICT_PASSED, VERDICT_PASSED);
	assert_gpu(0.6, 0.5, 4.8e9, VERDICT_FAILED, VERDICT_FAILED);
	assert_gpu(0.6, 0.1, 0, VERDICT_PASSED, VERDICT_FAILED);
	assert_gpu(0, 0, 0, VERDICT_NOT_CHECKED, VERDICT_NOT_CHECKED);
}

#ifdef __x86_64__
/* The CPU's own single-stepping counts the instructions of a child that runs the loop. */
static long count_steps(const struct loop *loop, uint64_t rounds)
{
	pid_t child = fork();
	long steps = 0;
	int status;

	if (child == 0) {
		loop->run(1);
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0)
			loop->run(rounds);
		__builtin_trap(); /* no library code, whose length could vary */
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status) &&
	       (steps == 0 || WSTOPSIG(status) == SIGTRAP) && steps < 100000) {
		ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
		steps++;
	}
	if (WIFSTOPPED(status) && kill(child, SIGKILL) == 0)
		waitpid(child, &status, 0);
	return steps;
}
#endif

static void each_loop_does_its_stated_instructions_and_flops(void **state)
{
	if (!loops->name)
		skip();
	for (const struct loop *loop = loops; loop->name; loop++) {
		if (loop->usable && !loop->usable())
			continue;
		assert_near(loop->run(1000), 1000 * (loop->flops / 2.0 + loop->cycles), 0);
#ifdef __x86_64__ /* on aarch64 a trap looks like a step, and the rig counts that loop */
		assert_int_equal(count_steps(loop, 12) - count_steps(loop, 2),
				 10 * loop->instructions);
#endif
	}
}

static void touching_pages_faults_as_often_as_the_kernel_says(void **state)
{
	struct workload_state scratch = { 0 };
	struct rusage before, after;
	struct workload *workloads;
	struct error err;
	size_t n = workload_list(&workloads), i = 0;

	while (i < n && strcmp(workloads[i].expected->metric, "cpu.page_faults") != 0)
		i++;
	check_that(i < n, "no workload expects page faults");
	assert_ok(workloads[i].prepare(&scratch, &err));
	workloads[i].step(&workloads[i], &scratch);
	getrusage(RUSAGE_THREAD, &before);
	for (int step = 0; step < 10; step++)
		workloads[i].step(&workloads[i], &scratch);
	getrusage(RUSAGE_THREAD, &after);
	assert_near(after.ru_minflt - before.ru_minflt, 10 * workloads[i].expected->low, 0.01);
	workload_state_clear(&scratch);
	free(workloads);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wrong_count_fails),
		cmocka_unit_test(other_programs_excuse_only_what_they_could_have_added),
		cmocka_unit_test(a_step_that_was_cut_may_or_may_not_have_been_counted),
		cmocka_unit_test(the_node_is_the_sum_of_its_parts_if_all_have_values),
		cmocka_unit_test(the_exit_status_never_passes_what_was_not_checked),
		cmocka_unit_test(work_is_tried_three_times_and_only_if_it_can_be_measured),
		cmocka_unit_test(impossible_gpu_values_fail_and_an_idle_gpu_proves_nothing),
		cmocka_unit_test(each_loop_does_its_stated_instructions_and_flops),
		cmocka_unit_test(touching_pages_faults_as_often_as_the_kernel_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
