/* Turns on the counters: what is enabled at once, what that costs, and how right the values are. */
#include "tests/unit/cpu_machine.h"

#include "daemon/sampling/sampler.h"
#include "source/task/task_events.h"
#include "tests/support/soak.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define N_CPUS 8
#define MAX_INTERRUPTS 15 /* a second, on one CPU */
#define RUN_PID 50

static const struct cpu_model {
	const char *table;
	int family, model, threads, counters;
	double flops_coverage[2]; /* with the watchdog off and on */
} models[] = {
	{ "icelake-sp", 6, 0x6a, 1, 8, { 1, 1 } },
	{ "skylake", 6, 0x5e, 2, 4, { 0.75, 1.0 / 3 } }, /* two turns have a third each */
	{ "skylake-sp", 6, 0x55, 2, 4, { 1.0 / 3, 1.0 / 3 } },
	{ "skylake", 6, 0x5e, 1, 8, { 1, 1 } },
	{ "sapphirerapids", 6, 0x8f, 2, 8, { 1, 1 } },
	{ "zen3", 0x19, 0x01, 1, 6, { 1, 0.75 } },
	{ "zen4", 0x19, 0x11, 1, 6, { 0.75, 0.75 } },
	{ "neoverse-v1", 0x41, 0xd40, 1, 6, { 1, 0.75 } },
};

static const struct cpu_model *const ice_lake = &models[0], *const skylake = &models[1];

static const char *const metrics[] = {
	"cpu.instructions",
	"cpu.cycles",
	"cpu.ipc",
	"cpu.flops",
	"cpu.vector_share",
	"cpu.branch_miss_ratio",
	"cpu.llc_miss_ratio",
	"topdown.retiring",
	"topdown.frontend",
	"topdown.backend",
	"topdown.bad_speculation",
};

/* A daemon's sampler on a fake machine. */
static struct bench {
	struct machine *machine;
	struct fake_host *fake;
	struct scanner *scanner;
	struct source_set *set;
	struct sampler *sampler;
	struct task_events *task_events;
	int64_t started_ns;
	bool may_overcommit;

	/* The load, whose rates double and halve every phase_ns, if that is set. */
	int64_t phase_ns, flip_ns;
	double load, load_seconds;
	double (*steady_rate)(void *context, const struct perf_event_attr *attr, int cpu);
	struct known_rate {
		uint64_t config;
		double rate;
	} known[64];
	size_t n_known;
} bench;

static double loaded_rate(void *context, const struct perf_event_attr *attr, int cpu)
{
	struct known_rate *known = bench.known;

	if (attr->type != MACHINE_CORE_TYPE)
		return 1000;
	/* The machine's own search takes too long for an hour. */
	while (known < bench.known + bench.n_known && known->config != attr->config)
		known++;
	if (known == bench.known + bench.n_known)
		bench.known[bench.n_known++] =
			(struct known_rate){ attr->config, bench.steady_rate(context, attr, cpu) };
	return bench.load * known->rate;
}

static struct settings *build(const struct cpu_model *model, bool watchdog)
{
	void *state;

	machine_setup(&state);
	bench = (struct bench){ .machine = state, .load = 1, .flip_ns = INT64_MAX };
	bench.fake = bench.machine->node->fake;
	if (model->family == 0x41) {
		machine_identify(bench.machine, model->table, NULL, model->family, model->model);
		machine_add_cpus(bench.machine, N_CPUS, 1, model->threads);
		machine_add_pmu(bench.machine, "armv8_pmuv3_0", "0-7");
	} else {
		machine_x86(bench.machine, model->table, model->family, model->model, N_CPUS,
			    model->threads);
	}
	bench.machine->counters = model->counters;
	machine_set_watchdog(bench.machine, watchdog);
	bench.steady_rate = bench.fake->rate;
	bench.fake->rate = loaded_rate;
	return &bench.machine->node->settings;
}

static void start(void)
{
	const struct settings *settings = &bench.machine->node->settings;

	bench.scanner = scanner_new(&bench.fake->host);
	bench.set = scanner_scan(bench.scanner, settings);
	bench.sampler = sampler_new(&bench.fake->host, bench.set, settings->interval_ns,
				    &(struct sampler_hooks){ 0 });
	bench.started_ns = host_now(&bench.fake->host, CLOCK_MONOTONIC);
	bench.task_events = task_events_new(&bench.fake->host, sampler_turns(bench.sampler));
}

