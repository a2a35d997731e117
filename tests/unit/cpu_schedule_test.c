/* Which groups the CPU's metrics get, where they are opened, and what is said when they cannot be.
 */
#include "tests/unit/cpu_machine.h"

#include "source/task/task_events.h"

#define FLOPS_256 1030e6 /* of usual_rates, on one CPU */

static void skylake(struct machine *machine, int n_cpus, int threads)
{
	machine_x86(machine, "skylake", 6, 0x5e, n_cpus, threads);
	machine->counters = 4;
}

static size_t core_groups(const struct machine *machine)
{
	const struct layout *layout = machine->node->set->layout;
	size_t n = 0;

	for (size_t i = 0; i < layout->n_shapes; i++)
		n += string_after(layout->shapes[i]->counters->event, "cpu/") != NULL;
	return n;
}

static void assert_whole(struct machine *machine, const char *metric)
{
	struct result result = fake_node_result(machine->node, metric, "node", "node");

	check_that(result.coverage > 0.999, "%s has a coverage of %g", metric, result.coverage);
}

/* It has a value on each CPU. */
static void assert_counted(struct machine *machine, const char *metric)
{
	const struct topology *topology = &machine->node->set->layout->topology;

	ARRAY_FOR_EACH(cpu, topology->cpus, topology->n_cpus) {
		char *core = xasprintf("core%d", cpu->ids[LEVEL_CORE]);
		struct result result = fake_node_result(machine->node, metric, "core", core);

		check_that(!result.reason, "%s of %s is missing: %s", metric, core, result.detail);
		free(core);
	}
}

static void assert_core_metrics_counted(struct machine *machine)
{
	static const char *const metrics[] = { "cpu.flops", "cpu.branch_miss_ratio",
					       "cpu.llc_miss_ratio", "topdown.bad_speculation" };

	fake_node_tick(machine->node);
	assert_whole(machine, "cpu.ipc");
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		assert_counted(machine, metrics[i]);
}

static void tick_for(struct machine *machine, int seconds)
{
	while (seconds--)
		fake_node_tick(machine->node);
}

static void free_counters_decide_the_groups(void **state)
{
	static const struct {
		const char *table;
		int family, model, counters;
		bool watchdog;
		size_t groups;
	} cases[] = {
		{ "skylake", 6, 0x5e, 4, false, 5 },	 { "skylake", 6, 0x5e, 4, true, 6 },
		{ "skylake", 6, 0x5e, 8, false, 4 },	 { "skylake", 6, 0x5e, 3, true, 8 },
		{ "icelake-sp", 6, 0x6a, 8, false, 4 },	 { "icelake-sp", 6, 0x6a, 8, true, 4 },
		{ "icelake-sp", 6, 0x6a, 11, false, 2 }, { "icelake-sp", 6, 0x6a, 12, false, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		machine_setup(state);

		struct machine *machine = *state;

		machine_x86(machine, cases[i].table, cases[i].family, cases[i].model, 2, 1);
		machine->counters = cases[i].counters;
		machine_set_watchdog(machine, cases[i].watchdog);
		assert_core_metrics_counted(machine);
		check_that(core_groups(machine) == cases[i].groups, "case %zu has %zu groups", i,
			   core_groups(machine));
		machine_teardown(state);
	}
}

static void flops_give_way_where_the_watchdog_would_split_a_ratio(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "zen3", 0x19, 0x01, 2, 1);
	machine->counters = 6;
	machine_set_watchdog(machine, true);
	fake_node_tick(machine->node);
	assert_int_equal(core_groups(machine), 3);
	assert_whole(machine, "cpu.ipc");
	assert_near(fake_node_result(machine->node, "cpu.flops", "node", "node").coverage, 0.75,
		    1e-6);
	assert_counted(machine, "cpu.branch_miss_ratio");
	assert_contains(fake_node_notes(machine->node), "kernel.nmi_watchdog=0");
}

static void groups_split_when_counters_are_taken_and_join_when_they_return(void **state)
{
	struct machine *machine = *state;

	skylake(machine, 4, 2);
	assert_core_metrics_counted(machine);

	uint64_t id = machine->node->set->layout->id;

	machine->pinned = 2;
	machine->pinned_on_cpu = 2;
	fake_node_tick(machine->node);
	assert_int_equal(fake_node_result(machine->node, "cpu.flops", "cpu", "cpu2").reason,
			 REASON_NOT_SCHEDULED);
	tick_for(machine, 3);
	assert_core_metrics_counted(machine);
	assert_contains(fake_node_notes(machine->node), "another program has pinned");
	tick_for(machine, 70);
	assert_core_metrics_counted(machine);

	machine->pinned = 0;
	tick_for(machine, 130);
	assert_int_equal(machine->node->set->layout->id, id);
	assert_string_equal(fake_node_notes(machine->node), "");
}

