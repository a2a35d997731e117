/* How the boxes of the uncore and RAPL add up to sockets, and what is said of missing ones. */
#include "tests/unit/cpu_machine.h"

/* Eight CPUs in two sockets and four NUMA nodes. */
static void server(struct machine *machine)
{
	machine_identify(machine, "icelake-sp", "GenuineIntel", 6, 0x6a);
	for (int cpu = 0; cpu < 8; cpu++)
		fake_host_add_cpu(machine->node->fake, cpu, cpu / 4, cpu / 2, NULL);
	machine_add_pmu(machine, "cpu", NULL);
}

static void socket_is_the_sum_of_its_dies_and_channels_but_no_free_running_box(void **state)
{
	static const char *const boxes[] = { "uncore_imc_0", "uncore_imc_1", "uncore_imc_4",
					     "uncore_imc_5", "uncore_imc_free_running_0" };
	struct machine *machine = *state;

	server(machine);
	for (size_t i = 0; i < ARRAY_SIZE(boxes); i++)
		machine_add_pmu(machine, boxes[i], "0,2,4,6");
	fake_node_tick(machine->node);
	for (uint32_t i = 0; i < ARRAY_SIZE(boxes); i++)
		assert_int_equal(fake_host_open_events(machine->node->fake, 8 + i),
				 i < 4 ? 2 * 4 : 0);
	assert_near(fake_node_result(machine->node, "memory.read", "numa", "socket1").value,
		    2 * 4 * 64 * 9e7, 1e-6);
	assert_near(fake_node_value(machine->node, "memory.bandwidth"), 4 * 4 * 64 * 12e7, 1e-6);
}

static void under_sub_numa_clustering_traffic_stays_with_the_socket(void **state)
{
	struct machine *machine = *state;
	struct query query;
	struct plan *plan;
	struct error err;

	server(machine);
	machine_add_pmu(machine, "uncore_imc_0", "0,4");
	fake_node_tick(machine->node);
	assert_ok(query_parse(&query, "memory.read", "numa", NULL, &err));
	assert_ok(plan_new(machine->node->set->layout, &query, &plan, &err));
	assert_int_equal(plan->n_outputs, 2);
	for (size_t i = 0; i < plan->n_outputs; i++) {
		const char *scope = plan->outputs[i].scope;

		assert_string_equal(scope, i ? "socket1" : "socket0");
		assert_near(fake_node_result(machine->node, "memory.read", "numa", scope).value,
			    64 * 9e7, 1e-6);
	}
	plan_free(plan);
	query_free(&query);
}

static void event_that_is_wanted_several_times_enters_each_total_once(void **state)
{
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	server(machine);
	machine_add_pmu(machine, "uncore_imc_0", "0,4");
	fake_node_add_event(node, "reads", "uncore_imc/event=0x04,umask=0x0f/");
	fake_node_add_event(node, "again", "uncore_imc/event=0x04,umask=0x0f/");
	fake_node_add_event(node, "cycles", "cpu/event=0x3c/");
	fake_node_add_metric(node, "lines", "reads");
	fake_node_add_metric(node, "bytes", "64 * reads");
	fake_node_tick(node);
	assert_near(fake_node_value(node, "memory.read"), 2 * 64 * 9e7, 1e-6);
	assert_near(fake_node_value(node, "memory.bandwidth"), 2 * 64 * 12e7, 1e-6);
	assert_near(fake_node_value(node, "bytes"), 2 * 64 * 9e7, 1e-6);
	assert_near(fake_node_value(node, "lines"), 2 * 9e7, 1e-6);
	assert_near(fake_node_value(node, "event.again"), 2 * 9e7, 1e-6);
	assert_near(fake_node_value(node, "event.cycles"), 8 * 2e9, 1e-6);
	assert_near(fake_node_value(node, "cpu.cycles"), 8 * 2e9, 1e-6);
}

static void box_with_an_empty_cpumask_is_left_out_with_a_reason(void **state)
{
	struct machine *machine = *state;

	server(machine);
	machine_add_pmu(machine, "uncore_imc_0", "\n");
	machine_add_pmu(machine, "uncore_imc_1", "0,4");
	machine_add_pmu(machine, "power", "\n");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "memory.read"), 2 * 64 * 9e7, 1e-6);
	assert_contains(fake_node_notes(machine->node), "uncore_imc_0 names no CPU");
	assert_contains(machine_missing(machine, "power.package", REASON_UNSUPPORTED),
			"names no CPU");
}

static void module_that_loads_late_is_noticed(void **state)
{
	struct machine *machine = *state;

	server(machine);
	fake_node_tick(machine->node);
	assert_contains(machine_missing(machine, "power.package", REASON_UNSUPPORTED),
			"module rapl");
	machine_add_pmu(machine, "power", "0,4");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "power.package"), 190, 1e-6);
}

static double on_socket(struct machine *machine, const char *metric, const char *socket)
{
	return fake_node_result(machine->node, metric, "socket", socket).value;
}