static void rescan(void)
{
	struct source_set *set = scanner_scan(bench.scanner, &bench.machine->node->settings);

	sampler_replace(bench.sampler, set, SECOND_NS);
	source_set_free(bench.set);
	bench.set = set;
}

static void stop(void)
{
	void *state = bench.machine;

	task_events_free(bench.task_events);
	sampler_free(bench.sampler);
	source_set_free(bench.set);
	scanner_free(bench.scanner);
	machine_teardown(&state);
}

static int64_t now(void)
{
	return host_now(&bench.fake->host, CLOCK_MONOTONIC);
}

/* Whether all that is enabled on a CPU has counters, with so many more events of another tool. */
static bool fits(int cpu, size_t n_more)
{
	struct perf_event_attr attrs[64];
	size_t n = fake_host_enabled_events(bench.fake, cpu, MACHINE_CORE_TYPE, attrs, 60);

	while (n_more--)
		attrs[n++] = (struct perf_event_attr){ .type = MACHINE_CORE_TYPE, .config = 0xc4 };
	return !n || bench.fake->running(bench.machine, attrs, n, cpu) > 0;
}

/* Goes on to the next thing that happens, but not past end_ns. Returns how long that was. */
static int64_t step(int64_t end_ns)
{
	int64_t due_ns = sampler_tick(bench.sampler);
	int64_t ns = MIN(MIN(due_ns, end_ns), bench.flip_ns) - now();

	for (int cpu = 0; cpu < 2 && !bench.may_overcommit; cpu++)
		check_that(fits(cpu, 0), "%s: more is enabled on CPU %d than fits",
			   bench.machine->table, cpu);
	fake_host_advance(bench.fake, ns);
	bench.load_seconds += bench.load * (double)ns / 1e9;
	if (now() == bench.flip_ns) {
		fake_host_count(bench.fake);
		bench.load = 3 - bench.load;
		bench.flip_ns += bench.phase_ns;
	}
	return ns;
}

static void pass(int64_t ns)
{
	for (int64_t end_ns = now() + ns; now() < end_ns;)
		step(end_ns);
	sampler_tick(bench.sampler);
}

/* Two frames, of the node or of a job. */
struct window {
	struct frame *from, *to;
};

static struct frame *latest(struct ring *ring)
{
	return ring_latest(ring, GRAIN_TICK, UINT64_MAX);
}

static struct window watch_ring(struct ring *ring, int64_t ns)
{
	struct window window = { .from = latest(ring) };

	pass(ns);
	window.to = latest(ring);
	return window;
}

static struct window watch(int64_t ns)
{
	return watch_ring(sampler_ring(bench.sampler), ns);
}

static void window_free(struct window *window)
{
	frame_unref(window->from);
	frame_unref(window->to);
}

static struct result result_in(const struct window *window, const char *metric, const char *scope)
{
	return fake_frames_result(window->from, window->to, metric, NULL, scope);
}

static bool is_measured(const struct window *window, const char *metric)
{
	return catalog_find_measured(&window->to->layout->catalog, metric);
}

static void assert_all_there(const struct window *window, const char *scope)
{
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		check_that(!is_measured(window, metrics[i]) ||
				   !result_in(window, metrics[i], scope).reason,
			   "%s: %s of %s is missing", bench.machine->table, metrics[i], scope);
}

/* Lets some seconds pass, each of which must have every metric. Returns the most for any CPU. */
static double interrupts_a_second(int seconds)
{
	size_t before[N_CPUS], most = 0;

	for (int cpu = 0; cpu < N_CPUS; cpu++)
		before[cpu] = fake_host_interrupts(bench.fake, cpu);
	for (int i = 0; i < seconds; i++) {
		struct window window = watch(SECOND_NS);

		assert_all_there(&window, "core0");
		window_free(&window);
	}
	for (int cpu = 0; cpu < N_CPUS; cpu++)
		most = MAX(most, fake_host_interrupts(bench.fake, cpu) - before[cpu]);
	return (double)most / seconds;
}