/* Trials that starve wait, and with one counter free nearly all of them do. */
static void scan_is_quick_however_few_counters_are_free(void **state)
{
	for (int pinned = 0; pinned <= 4; pinned++) {
		machine_setup(state);

		struct machine *machine = *state;
		struct fake_node *node = machine->node;
		int64_t start_ns = host_now(node->host, CLOCK_MONOTONIC);

		skylake(machine, 2, 2);
		machine->pinned = pinned;
		node->settings.flops_detail = true;
		fake_node_scan(node);
		assert_in_range(host_now(node->host, CLOCK_MONOTONIC) - start_ns, 0,
				pinned ? SECOND_NS : 0);
		if (pinned < 4)
			assert_core_metrics_counted(machine);
		machine_teardown(state);
	}
}

static void with_no_counter_free_the_cause_is_named_and_ipc_goes_on(void **state)
{
	struct machine *machine = *state;

	skylake(machine, 1, 1);
	machine->pinned = 4;
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "cpu.ipc"), 1.55, 1e-6);
	assert_contains(machine_missing(machine, "cpu.flops", REASON_NOT_SCHEDULED),
			"opens but gets no counter: another program has pinned");
	machine->pinned = 0;
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "cpu.flops"), FLOPS_256, 1e-6);
}

static void users_event_that_starves_says_why_until_it_runs(void **state)
{
	struct machine *machine = *state;

	skylake(machine, 1, 1);
	machine->node->settings.defaults = false;
	fake_node_add_event(machine->node, "branches", "cpu/event=0xc4/");
	machine_set_watchdog(machine, true);
	machine->pinned = 4;
	tick_for(machine, 5);
	assert_contains(machine_missing(machine, "event.branches", REASON_NOT_SCHEDULED),
			"cpu/event=0xc4/ opens but gets no counter: the NMI watchdog");
	assert_contains(fake_node_notes(machine->node), "gets no counter");
	machine->pinned = 0;
	tick_for(machine, 2);
	assert_whole(machine, "event.branches");
	assert_string_equal(fake_node_notes(machine->node), "");
}

static void rescan_and_pause_keep_the_layout_and_open_nothing(void **state)
{
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	skylake(machine, 4, 2);
	machine_add_pmu(machine, "uncore_imc", "0");
	machine_set_watchdog(machine, true);
	fake_node_tick(node);

	uint64_t id = node->set->layout->id;
	int64_t start_ns = host_now(node->host, CLOCK_MONOTONIC);

	machine->n_hardware_opens = 0;
	fake_node_scan(node);
	assert_int_equal(host_now(node->host, CLOCK_MONOTONIC), start_ns);
	node->settings.paused = true;
	fake_node_scan(node);
	tick_for(machine, 70);
	assert_int_equal(machine->n_hardware_opens, 0);
	for (uint32_t type = MACHINE_CORE_TYPE; type < MACHINE_MAX_PMUS; type++)
		if (machine->pmus[type] && strcmp(machine->pmus[type], "msr") != 0)
			assert_int_equal(fake_host_open_events(node->fake, type), 0);
	machine_missing(machine, "cpu.ipc", REASON_PAUSED);
	machine_missing(machine, "memory.bandwidth", REASON_PAUSED);
	assert_near(fake_node_value(node, "cpu.frequency"), 3e9, 1e-6);
	assert_int_equal(node->set->layout->id, id);

	node->settings.paused = false;
	fake_node_scan(node);
	assert_core_metrics_counted(machine);
	assert_int_equal(node->set->layout->id, id);
}

static void start_during_a_pause_opens_nothing_until_it_ends(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "skylake-sp", 6, 0x55, 2, 2);
	machine->counters = 4;
	machine->node->settings.paused = true;
	fake_node_tick(machine->node);
	assert_int_equal(machine->n_hardware_opens, 0);
	machine_missing(machine, "cpu.flops", REASON_PAUSED);
	machine->node->settings.paused = false;
	fake_node_scan(machine->node);
	assert_core_metrics_counted(machine);
}

