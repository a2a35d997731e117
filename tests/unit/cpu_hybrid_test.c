/* A hybrid CPU: what a cgroup counts on two core types, and top-down across them. */
#include "tests/unit/cpu_machine.h"

#include "source/task/task_events.h"

#define INSTRUCTIONS 3.1e9 /* on each CPU, from usual_rates */
#define FLOPS (184e6 + 2 * 71e6 + 4 * 102e6 + 8 * 37e6)

static double share_on_counters = 1;

static double multiplexed(void *context, const struct perf_event_attr *members, size_t n, int cpu)
{
	return members->type == PERF_TYPE_SOFTWARE ? 1 : share_on_counters;
}

/* CPUs 0 to 7 are P-cores, and 8 to 15 are E-cores. */
static void hybrid(struct machine *machine, const char *table, int model)
{
	machine_identify(machine, table, "GenuineIntel", 6, model);
	machine_add_cpus(machine, 16, 1, 1);
	machine_add_pmu(machine, "cpu_core", "0-7");
	machine_add_pmu(machine, "cpu_atom", "8-15");
}

static void alder_lake(struct machine *machine)
{
	hybrid(machine, "alderlake", 0x97);
}

struct cgroup {
	struct fake_host *fake;
	struct turns *turns; /* without a node, so that the test decides the share */
	struct task_events *task_events;
	struct task_counters *task;
	struct frame *start;
};

/* A cgroup that may use every CPU. */
static struct cgroup cgroup_open(struct machine *machine, double share)
{
	struct cgroup cgroup = { machine->node->fake, turns_new(machine->node->host, NULL, NULL) };
	struct perf_subject subject = { .cgroup = "/sys/fs/cgroup/job" };
	struct idset cpus = { 0 };
	struct error err;

	cgroup.task_events = task_events_new(machine->node->host, cgroup.turns);
	share_on_counters = 1;
	cgroup.fake->running = multiplexed;
	assert_ok(idset_parse(&cpus, "0-15", &err));
	assert_ok(task_events_open(cgroup.task_events, &(struct settings){ 0 }, &subject, &cpus,
				   &cgroup.task, &err));
	idset_free(&cpus);
	share_on_counters = share;
	cgroup.start = task_counters_read(cgroup.task, false);
	return cgroup;
}

static void cgroup_run(struct cgroup *cgroup, const char *cpus, int seconds)
{
	struct error err;

	idset_free(&cgroup->fake->subject_cpus);
	assert_ok(idset_parse(&cgroup->fake->subject_cpus, cpus, &err));
	fake_host_advance(cgroup->fake, seconds * SECOND_NS);
	frame_unref(task_counters_read(cgroup->task, false));
}

static struct result cgroup_result(struct cgroup *cgroup, const char *metric)
{
	struct frame *end = task_counters_read(cgroup->task, true);
	struct result result = fake_frames_result(cgroup->start, end, metric, "node", "node");

	frame_unref(end);
	return result;
}

static void cgroup_close(struct cgroup *cgroup)
{
	idset_free(&cgroup->fake->subject_cpus);
	frame_unref(cgroup->start);
	task_counters_close(cgroup->task);
	task_events_free(cgroup->task_events);
	turns_free(cgroup->turns);
}

static void each_core_type_is_scaled_by_its_own_time(void **state)
{
	static const struct {
		const char *cpus;
		int p_cores, e_cores;
		double share;
	} cases[] = {
		{ "0-15", 8, 8, 1 },  { "0-8", 8, 1, 1 }, { "0-15", 8, 8, 1.0 / 3 },
		{ "0-7", 8, 0, 0.5 }, { "0-7", 8, 0, 1 }, { "8-11", 0, 4, 1 },
	};

	alder_lake(*state);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cgroup cgroup = cgroup_open(*state, cases[i].share);
		int p_cores = cases[i].p_cores, cores = p_cores + cases[i].e_cores;

		cgroup_run(&cgroup, cases[i].cpus, 10);
		struct result instructions = cgroup_result(&cgroup, "cpu.instructions");
		struct result flops = cgroup_result(&cgroup, "cpu.flops");

		assert_near(instructions.value, cores * INSTRUCTIONS, 1e-6);
		assert_near(instructions.coverage, cases[i].share, 1e-6);
		assert_near(cgroup_result(&cgroup, "cpu.ipc").value, 1.55, 1e-6);
		if (p_cores) {
			assert_near(flops.value, p_cores * FLOPS, 1e-6);
			assert_near(flops.coverage, cases[i].share * p_cores / cores, 1e-6);
		} else {
			assert_int_equal(flops.reason, REASON_UNSUPPORTED);
		}
		cgroup_close(&cgroup);
	}
}