static void defaults_fit_are_fresh_and_keep_sums_on_their_counters(void **state)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(models); i++) {
		const struct cpu_model *model = &models[i / 2];

		build(model, i % 2);
		start();

		struct window window = watch(10 * SECOND_NS);
		double interrupts = interrupts_a_second(30);

		printf("# %s, %d counters, watchdog %zu: %.1f interrupts a second\n", model->table,
		       model->counters, i % 2, interrupts);
		assert_true(interrupts <= MAX_INTERRUPTS);
		assert_true(result_in(&window, "cpu.ipc", "node").coverage == 1);
		assert_near(result_in(&window, "cpu.flops", "node").coverage,
			    model->flops_coverage[i % 2], 1e-6);
		window_free(&window);
		stop();
	}
}

static void detail_and_many_events_take_more_turns_and_still_fit(void **state)
{
	static const char *const events[] = { "rc4",  "rc5",  "r4f2e", "r412e",
					      "r1c7", "r2c7", "r4c7",  "r8c7" };
	char names[16][8];

	for (const struct cpu_model *model = ice_lake; model <= skylake; model++) {
		for (int detail = 0; detail <= 1; detail++) {
			build(model, false)->flops_detail = detail;
			for (size_t i = 0; i < ARRAY_SIZE(names) && !detail; i++) {
				snprintf(names[i], sizeof(names[i]), "e%zu", i);
				fake_node_add_event(bench.machine->node, names[i],
						    events[(i + i / 8) % ARRAY_SIZE(events)]);
			}
			start();

			struct window window = watch(SECOND_NS);
			double interrupts = interrupts_a_second(30);

			printf("# %s, %s: %.1f interrupts a second\n", model->table,
			       detail ? "flops_detail" : "16 events", interrupts);
			assert_true(interrupts <= (detail ? MAX_INTERRUPTS : 25));
			assert_true(result_in(&window, "cpu.ipc", "node").coverage == 1);
			assert_near(result_in(&window, detail ? "cpu.flops_sp" : "event.e1", "cpu0")
					    .value,
				    detail ? (model == skylake ? 615e6 : 791e6) : 1.2e7, 1e-5);
			window_free(&window);
			stop();
		}
	}
}

static bool share_a_group(const char *a, const char *b)
{
	ARRAY_FOR_EACH(shape, bench.set->layout->shapes, bench.set->layout->n_shapes)
		if (shape_find_counter(*shape, a) >= 0)
			return shape_find_counter(*shape, b) >= 0;
	return false;
}

/* Beside FLOPs there is room for three events. A group of four makes FLOPs take turns. */
static void a_users_group_is_never_split_unless_it_is_weak(void **state)
{
	static const char *const names[] = { "a", "b", "c", "d" };
	static const char *const members[][4] = {
		{ "g{rc4}", "g{rc5}", "g{r4f2e}", "g{r412e}" },
		{ "g{rc4}:W", "g{rc5}:W", "g{r4f2e}:W", "g{r412e}:W" },
	};

	for (int weak = 0; weak <= 1; weak++) {
		build(ice_lake, false);
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			fake_node_add_event(bench.machine->node, names[i], members[weak][i]);
		start();

		struct window window = watch(SECOND_NS);

		assert_int_equal(share_a_group("event.a", "event.d"), !weak);
		assert_near(result_in(&window, "event.d", "cpu0").value, 1e7, 1e-5);
		assert_near(result_in(&window, "cpu.flops", "cpu0").coverage, weak ? 1 : 0.75,
			    1e-6);
		window_free(&window);
		stop();
	}
}

/* The quotients of all events stay the same, whatever the pace. */
static void ratios_are_right_in_each_interval_while_the_pace_changes(void **state)
{
	static const char *const ratios[] = {
		"cpu.branch_miss_ratio", "cpu.llc_miss_ratio", "topdown.retiring",
		"topdown.frontend",	 "topdown.backend",    "topdown.bad_speculation",
		"topdown.memory_bound",	 "topdown.core_bound",
	};

	for (size_t i = 0; i < 4 * ARRAY_SIZE(models); i++) {
		build(&models[i / 4], i % 2)->topdown_detail = i / 2 % 2;
		start();

		struct window steady = watch(SECOND_NS);

		bench.phase_ns = 370 * MS_NS;
		bench.flip_ns = now() + 100 * MS_NS;
		for (int second = 0; second < 20; second++) {
			struct window window = watch(SECOND_NS);

			for (size_t r = 0; r < ARRAY_SIZE(ratios); r++) {
				if (!is_measured(&window, ratios[r]))
					continue;

				struct result got = result_in(&window, ratios[r], "core2");
				struct result due = result_in(&steady, ratios[r], "core2");

				check_that(!due.reason ? fabs(got.value - due.value) < 1e-4
						       : got.reason == due.reason,
					   "%s, case %zu: %s is %g, not %g", bench.machine->table,
					   i % 4, ratios[r], got.value, due.value);
			}
			window_free(&window);
		}
		window_free(&steady);
		stop();
	}
}