static void core_keeps_its_topdown_while_a_sibling_is_offline(void **state)
{
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	skylake(machine, 4, 2);
	fake_node_tick(node);

	uint64_t id = node->set->layout->id;

	fake_host_set_online(node->fake, 2, false);
	fake_node_tick(node);
	assert_int_equal(fake_node_result(node, "cpu.ipc", "cpu", "cpu2").reason, REASON_OFFLINE);
	assert_near(fake_node_value(node, "cpu.flops"), 3 * FLOPS_256, 1e-6);
	assert_near(fake_node_result(node, "topdown.retiring", "core", "core2").value, 2.3 / 11.6,
		    1e-6);
	fake_host_set_online(node->fake, 2, true);
	assert_core_metrics_counted(machine);
	assert_near(fake_node_value(node, "cpu.flops"), 4 * FLOPS_256, 1e-6);
	assert_int_equal(node->set->layout->id, id);
}

static void siblings_that_were_switched_off_leave_sparse_cpus(void **state)
{
	struct machine *machine = *state;

	skylake(machine, 0, 1);
	for (int cpu = 0; cpu < 8; cpu += 2)
		fake_host_add_cpu(machine->node->fake, cpu, 0, 0, NULL);
	assert_core_metrics_counted(machine);
	assert_near(fake_node_value(machine->node, "cpu.instructions"), 4 * 3.1e9, 1e-6);
	assert_near(fake_node_result(machine->node, "topdown.retiring", "cpu", "cpu6").value,
		    0.2875, 1e-6);
}

static void hybrid_cores_count_what_each_has(void **state)
{
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	machine_identify(machine, "alderlake", "GenuineIntel", 6, 0x97);
	machine_add_cpus(machine, 16, 1, 1);
	machine_add_pmu(machine, "cpu_core", "0-7");
	machine_add_pmu(machine, "cpu_atom", "8-15");
	fake_node_tick(node);
	assert_near(fake_node_value(node, "cpu.instructions"), 16 * 3.1e9, 1e-6);
	assert_near(fake_node_value(node, "topdown.retiring"), (0.3 + 0.15) / 2, 1e-6);
	assert_counted(machine, "topdown.retiring");

	struct result all = fake_node_result(node, "cpu.flops", "node", "node");
	struct result e_core = fake_node_result(node, "cpu.flops", "cpu", "cpu8");

	assert_near(all.value, 8 * FLOPS_256, 1e-6);
	assert_near(all.coverage, 0.5, 1e-6);
	assert_int_equal(e_core.reason, REASON_UNSUPPORTED);
	assert_contains(e_core.detail, "E-cores have no event");
}

static void unknown_cpu_gets_ipc_and_a_note(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "skylake", 6, 0xee, 2, 1);
	machine_identify(machine, "skylake", "CentaurHauls", 7, 0x5b);
	fake_host_set(machine->node->fake, "event=0x2e,umask=0x41",
		      PMU_DIR "/cpu/events/brand-new");
	fake_node_add_event(machine->node, "new", "brand-new");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "cpu.ipc"), 1.55, 1e-6);
	assert_near(fake_node_value(machine->node, "cpu.branch_miss_ratio"), 0.03, 1e-6);
	assert_near(fake_node_value(machine->node, "cpu.frequency"), 3e9, 1e-6);
	assert_near(fake_node_value(machine->node, "power.package"), 95, 1e-6);
	assert_near(fake_node_value(machine->node, "event.new"), 2e7, 1e-6);
	machine_missing(machine, "cpu.llc_miss_ratio", REASON_UNSUPPORTED);
	assert_contains(fake_node_notes(machine->node), "'match = CentaurHauls 0x7 0x5b'");
}

static void set_channel_alias(struct fake_host *fake, const char *name, const char *terms)
{
	fake_host_set(fake, terms, PMU_DIR "/uncore_imc_0/events/%s", name);
	fake_host_set(fake, "6.103515625e-5", PMU_DIR "/uncore_imc_0/events/%s.scale", name);
	fake_host_set(fake, "MiB", PMU_DIR "/uncore_imc_0/events/%s.unit", name);
}

