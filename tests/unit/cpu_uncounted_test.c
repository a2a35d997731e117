/* What the counters cannot see: events that a hypervisor withholds, and parts that have no event.
 */
#include "tests/unit/cpu_machine.h"

#include "source/cpu/probe_work.h"
#include "source/task/task_events.h"

#include <sched.h>

#define FP "FP_ARITH_INST_RETIRED."

static double (*unfiltered_rate)(void *context, const struct perf_event_attr *attr, int cpu);
static uint64_t withheld_mask, withheld_code;

static double filtered_rate(void *context, const struct perf_event_attr *attr, int cpu)
{
	if (attr->type == MACHINE_CORE_TYPE && (attr->config & withheld_mask) == withheld_code)
		return 0;
	return unfiltered_rate(context, attr, cpu);
}

/* Core events with that code under that mask open and run, but count nothing. */
static void withhold(struct machine *machine, uint64_t mask, uint64_t code)
{
	unfiltered_rate = machine->node->fake->rate;
	machine->node->fake->rate = filtered_rate;
	withheld_mask = mask;
	withheld_code = code;
}

static void virtual_skylake(struct machine *machine)
{
	machine_x86(machine, "skylake", 6, 0x5e, 2, 1);
	fake_host_set(machine->node->fake,
		      "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 94\n"
		      "flags : fpu avx hypervisor lahf_lm\n\n",
		      "/proc/cpuinfo");
}

static void assert_withheld(struct machine *machine, const char *metric)
{
	assert_contains(machine_missing(machine, metric, REASON_UNSUPPORTED),
			"hypervisor withholds");
}

static void withheld_flops_are_missing_and_the_rest_is_counted(void **state)
{
	struct machine *machine = *state;

	virtual_skylake(machine);
	withhold(machine, 0xff, 0xc7);
	for (int detail = 0; detail < 2; detail++) {
		machine->node->settings.flops_detail = detail;
		fake_node_scan(machine->node);
		fake_node_tick(machine->node);
		assert_withheld(machine, "cpu.flops");
		assert_withheld(machine, "cpu.vector_share");
		assert_near(fake_node_value(machine->node, "cpu.branch_miss_ratio"), 0.03, 1e-6);
	}
	assert_withheld(machine, "cpu.flops_dp");
}

/* A filter may list each unit mask. Here it lacks the one for scalars of both precisions. */
static void one_withheld_unit_mask_is_found(void **state)
{
	struct machine *machine = *state;

	virtual_skylake(machine);
	withhold(machine, 0xffff, 0x03c7);
	fake_node_tick(machine->node);
	assert_withheld(machine, "cpu.flops");
	machine->node->settings.flops_detail = true;
	fake_node_scan(machine->node);
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "cpu.flops"), 2 * 1030e6, 1e-6);
}

static void withheld_misses_give_no_ratio_of_zero(void **state)
{
	struct machine *machine = *state;

	virtual_skylake(machine);
	withhold(machine, 0xff, 0xc5);
	fake_node_tick(machine->node);
	assert_withheld(machine, "cpu.branch_miss_ratio");
}

static void arm_is_probed_without_a_flag(void **state)
{
	struct machine *machine = *state;

	machine_identify(machine, "neoverse-v1", NULL, 0x41, 0xd40);
	machine_add_cpus(machine, 1, 1, 1);
	machine_add_pmu(machine, "armv8_pmuv3_0", "0");
	withhold(machine, 0xfffe, 0x80c0);
	fake_node_tick(machine->node);
	assert_withheld(machine, "cpu.flops");
}

static void run_lacks_withheld_flops_with_and_without_a_daemon(void **state)
{
	struct machine *machine = *state;

	virtual_skylake(machine);
	withhold(machine, 0xff, 0xc7);
	for (int standalone = 0; standalone < 2; standalone++) {
		struct task_events *task_events =
			(standalone ? task_events_new_standalone
				    : task_events_new)(machine->node->host, machine->node->turns);
		struct task_counters *task;
		struct error err;

		assert_ok(task_events_open(task_events, &(struct settings){ 0 },
					   &(struct perf_subject){ 0 }, NULL, &task, &err));
		struct frame *frame = task_counters_read(task, true);
		const struct catalog *catalog = &frame->layout->catalog;

		assert_contains(catalog_find(catalog, "cpu.flops")->detail, "hypervisor withholds");
		assert_non_null(catalog_find_measured(catalog, "cpu.branch_miss_ratio"));
		frame_unref(frame);
		task_counters_close(task);
		task_events_free(task_events);
	}
}