static int opens_until_failure;
static int (*machines_refusal)(void *context, const struct perf_event_attr *attr, int cpu,
			       const struct perf_event_attr *members, size_t n_members);

static int fail_one_open(void *context, const struct perf_event_attr *attr, int cpu,
			 const struct perf_event_attr *members, size_t n_members)
{
	if (attr->type == MACHINE_CORE_TYPE && opens_until_failure-- == 0)
		return -ENOMEM;
	return machines_refusal(context, attr, cpu, members, n_members);
}

static void a_probe_that_fails_once_leaves_no_event_out(void **state)
{
	for (int n = 0; n < 60; n += 3) {
		build(ice_lake, false);
		machines_refusal = bench.fake->refuse;
		bench.fake->refuse = fail_one_open;
		opens_until_failure = n;
		start();
		for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
			check_that(catalog_find_measured(&bench.set->layout->catalog, metrics[i]),
				   "%s is left out after open %d", metrics[i], n);
		stop();
	}
}

/* Returns the largest error of a value that was not counted all the time. */
static double error_under_load(const struct window *steady, int64_t ns)
{
	double before = bench.load_seconds, worst = 0;
	struct window window = watch(ns);
	double mean_load = (bench.load_seconds - before) / ((double)ns / 1e9);

	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		if (!is_measured(&window, metrics[i]))
			continue;

		struct result result = result_in(&window, metrics[i], "node");
		bool adds_up = catalog_find(&window.to->layout->catalog, metrics[i])->additive;
		double truth =
			result_in(steady, metrics[i], "node").value * (adds_up ? mean_load : 1);

		if (result.coverage == 1)
			assert_near(result.value, truth, 1e-6);
		worst = fmax(worst, fabs(result.value / truth - 1));
	}
	window_free(&window);
	return worst;
}

/* Another SOAK_SEED moves the load against the rounds, and changes the order of the turns. */
static void values_are_right_under_a_load_that_doubles_and_halves(void **state)
{
	static const int64_t phases_ns[] = { 100 * MS_NS, 250 * MS_NS, SECOND_NS };
	uint64_t seed = (uint64_t)soak_setting("SOAK_SEED", 1);

	for (size_t i = 0; i < ARRAY_SIZE(models) * ARRAY_SIZE(phases_ns); i++) {
		const struct cpu_model *model = &models[i / ARRAY_SIZE(phases_ns)];

		build(model, random_next(&seed) % 2);
		fake_host_advance(bench.fake, (int64_t)(random_next(&seed) % SECOND_NS));
		start();

		struct window steady = watch(SECOND_NS);

		bench.may_overcommit = true; /* checked elsewhere, and slow */
		bench.phase_ns = phases_ns[i % ARRAY_SIZE(phases_ns)];
		bench.flip_ns =
			now() + 1 + (int64_t)(random_next(&seed) % (uint64_t)bench.phase_ns);

		double minute = error_under_load(&steady, MINUTE_NS);
		double hour = error_under_load(&steady, HOUR_NS);

		printf("# %s, %d counters, every %s: off by %.1f %% in a minute, %.2f %% in an "
		       "hour\n",
		       model->table, model->counters, duration_format(bench.phase_ns).text,
		       100 * minute, 100 * hour);
		assert_true(minute <= 0.1 && hour <= 0.02);
		window_free(&steady);
		stop();
	}
}

/* A program with a period of a round or two, on one CPU, where no other CPU evens an error out. */
static void turns_do_not_fall_in_step_with_a_load(void **state)
{
	for (int64_t phase_ns = SECOND_NS / 2; phase_ns <= SECOND_NS; phase_ns *= 2) {
		build(skylake, false);
		fake_node_add_event(bench.machine->node, "branches", "rc4");
		start();
		bench.phase_ns = phase_ns;
		bench.flip_ns = now() + phase_ns / 3;

		struct window window = watch(HOUR_NS);

		assert_near(result_in(&window, "event.branches", "cpu0").value, 1.5 * 4e8, 0.02);
		assert_near(result_in(&window, "cpu.flops", "cpu0").value, 1.5 * 1030e6, 0.02);
		window_free(&window);
		stop();
	}
}