static void unknown_intel_cpu_gets_all_that_the_kernel_names(void **state)
{
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	machine_x86(machine, "icelake-sp", 6, 0xee, 2, 1);
	machine_add_pmu(machine, "uncore_imc_0", "0");
	machine_add_pmu(machine, "uncore_imc_free_running_0", "0");
	fake_host_set(node->fake, NULL, PMU_DIR "/uncore_imc_free_running_0/events/data_read");
	fake_host_set(node->fake, NULL, PMU_DIR "/uncore_imc_free_running_0/events/data_write");
	set_channel_alias(node->fake, "cas_count_read", "event=0x04,umask=0x0f");
	set_channel_alias(node->fake, "cas_count_write", "event=0x04,umask=0x30");
	fake_host_set(node->fake, NULL, PMU_DIR "/msr/events/aperf");
	fake_node_tick(node);
	assert_near(fake_node_value(node, "cpu.ipc"), 1.55, 1e-6);
	assert_near(fake_node_value(node, "cpu.frequency"), 3e9, 1e-6);
	assert_near(fake_node_value(node, "cpu.llc_miss_ratio"), 0.2, 1e-6);
	assert_near(fake_node_value(node, "topdown.backend"), 0.4, 1e-6);
	assert_near(fake_node_value(node, "memory.read"), 64 * 9e7, 1e-6);
	assert_near(fake_node_value(node, "memory.write"), 64 * 3e7, 1e-6);
	machine_missing(machine, "cpu.flops", REASON_UNSUPPORTED);
	assert_contains(fake_node_notes(node), "'match = GenuineIntel 0x6 0xee'");
}

static void unknown_arm_cpu_is_not_sent_after_x86_modules(void **state)
{
	struct machine *machine = *state;

	machine_identify(machine, "neoverse-n1", NULL, 0x48, 0xd01);
	machine_add_cpus(machine, 1, 1, 1);
	machine_add_pmu(machine, "armv8_pmuv3_0", "0");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "cpu.ipc"), 1.55, 1e-6);
	assert_contains(machine_missing(machine, "power.package", REASON_UNSUPPORTED), "no energy");
	assert_contains(machine_missing(machine, "cpu.frequency", REASON_UNSUPPORTED),
			"see cpu.cycles");
}

static void core_type_that_is_offline_at_the_start_counts_when_it_comes(void **state)
{
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	machine_identify(machine, "alderlake", "GenuineIntel", 6, 0x97);
	machine_add_cpus(machine, 2, 1, 1);
	machine_add_pmu(machine, "cpu_core", "0-1");
	machine_add_pmu(machine, "cpu_atom", "\n");
	fake_node_add_event(node, "cycles", "cycles");
	fake_node_tick(node);
	assert_near(fake_node_value(node, "cpu.instructions"), 2 * 3.1e9, 1e-6);
	assert_near(fake_node_value(node, "event.cycles"), 2 * 2e9, 1e-6);
	assert_counted(machine, "event.cycles");

	fake_host_add_cpu(node->fake, 2, 0, 0, NULL);
	fake_host_set(node->fake, "2\n", PMU_DIR "/cpu_atom/cpus");
	fake_node_tick(node);
	assert_near(fake_node_value(node, "cpu.instructions"), 3 * 3.1e9, 1e-6);
}

static void assert_no_hardware_rows(struct machine *machine)
{
	const struct layout *layout = machine->node->set->layout;

	for (size_t i = 0; i < layout->n_shapes; i++)
		for (size_t j = 0; j < layout->shapes[i]->n_counters; j++) {
			const char *event = layout->shapes[i]->counters[j].event;

			check_that(!strchr(event + 1, '/') || *event == '/', "%s is stored", event);
		}
}

static void virtual_machine_without_counters_says_so_and_stores_nothing(void **state)
{
	struct machine *machine = *state;

	machine_identify(machine, "skylake-sp", "GenuineIntel", 6, 0x55);
	machine_add_cpus(machine, 2, 1, 2);
	machine_add_pmu(machine, "msr", NULL);
	fake_host_set(machine->node->fake, NULL, PMU_DIR "/msr/events/aperf");
	fake_host_add_pmu(machine->node->fake, "power", 30, "cpumask", "0");
	fake_node_tick(machine->node);
	assert_contains(machine_missing(machine, "cpu.ipc", REASON_UNSUPPORTED), "hypervisor");
	assert_contains(machine_missing(machine, "cpu.frequency", REASON_UNSUPPORTED),
			"hypervisor");
	assert_contains(machine_missing(machine, "cpu.flops_dp", REASON_UNSUPPORTED), "hypervisor");
	assert_contains(machine_missing(machine, "topdown.backend", REASON_UNSUPPORTED),
			"hypervisor");
	assert_contains(machine_missing(machine, "memory.bandwidth", REASON_UNSUPPORTED),
			"no PMU uncore_imc; it needs the module intel-uncore");
	assert_contains(machine_missing(machine, "power.package", REASON_UNSUPPORTED),
			"does not offer power/energy-pkg/");
	assert_no_hardware_rows(machine);
	assert_false(machine->node->set->retry);
}

static void topdown_is_not_opened_by_code_where_the_kernel_hides_it(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "icelake-sp", 6, 0x6a, 1, 1);
	fake_host_set(machine->node->fake, NULL, PMU_DIR "/cpu/events/slots");
	fake_node_tick(machine->node);
	assert_contains(machine_missing(machine, "topdown.retiring", REASON_UNSUPPORTED),
			"does not offer cpu/slots/");
	assert_whole(machine, "cpu.flops");
}