static void event_without_a_counter_is_judged_once_it_gets_one(void **state)
{
	struct machine *machine = *state;

	virtual_skylake(machine);
	withhold(machine, 0xff, 0xc7);
	machine->pinned = machine->counters;
	fake_node_tick(machine->node);
	assert_non_null(catalog_find_measured(&machine->node->set->layout->catalog, "cpu.flops"));
	machine->pinned = 0;
	fake_host_advance(machine->node->fake, 2 * MINUTE_NS);
	fake_node_tick(machine->node);
	assert_withheld(machine, "cpu.flops");
}

static int work_here(void *context, int cpu)
{
	static const char *const names[] = { "arithmetic", "avx",      "avx512",
					     "sve",	   "branches", "cache_misses" };
	cpu_set_t allowed;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		probe_work_fn *work;

		assert_ok(probe_work_find(names[i], &work, &err));
		if (work)
			work();
	}
	assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	assert_int_equal(sched_getcpu(), cpu);
	return CPU_COUNT(&allowed);
}

static void real_work_runs_on_one_cpu_and_frees_the_thread_again(void **state)
{
	cpu_set_t before, after;

	assert_int_equal(sched_getaffinity(0, sizeof(before), &before), 0);
	assert_int_equal(host_linux()->ops->run_pinned(host_linux(), work_here, NULL), 1);
	assert_int_equal(sched_getaffinity(0, sizeof(after), &after), 0);
	assert_true(CPU_EQUAL(&before, &after));
}

static unsigned int flags_of(struct machine *machine, const char *metric)
{
	struct result result = fake_node_result(machine->node, metric, "node", "node");

	assert_int_equal(result.reason, REASON_NONE);
	return result.flags;
}

static void flops_are_partial_while_amx_or_half_precision_is_in_use(void **state)
{
	static const char *const unseen[] = { "EXE.AMX_BUSY", "FP_ARITH_INST_RETIRED2.VECTOR",
					      NULL };
	struct rate rates[] = {
		{ FP "SCALAR_DOUBLE", 1e6 }, { "UNC_M_CAS_COUNT.RD", 1e6 }, { NULL, 1e6 }, { NULL }
	};
	struct machine *machine = *state;

	machine_x86(machine, "sapphirerapids", 6, 0x8f, 2, 1);
	machine_add_pmu(machine, "uncore_imc_0", "0");
	machine->rates = rates;
	fake_node_add_metric(machine->node, "gflops", "cpu.flops / 1e9");
	for (size_t i = 0; i < ARRAY_SIZE(unseen); i++) {
		unsigned int flags = unseen[i] ? 1 << FLAG_PARTIAL : 0;

		rates[2].event = unseen[i];
		fake_node_tick(machine->node);
		assert_int_equal(flags_of(machine, "cpu.flops"), flags);
		assert_int_equal(flags_of(machine, "cpu.flops_per_byte"), flags);
		assert_int_equal(flags_of(machine, "gflops"), flags);
		assert_int_equal(flags_of(machine, "memory.read"), 0);
	}
}

static void stored_layout_gives_the_flag_too(void **state)
{
	struct machine *machine = *state;
	struct layout *stored;
	struct error err;

	machine_identify(machine, "neoverse-v2", NULL, 0x41, 0xd4f);
	machine_add_cpus(machine, 1, 1, 1);
	machine_add_pmu(machine, "nvidia_scf_pmu_0", "0");
	fake_node_tick(machine->node);
	char *json = layout_to_json(machine->node->to->layout);

	assert_ok(layout_from_json(json, &stored, &err));
	assert_int_equal(stored->id, machine->node->to->layout->id);
	struct frame *to = frame_new(stored);

	frame_inherit(to, machine->node->to);
	assert_int_equal(fake_frames_result(NULL, to, "memory.bandwidth", "node", "node").flags,
			 1 << FLAG_PARTIAL);
	frame_unref(to);
	layout_unref(stored);
	free(json);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(withheld_flops_are_missing_and_the_rest_is_counted),
		MACHINE_TEST(one_withheld_unit_mask_is_found),
		MACHINE_TEST(withheld_misses_give_no_ratio_of_zero),
		MACHINE_TEST(arm_is_probed_without_a_flag),
		MACHINE_TEST(run_lacks_withheld_flops_with_and_without_a_daemon),
		MACHINE_TEST(event_without_a_counter_is_judged_once_it_gets_one),
		cmocka_unit_test(real_work_runs_on_one_cpu_and_frees_the_thread_again),
		MACHINE_TEST(flops_are_partial_while_amx_or_half_precision_is_in_use),
		MACHINE_TEST(stored_layout_gives_the_flag_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