static void each_interval_has_every_metric_whatever_its_length(void **state)
{
	static const int64_t intervals_ns[] = { 10 * MS_NS,  20 * MS_NS,   50 * MS_NS,
						300 * MS_NS, 1500 * MS_NS, 10 * SECOND_NS };

	for (size_t i = 0; i < ARRAY_SIZE(intervals_ns); i++) {
		build(skylake, false)->interval_ns = intervals_ns[i];
		bench.may_overcommit = intervals_ns[i] < 50 * MS_NS;
		start();
		for (int n = 0; n < 20; n++) {
			struct window window = watch(intervals_ns[i]);

			assert_all_there(&window, "core0");
			window_free(&window);
		}
		stop();
	}
}

static void a_late_sampler_makes_up_for_the_turns_that_it_missed(void **state)
{
	build(skylake, false);
	start();
	for (int i = 0; i < 20; i++) {
		struct window window = { .from = latest(sampler_ring(bench.sampler)) };

		fake_host_advance(bench.fake, 700 * MS_NS);
		pass(300 * MS_NS);
		window.to = latest(sampler_ring(bench.sampler));
		assert_all_there(&window, "core0");
		window_free(&window);
	}
	stop();
}

static void a_rescan_between_turns_loses_no_count(void **state)
{
	build(skylake, false);
	start();

	struct window window = { .from = latest(sampler_ring(bench.sampler)) };

	for (int i = 0; i < 10; i++) {
		pass(400 * MS_NS);
		rescan();
		pass(600 * MS_NS);
	}
	pass(SECOND_NS);
	window.to = latest(sampler_ring(bench.sampler));
	assert_near(result_in(&window, "cpu.flops", "node").count, 11 * N_CPUS * 1030e6, 1e-6);
	window_free(&window);
	stop();
}

/* The watchdog starves no group here, and would leave the kernel rotating them for good. */
static void groups_are_packed_anew_when_the_watchdog_is_switched(void **state)
{
	build(skylake, false);
	start();
	for (int on = 1; on >= 0; on--) {
		assert_false(scanner_changed(bench.scanner));
		machine_set_watchdog(bench.machine, on);
		assert_true(scanner_changed(bench.scanner));
		rescan();
		pass(SECOND_NS);

		struct window window = watch(5 * SECOND_NS);

		assert_near(result_in(&window, "cpu.flops", "node").coverage,
			    skylake->flops_coverage[on], 1e-6);
		window_free(&window);
	}
	stop();
}

/* A probe that starves has the kernel rotate the resident events off their counters meanwhile. */
static void what_the_watchdog_rules_out_is_not_tried_again_while_it_is_on(void **state)
{
	build(skylake, true);
	start();
	pass(2 * MINUTE_NS);

	int64_t before_ns = now();

	rescan();
	assert_int_equal(now(), before_ns);
	stop();
}

static void a_cpu_that_was_offline_for_a_moment_gets_all_its_groups_anew(void **state)
{
	build(&models[5], true); /* whose turns are single events, which show no sign of it */
	start();
	pass(SECOND_NS / 2);

	size_t n_events = fake_host_open_events(bench.fake, MACHINE_CORE_TYPE) / N_CPUS;

	fake_host_set_online(bench.fake, 1, false);
	fake_host_set_online(bench.fake, 1, true);
	pass(SECOND_NS / 2);
	assert_true(sampler_take_trouble(bench.sampler) & SAMPLER_BROKEN);
	bench.machine->n_hardware_opens = 0;
	rescan();
	assert_true(bench.machine->n_hardware_opens >= n_events);
	interrupts_a_second(3);
	stop();
}

/* The kernel gives a process's events only what system-wide events leave. */
static void another_tool_finds_a_free_counter_in_each_second(void **state)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(models); i++) {
		build(&models[i / 2], i % 2);
		start();
		for (int second = 0; second < 5; second++) {
			int64_t free_ns = 0;

			for (int64_t end_ns = now() + SECOND_NS; now() < end_ns;) {
				int64_t ns = step(end_ns);

				free_ns += fits(1, 1) ? ns : 0;
			}
			assert_true(free_ns >= 50 * MS_NS);
		}
		stop();
	}
}

