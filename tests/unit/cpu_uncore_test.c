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

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(socket_is_the_sum_of_its_dies_and_channels_but_no_free_running_box),
		MACHINE_TEST(under_sub_numa_clustering_traffic_stays_with_the_socket),
		MACHINE_TEST(event_that_is_wanted_several_times_enters_each_total_once),
		MACHINE_TEST(box_with_an_empty_cpumask_is_left_out_with_a_reason),
		MACHINE_TEST(module_that_loads_late_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