/* The P-cores count instructions and FLOPs in one group, and only the FLOPs have a gap. */
static void move_to_the_other_core_type_leaves_no_gap_in_what_both_count(void **state)
{
	alder_lake(*state);
	struct cgroup cgroup = cgroup_open(*state, 1);

	cgroup_run(&cgroup, "0", 5);
	cgroup_run(&cgroup, "8", 5);
	struct result instructions = cgroup_result(&cgroup, "cpu.instructions");
	struct result flops = cgroup_result(&cgroup, "cpu.flops");

	assert_near(instructions.value, INSTRUCTIONS, 1e-6);
	assert_near(instructions.coverage, 1, 1e-6);
	assert_near(flops.count, 5 * FLOPS, 1e-6);
	assert_near(flops.coverage, 0.5, 1e-6);
	cgroup_close(&cgroup);
}

static void flops_add_up_where_each_core_type_has_its_own_event(void **state)
{
	static const struct {
		const char *first, *then;
		double flops;
	} cases[] = {
		{ "0", "8", 5 * FLOPS + 5 * 1.3e9 },
		{ "0", "1", 10 * FLOPS },
		{ "8", "9", 10 * 1.3e9 },
		{ "0,8", "8", 5 * FLOPS + 10 * 1.3e9 },
	};

	hybrid(*state, "meteorlake", 0xaa);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cgroup cgroup = cgroup_open(*state, 1);

		cgroup_run(&cgroup, cases[i].first, 5);
		cgroup_run(&cgroup, cases[i].then, 5);
		struct result flops = cgroup_result(&cgroup, "cpu.flops");

		assert_near(flops.count, cases[i].flops, 1e-6);
		assert_near(flops.value, cases[i].flops / 10, 1e-6);
		assert_near(flops.coverage, 1, 1e-6);
		cgroup_close(&cgroup);
	}
}

static void coverage_weighs_each_core_type_by_the_time_on_it(void **state)
{
	alder_lake(*state);
	struct cgroup cgroup = cgroup_open(*state, 0.2);

	cgroup_run(&cgroup, "0", 9);
	share_on_counters = 0.8;
	cgroup_run(&cgroup, "8", 1);
	assert_near(cgroup_result(&cgroup, "cpu.ipc").coverage, 0.9 * 0.2 + 0.1 * 0.8, 1e-6);
	cgroup_close(&cgroup);
}

static void brief_visit_without_a_turn_holds_nothing_back(void **state)
{
	alder_lake(*state);
	struct cgroup cgroup = cgroup_open(*state, 0);

	cgroup_run(&cgroup, "8", 1);
	share_on_counters = 1;
	cgroup_run(&cgroup, "0", 199);
	struct result ipc = cgroup_result(&cgroup, "cpu.ipc");

	assert_near(ipc.value, 1.55, 1e-6);
	assert_true(ipc.coverage > 0.99 && ipc.coverage < 0.999);
	cgroup_close(&cgroup);
}

/* Of 1e10 slots, a P-core has 2e9 in the frontend, less 1e8 dropped, and an E-core has 2.5e9. */
static void dropped_operations_correct_the_p_cores_alone(void **state)
{
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	alder_lake(machine);
	machine->counters = 16; /* so that nothing takes turns */
	fake_node_tick(node);
	struct result all = fake_node_result(node, "topdown.frontend", "node", "node");

	assert_near(fake_node_result(node, "topdown.frontend", "cpu", "cpu0").value, 0.19, 1e-6);
	assert_near(fake_node_result(node, "topdown.frontend", "cpu", "cpu8").value, 0.25, 1e-6);
	assert_near(all.value, 0.22, 1e-6);
	assert_near(all.coverage, 1, 1e-6);
	assert_near(fake_node_value(node, "topdown.bad_speculation"), (0.11 + 0.05) / 2, 1e-6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(each_core_type_is_scaled_by_its_own_time),
		MACHINE_TEST(move_to_the_other_core_type_leaves_no_gap_in_what_both_count),
		MACHINE_TEST(flops_add_up_where_each_core_type_has_its_own_event),
		MACHINE_TEST(coverage_weighs_each_core_type_by_the_time_on_it),
		MACHINE_TEST(brief_visit_without_a_turn_holds_nothing_back),
		MACHINE_TEST(dropped_operations_correct_the_p_cores_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