static void what_a_fast_sampler_reads_stays_enabled(void **state)
{
	struct subscription *subscription;
	struct error err;

	build(ice_lake, false);
	start();
	assert_ok(sampler_join(bench.sampler, "cpu.llc_miss_ratio", "cpu2-3", 10 * MS_NS,
			       &subscription, &err));
	for (int second = 0; second < 3; second++) {
		struct window slow = { .from = latest(sampler_ring(bench.sampler)) };

		for (int i = 0; i < 100; i++) {
			struct window fast =
				watch_ring(subscription_ring(subscription), 10 * MS_NS);

			assert_near(result_in(&fast, "cpu.llc_miss_ratio", "cpu2").coverage, 1,
				    1e-6);
			window_free(&fast);
		}
		slow.to = latest(sampler_ring(bench.sampler));
		assert_all_there(&slow, "cpu2");
		window_free(&slow);
	}
	sampler_leave(bench.sampler, subscription);
	pass(SECOND_NS);

	struct window after = watch(SECOND_NS);

	assert_near(result_in(&after, "cpu.llc_miss_ratio", "cpu2").coverage, 0.25, 1e-6);
	window_free(&after);
	stop();
}

static void set_process(int pid, int parent, int cpu)
{
	char text[128];

	snprintf(text, sizeof(text), "Name:\tx\nUid:\t0\t0\t0\t0\nCpus_allowed_list:\t%d\n", cpu);
	fake_host_set(bench.fake, text, "/proc/%d/status", pid);
	snprintf(text, sizeof(text), "%d (x) S %d", pid, parent);
	fake_host_set(bench.fake, text, "/proc/%d/stat", pid);
}

/* On CPU 0. */
static struct task_counters *open_run(int pid, int parent)
{
	struct perf_subject subject = { 0 };
	struct task_counters *task;
	struct error err;

	set_process(pid, parent, 0);
	assert_true(process_identify(&bench.fake->host, pid, &subject.process));
	assert_ok(task_events_open(bench.task_events, &(struct settings){ 0 }, &subject, NULL,
				   &task, &err));
	return task;
}

/* A run on CPU 0, or a cgroup on CPUs 0 and 1. */
static struct task_counters *open_job(bool run)
{
	struct perf_subject subject = { .cgroup = "/sys/fs/cgroup/job" };
	struct task_counters *task;
	struct idset cpus = { 0 };
	struct error err;

	if (run)
		return open_run(RUN_PID, 1);
	assert_ok(idset_parse(&cpus, "0-1", &err));
	assert_ok(task_events_open(bench.task_events, &(struct settings){ 0 }, &subject, &cpus,
				   &task, &err));
	idset_free(&cpus);
	return task;
}

static struct window watch_job(struct task_counters *task, int64_t ns)
{
	struct window window = { .from = task_counters_read(task, false) };

	pass(ns);
	window.to = task_counters_read(task, false);
	return window;
}

static void a_jobs_events_come_first_and_the_node_steps_aside_on_its_cpus(void **state)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(models); i++) {
		const struct cpu_model *model = &models[i / 2];
		bool run = i % 2;

		build(model, false);
		start();

		struct task_counters *task = open_job(run);

		pass(2 * SECOND_NS - (now() - bench.started_ns));

		struct window node = watch(10 * SECOND_NS), job = watch_job(task, 10 * SECOND_NS);
		double interrupts = interrupts_a_second(20);

		printf("# %s, %d counters, with a %s: %.1f interrupts a second\n", model->table,
		       model->counters, run ? "run" : "cgroup", interrupts);
		assert_true(interrupts <= 45);
		assert_near(result_in(&job, "cpu.ipc", "node").coverage, 7.0 / 8, 1e-6);
		assert_near(result_in(&job, "cpu.instructions", "node").value,
			    (run ? 1 : 2) * 3.1e9, 1e-6);
		assert_near(result_in(&node, "cpu.ipc", "cpu0").coverage, 1.0 / 8, 1e-6);
		assert_near(result_in(&node, "cpu.instructions", "cpu0").value, 3.1e9, 1e-6);
		assert_true(result_in(&node, "cpu.ipc", "cpu2").coverage == 1);
		window_free(&node);
		window_free(&job);
		for (int second = 0; second < 5; second++) {
			job = watch_job(task, SECOND_NS);
			assert_all_there(&job, "node");
			window_free(&job);
		}

		task_counters_close(task);
		pass(SECOND_NS);
		node = watch(SECOND_NS);
		assert_true(result_in(&node, "cpu.ipc", "cpu0").coverage == 1);
		window_free(&node);
		stop();
	}
}