static void denial_is_tried_again(void **state)
{
	struct machine *machine = *state;

	skylake(machine, 2, 1);
	machine->refusal = -EACCES;
	machine->node->fake->capabilities = 0;
	fake_node_tick(machine->node);
	assert_contains(machine_missing(machine, "cpu.ipc", REASON_DENIED), "CAP_PERFMON");
	machine_missing(machine, "cpu.flops", REASON_DENIED);
	machine_missing(machine, "power.package", REASON_DENIED);
	assert_no_hardware_rows(machine);
	assert_true(machine->node->set->retry);
	machine->refusal = 0;
	fake_node_scan(machine->node);
	assert_core_metrics_counted(machine);
	assert_false(machine->node->set->retry);
}

static void counts_that_cannot_be_true_are_flagged(void **state)
{
	static const struct rate rates[] = { { "INST_RETIRED.ANY_P", 395 },
					     { "CPU_CLK_UNHALTED.THREAD_P", 1200 },
					     { "energy-pkg", 0x1p32 },
					     { NULL } };
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	skylake(machine, 2, 1);
	machine->rates = rates;
	fake_host_set_busy(node->fake, 1, 1);
	fake_node_tick(node);
	assert_int_equal(fake_node_result(node, "cpu.ipc", "cpu", "cpu1").flags,
			 1 << FLAG_IMPLAUSIBLE);
	assert_true(fake_node_result(node, "cpu.instructions", "cpu", "cpu1").flags);
	assert_false(fake_node_result(node, "cpu.instructions", "cpu", "cpu0").flags);
	assert_true(fake_node_result(node, "power.dram", "node", "node").flags);
	assert_false(fake_node_result(node, "power.package", "node", "node").flags);
}

static void a_registered_run_may_not_count_the_other_threads_of_its_core(void **state)
{
	struct machine *machine = *state;
	struct definition event = { (char *)"both", (char *)"cpu/event=0x3c,any=1/" };
	const struct settings settings = { .events = { .items = &event, .n = 1 } };
	struct task_counters *task;
	struct error err;

	skylake(machine, 2, 2);

	struct task_events *task_events =
		task_events_new(machine->node->host, machine->node->turns);

	assert_ok(task_events_open(task_events, &settings, &(struct perf_subject){ 0 }, NULL, &task,
				   &err));

	struct frame *frame = task_counters_read(task, true);

	assert_int_equal(catalog_find(&frame->layout->catalog, "event.both")->reason,
			 REASON_DENIED);
	assert_non_null(catalog_find(&frame->layout->catalog, "cpu.ipc")->compiled);
	frame_unref(frame);
	task_counters_close(task);
	task_events_free(task_events);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(a_registered_run_may_not_count_the_other_threads_of_its_core),
		cmocka_unit_test(free_counters_decide_the_groups),
		MACHINE_TEST(flops_give_way_where_the_watchdog_would_split_a_ratio),
		MACHINE_TEST(groups_split_when_counters_are_taken_and_join_when_they_return),
		cmocka_unit_test(scan_is_quick_however_few_counters_are_free),
		MACHINE_TEST(with_no_counter_free_the_cause_is_named_and_ipc_goes_on),
		MACHINE_TEST(users_event_that_starves_says_why_until_it_runs),
		MACHINE_TEST(rescan_and_pause_keep_the_layout_and_open_nothing),
		MACHINE_TEST(start_during_a_pause_opens_nothing_until_it_ends),
		MACHINE_TEST(core_keeps_its_topdown_while_a_sibling_is_offline),
		MACHINE_TEST(siblings_that_were_switched_off_leave_sparse_cpus),
		MACHINE_TEST(hybrid_cores_count_what_each_has),
		MACHINE_TEST(unknown_cpu_gets_ipc_and_a_note),
		MACHINE_TEST(unknown_intel_cpu_gets_all_that_the_kernel_names),
		MACHINE_TEST(unknown_arm_cpu_is_not_sent_after_x86_modules),
		MACHINE_TEST(core_type_that_is_offline_at_the_start_counts_when_it_comes),
		MACHINE_TEST(virtual_machine_without_counters_says_so_and_stores_nothing),
		MACHINE_TEST(topdown_is_not_opened_by_code_where_the_kernel_hides_it),
		MACHINE_TEST(denial_is_tried_again),
		MACHINE_TEST(counts_that_cannot_be_true_are_flagged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