/* Two CPUs and a fabric PMU for each package. */
static void grace(struct machine *machine, const int *packages, int n)
{
	machine_identify(machine, "neoverse-v2", NULL, 0x41, 0xd4f);
	machine_add_pmu(machine, "armv8_pmuv3_0", "0-7");
	for (int i = 0; i < n; i++) {
		char *name = xasprintf("nvidia_scf_pmu_%d", i), *mask = xasprintf("%d", 2 * i);

		fake_host_add_cpu(machine->node->fake, 2 * i, packages[i], i, NULL);
		fake_host_add_cpu(machine->node->fake, 2 * i + 1, packages[i], i, NULL);
		machine_add_pmu(machine, name, mask);
		free(name);
		free(mask);
	}
}

static int socket_of(struct machine *machine, int cpu)
{
	return topology_enclosing(&machine->node->set->layout->topology, LEVEL_CPU, cpu,
				  LEVEL_SOCKET);
}

static void packages_with_large_ids_are_numbered_in_order(void **state)
{
	struct machine *machine = *state;

	grace(machine, (int[]){ 0x11000000, 0x10000000 }, 2);
	fake_node_tick(machine->node);
	assert_int_equal(socket_of(machine, 0), 1);
	assert_int_equal(socket_of(machine, 3), 0);
	assert_near(on_socket(machine, "memory.read", "socket0"), 32 * 1.8e8, 1e-6);
	assert_near(on_socket(machine, "memory.read", "socket1"), 32 * 1.8e8, 1e-6);
}

static void socket_keeps_its_number_when_another_comes_online(void **state)
{
	static const int expected[] = { 0, 0, 2, 2, 1, 1 };
	struct machine *machine = *state;
	struct fake_host *fake = machine->node->fake;

	grace(machine, (int[]){ 0x10000000, 0x11000000, 0x12000000 }, 3);
	for (int cpu = 2; cpu <= 4; cpu++)
		fake_host_set_online(fake, cpu, false);
	fake_node_tick(machine->node);
	for (int cpu = 2; cpu <= 5; cpu++)
		fake_host_set_online(fake, cpu, cpu != 5);
	fake_node_tick(machine->node);
	for (int cpu = 0; cpu < 6; cpu++)
		assert_int_equal(socket_of(machine, cpu), expected[cpu]);
}

/* A stored history has its sockets under these names. */
static void packages_with_small_ids_keep_them(void **state)
{
	struct machine *machine = *state;

	grace(machine, (int[]){ 36, 8442, 0x10000024 }, 3);
	fake_node_tick(machine->node);
	assert_int_equal(socket_of(machine, 0), 36);
	assert_int_equal(socket_of(machine, 2), 8442);
	assert_int_equal(socket_of(machine, 4), 0);
}

static void grace_adds_the_gpus_traffic_and_flags_that_of_devices(void **state)
{
	struct machine *machine = *state;

	grace(machine, (int[]){ 0 }, 1);
	machine_add_pmu(machine, "nvidia_nvlink_c2c0_pmu_0", "0");
	machine_add_pmu(machine, "nvidia_nvlink_c2c1_pmu_0", "0");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "memory.read"), 32 * 1.8e8 + 2 * 4e10, 1e-6);
	assert_near(fake_node_value(machine->node, "memory.write"), 1.92e9 + 2 * 1e10, 1e-6);
	assert_int_equal(
		fake_node_result(machine->node, "memory.bandwidth", "socket", "socket0").flags,
		1 << FLAG_PARTIAL);
}

/* A mesh of HN-S nodes in each of two sockets. lacks is a further name that it does not have. */
static void graviton4(struct machine *machine, const char *lacks)
{
	const char *const absent[] = { "hnf_mc_reqs", "hnf_mc_retries", lacks };

	machine_identify(machine, "neoverse-v2", NULL, 0x41, 0xd4f);
	machine_add_cpus(machine, 2, 2, 1);
	machine_add_pmu(machine, "armv8_pmuv3_0", "0-1");
	machine_add_pmu(machine, "arm_cmn_0", "0");
	machine_add_pmu(machine, "arm_cmn_1", "1");
	for (int mesh = 0; mesh < 2; mesh++)
		for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
			fake_host_set(machine->node->fake, NULL, PMU_DIR "/arm_cmn_%d/events/%s",
				      mesh, absent[i]);
	fake_node_tick(machine->node);
}

static void graviton4_counts_requests_to_its_own_memory_less_retries(void **state)
{
	struct machine *machine = *state;

	graviton4(machine, "hns_mc_retries_local_sn");
	assert_near(on_socket(machine, "memory.bandwidth", "socket1"), 64 * 2.1e8, 1e-6);

	struct result node = fake_node_result(machine->node, "memory.bandwidth", "node", "node");

	assert_near(node.value, 2 * 64 * 2.1e8, 1e-6);
	assert_int_equal(node.flags, 0);
}