static void a_run_and_a_cgroup_on_one_cpu_share_the_time(void **state)
{
	build(ice_lake, false);
	start();

	struct task_counters *tasks[] = { open_job(false), open_job(true) };

	pass(2 * SECOND_NS);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		struct window job = watch_job(tasks[i], 10 * SECOND_NS);

		assert_near(result_in(&job, "cpu.flops", "node").coverage, 7.0 / 16, 1e-6);
		assert_all_there(&job, "node");
		window_free(&job);
	}
	task_counters_close(tasks[0]);
	task_counters_close(tasks[1]);
	stop();
}

static void a_run_inside_a_run_shares_the_time(void **state)
{
	build(skylake, false);
	start();

	struct task_counters *tasks[2] = { open_job(true) };

	pass(2 * SECOND_NS);
	set_process(RUN_PID + 1, RUN_PID, 0); /* the inner one's client */
	tasks[1] = open_run(RUN_PID + 2, RUN_PID + 1);
	pass(2 * SECOND_NS);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		struct window job = watch_job(tasks[i], 10 * SECOND_NS);

		assert_near(result_in(&job, "cpu.ipc", "node").coverage, 7.0 / 16, 1e-6);
		assert_all_there(&job, "node");
		window_free(&job);
	}
	task_counters_close(tasks[0]);
	task_counters_close(tasks[1]);
	stop();
}

static void the_node_steps_aside_where_a_run_has_moved(void **state)
{
	build(ice_lake, false);
	start();

	struct task_counters *task = open_job(true);

	set_process(RUN_PID, 1, 3);
	pass(SECOND_NS);
	frame_unref(task_counters_read(task, false));
	pass(SECOND_NS);

	struct window node = watch(4 * SECOND_NS);

	assert_near(result_in(&node, "cpu.ipc", "cpu3").coverage, 1.0 / 8, 1e-6);
	window_free(&node);
	task_counters_close(task);
	stop();
}

static void a_program_inside_a_job_finds_a_free_counter(void **state)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(models); i++) {
		int64_t free_ns = 0;

		build(&models[i / 2], false);
		start();

		struct task_counters *task = open_job(i % 2);

		pass(2 * SECOND_NS);
		for (int64_t end_ns = now() + 5 * SECOND_NS; now() < end_ns;) {
			int64_t ns = step(end_ns);

			free_ns += fits(0, 1) ? ns : 0;
		}
		check_that(free_ns >= 150 * MS_NS, "%s: %" PRId64 " ns", bench.machine->table,
			   free_ns);
		task_counters_close(task);
		stop();
	}
}

static void a_brief_run_is_exact_and_has_every_metric_whenever_it_starts(void **state)
{
	build(skylake, false);
	start();
	for (int i = 0; i < 40; i++) {
		struct task_counters *task = open_job(true);
		struct window job = watch_job(task, 130 * MS_NS);

		assert_all_there(&job, "node");
		assert_near(result_in(&job, "cpu.ipc", "node").coverage, 1, 1e-6);
		window_free(&job);
		task_counters_close(task);
		pass(3 * SECOND_NS);
	}
	stop();
}

static void a_stream_of_brief_runs_does_not_starve_the_node(void **state)
{
	build(ice_lake, false);
	start();
	for (int i = 0; i < 10; i++) {
		struct window node = { .from = latest(sampler_ring(bench.sampler)) };

		for (int n = 0; n < 20; n++) {
			struct task_counters *task = open_job(true);

			pass(100 * MS_NS);
			task_counters_close(task);
		}
		node.to = latest(sampler_ring(bench.sampler));
		assert_all_there(&node, "cpu0");
		window_free(&node);
	}
	stop();
}