static void later_mesh_filters_its_retries_too(void **state)
{
	graviton4(*state, "hns_mc_retries_local");
	assert_near(on_socket(*state, "memory.bandwidth", "socket0"), 64 * 2.2e8, 1e-6);
}

/* Two sockets of three CCDs, each with one CPU, as a kernel shows them that takes a CCD for a die.
 */
static void genoa(struct machine *machine)
{
	machine_identify(machine, "zen4", "AuthenticAMD", 0x19, 0x11);
	machine_add_cpus(machine, 6, 2, 1);
	machine_add_pmu(machine, "cpu", NULL);
	machine_add_pmu(machine, "power", "0-5");
	machine_add_pmu(machine, "amd_df", "0-5");
	machine_add_pmu(machine, "amd_l3", "0-5");
}

static void amd_package_counts_once_however_many_ccds_show_it(void **state)
{
	struct machine *machine = *state;
	struct fake_node *node = machine->node;

	genoa(machine);
	fake_node_add_event(node, "joules", "power/energy-pkg/");
	fake_node_add_event(node, "misses", "amd_l3/event=0x04,umask=0x01/");
	fake_node_tick(node);
	assert_near(on_socket(machine, "power.package", "socket1"), 95, 1e-6);
	assert_near(on_socket(machine, "memory.read", "socket1"), 64 * 9e7, 1e-6);
	assert_near(fake_node_value(node, "event.joules"), 2 * 95, 1e-6);
	assert_near(fake_node_value(node, "event.misses"), 6 * 1e7, 1e-6);
}

static void amd_memory_controller_counts_once_however_many_ccds_show_it(void **state)
{
	struct machine *machine = *state;

	genoa(machine);
	for (int i = 0; i < 6 * 2; i++) {
		char *name = xasprintf("amd_umc_%d", i), *mask = xasprintf("%d", i / 2);

		machine_add_pmu(machine, name, mask);
		free(name);
		free(mask);
	}
	fake_node_tick(machine->node);
	assert_near(on_socket(machine, "memory.read", "socket0"), 2 * 64 * 9e7, 1e-6);
	assert_near(on_socket(machine, "memory.read", "socket1"), 2 * 64 * 9e7, 1e-6);
	assert_string_equal(fake_node_notes(machine->node), "");
}

static void intel_package_is_the_sum_of_its_dies(void **state)
{
	struct machine *machine = *state;

	server(machine);
	machine_add_pmu(machine, "power", "0,2,4,6");
	fake_node_tick(machine->node);
	assert_near(on_socket(machine, "power.package", "socket1"), 2 * 95, 1e-6);
}

static void expect_hbm(struct machine *machine, const char *first, const char *second)
{
	machine_x86(machine, "sapphirerapids", 6, 0x8f, 1, 1);
	machine_add_pmu(machine, "uncore_imc_0", "0");
	machine_add_pmu(machine, first, "0");
	machine_add_pmu(machine, second, "0");
	fake_node_tick(machine->node);
	assert_near(fake_node_value(machine->node, "memory.read"), 64 * 9e7 + 2 * 32 * 7e8, 1e-6);
	assert_near(fake_node_value(machine->node, "memory.write"), 64 * 3e7 + 2 * 32 * 2e8, 1e-6);
}

static void xeon_max_adds_its_hbm(void **state)
{
	expect_hbm(*state, "uncore_hbm_0", "uncore_hbm_1");
}

static void xeon_max_adds_its_hbm_where_the_kernel_has_no_name_for_it(void **state)
{
	expect_hbm(*state, "uncore_type_14_0", "uncore_type_14_1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(socket_is_the_sum_of_its_dies_and_channels_but_no_free_running_box),
		MACHINE_TEST(under_sub_numa_clustering_traffic_stays_with_the_socket),
		MACHINE_TEST(event_that_is_wanted_several_times_enters_each_total_once),
		MACHINE_TEST(box_with_an_empty_cpumask_is_left_out_with_a_reason),
		MACHINE_TEST(module_that_loads_late_is_noticed),
		MACHINE_TEST(packages_with_large_ids_are_numbered_in_order),
		MACHINE_TEST(socket_keeps_its_number_when_another_comes_online),
		MACHINE_TEST(packages_with_small_ids_keep_them),
		MACHINE_TEST(grace_adds_the_gpus_traffic_and_flags_that_of_devices),
		MACHINE_TEST(graviton4_counts_requests_to_its_own_memory_less_retries),
		MACHINE_TEST(later_mesh_filters_its_retries_too),
		MACHINE_TEST(amd_package_counts_once_however_many_ccds_show_it),
		MACHINE_TEST(amd_memory_controller_counts_once_however_many_ccds_show_it),
		MACHINE_TEST(intel_package_is_the_sum_of_its_dies),
		MACHINE_TEST(xeon_max_adds_its_hbm),
		MACHINE_TEST(xeon_max_adds_its_hbm_where_the_kernel_has_no_name_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