static void a_run_without_a_daemon_keeps_its_sums_on_their_counters(void **state)
{
	build(ice_lake, false);

	struct turns *turns = turns_new(&bench.fake->host, NULL, NULL);

	bench.task_events = task_events_new_standalone(&bench.fake->host, turns);

	struct task_counters *task = open_job(true);
	struct window job = { .from = task_counters_read(task, false) };
	size_t before = fake_host_interrupts(bench.fake, 0);

	for (int64_t end_ns = now() + 10 * SECOND_NS; now() < end_ns;) {
		int64_t due_ns = turns_step(turns);

		assert_true(fits(0, 0));
		fake_host_advance(bench.fake, due_ns - now());
	}
	job.to = task_counters_read(task, true);
	assert_true(fake_host_interrupts(bench.fake, 0) - before <= 10 * MAX_INTERRUPTS);
	assert_all_there(&job, "node");
	assert_near(result_in(&job, "cpu.flops", "node").coverage, 1, 1e-6);
	window_free(&job);
	task_counters_close(task);
	turns_free(turns);
	stop();
}

static double only_on_p_cores(void *context, const struct perf_event_attr *members, size_t n,
			      int cpu)
{
	return members->type == PERF_TYPE_SOFTWARE || members->type == MACHINE_CORE_TYPE;
}

/* Its probes run on the calling thread, which is on one type of core at a time. */
static void a_run_without_a_daemon_packs_the_other_core_type_too_and_without_waiting(void **state)
{
	machine_setup(state);
	bench = (struct bench){ .machine = *state };
	bench.fake = bench.machine->node->fake;
	machine_identify(bench.machine, "alderlake", "GenuineIntel", 6, 0x97);
	machine_add_cpus(bench.machine, 2, 1, 1);
	machine_add_pmu(bench.machine, "cpu_core", "0");
	machine_add_pmu(bench.machine, "cpu_atom", "1");
	bench.fake->running = only_on_p_cores;

	struct turns *turns = turns_new(&bench.fake->host, NULL, NULL);
	int64_t start_ns = now();

	bench.task_events = task_events_new_standalone(&bench.fake->host, turns);

	struct task_counters *task = open_job(true);
	struct window job = { .from = task_counters_read(task, false) };

	assert_int_equal(now(), start_ns);
	while (now() < start_ns + SECOND_NS)
		fake_host_advance(bench.fake, turns_step(turns) - now());
	job.to = task_counters_read(task, true);
	assert_near(result_in(&job, "cpu.ipc", "node").coverage, 1, 1e-6);
	window_free(&job);
	task_counters_close(task);
	turns_free(turns);
	stop();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_fit_are_fresh_and_keep_sums_on_their_counters),
		cmocka_unit_test(detail_and_many_events_take_more_turns_and_still_fit),
		cmocka_unit_test(a_users_group_is_never_split_unless_it_is_weak),
		cmocka_unit_test(ratios_are_right_in_each_interval_while_the_pace_changes),
		cmocka_unit_test(a_probe_that_fails_once_leaves_no_event_out),
		cmocka_unit_test(values_are_right_under_a_load_that_doubles_and_halves),
		cmocka_unit_test(turns_do_not_fall_in_step_with_a_load),
		cmocka_unit_test(each_interval_has_every_metric_whatever_its_length),
		cmocka_unit_test(a_late_sampler_makes_up_for_the_turns_that_it_missed),
		cmocka_unit_test(a_rescan_between_turns_loses_no_count),
		cmocka_unit_test(groups_are_packed_anew_when_the_watchdog_is_switched),
		cmocka_unit_test(what_the_watchdog_rules_out_is_not_tried_again_while_it_is_on),
		cmocka_unit_test(a_cpu_that_was_offline_for_a_moment_gets_all_its_groups_anew),
		cmocka_unit_test(another_tool_finds_a_free_counter_in_each_second),
		cmocka_unit_test(what_a_fast_sampler_reads_stays_enabled),
		cmocka_unit_test(a_jobs_events_come_first_and_the_node_steps_aside_on_its_cpus),
		cmocka_unit_test(a_run_and_a_cgroup_on_one_cpu_share_the_time),
		cmocka_unit_test(a_run_inside_a_run_shares_the_time),
		cmocka_unit_test(the_node_steps_aside_where_a_run_has_moved),
		cmocka_unit_test(a_program_inside_a_job_finds_a_free_counter),
		cmocka_unit_test(a_brief_run_is_exact_and_has_every_metric_whenever_it_starts),
		cmocka_unit_test(a_stream_of_brief_runs_does_not_starve_the_node),
		cmocka_unit_test(a_run_without_a_daemon_keeps_its_sums_on_their_counters),
		cmocka_unit_test(
			a_run_without_a_daemon_packs_the_other_core_type_too_and_without_waiting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
