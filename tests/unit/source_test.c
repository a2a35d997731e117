/* From a fake kernel's counts to values: sums, scaling, gaps, hotplug and refusals. */
#include "tests/support/fake_node.h"

#include <linux/capability.h>

#define CPU_TYPE 4

static void add_cpus(struct fake_node *node, int n)
{
	for (int cpu = 0; cpu < n; cpu++)
		fake_host_add_cpu(node->fake, cpu, 0, 0, NULL);
}

/* Only [events], so that the built-in hardware metrics stay out of the way. */
static void add_raw_events(struct fake_node *node)
{
	fake_host_add_pmu(node->fake, "cpu", CPU_TYPE, NULL, NULL);
	node->settings.defaults = false;
	fake_node_add_event(node, "work", "r01");
	fake_node_add_event(node, "time", "r02");
	fake_node_add_metric(node, "ratio", "work / event.time");
}

static void assert_missing(struct result result, enum reason reason)
{
	assert_string_equal(reason_name(result.reason), reason_name(reason));
	assert_true(isnan(result.value));
	assert_true(result.detail && *result.detail);
}

/* CPU 0 is slow but efficient, so a mean of ratios would be far from the ratio of sums. */
static double lopsided_rate(void *context, const struct perf_event_attr *attr, int cpu)
{
	if (attr->config == 1)
		return cpu == 0 ? 100000 : 1000;
	return cpu == 0 ? 10 : 2000;
}

static double starve_time_on_cpu_3(void *context, const struct perf_event_attr *members, size_t n,
				   int cpu)
{
	return cpu == 3 && members[n - 1].config == 2 ? 0 : 1;
}

/* 256 CPUs numbered 0, 3, 6 ... in 4 sockets of 2 NUMA nodes, with pairs sharing a core. */
static void add_large_node(struct fake_node *node)
{
	for (int i = 0; i < 256; i++) {
		char *siblings = xasprintf("%d,%d", i / 2 * 6, i / 2 * 6 + 3);

		fake_host_add_cpu(node->fake, 3 * i, i / 64, i / 32, siblings);
		free(siblings);
	}
	add_raw_events(node);
	node->fake->rate = lopsided_rate;
}

static void node_values_are_ratios_of_sums(void **state)
{
	struct fake_node *node = *state;

	add_large_node(node);
	fake_node_tick(node);
	assert_near(fake_node_value(node, "event.work"), 355000, 1e-6);
	assert_near(fake_node_value(node, "ratio"), 355000.0 / 510010, 1e-6);
	assert_near(fake_node_result(node, "ratio", "socket", "socket0").value, 163000.0 / 126010,
		    1e-6);
	assert_near(fake_node_result(node, "ratio", "socket", "socket3").value, 0.5, 1e-6);
	assert_near(fake_node_result(node, "event.work", "numa", "numa7").value, 32000, 1e-6);
	assert_near(fake_node_result(node, "event.work", "core", "core0").value, 101000, 1e-6);
	assert_near(fake_node_result(node, "event.work", "cpu", "cpu765").value, 1000, 1e-6);
	assert_near(fake_node_result(node, "event.work", NULL, "socket1-2").value, 128000, 1e-6);
	assert_near(fake_node_result(node, "event.work", NULL, "cpu0,cpu6").value, 101000, 1e-6);
}

static void group_that_never_ran_is_null_and_left_out_of_ratios(void **state)
{
	struct fake_node *node = *state;

	add_large_node(node);
	node->fake->running = starve_time_on_cpu_3;
	fake_node_tick(node);
	assert_missing(fake_node_result(node, "event.time", "cpu", "cpu3"), REASON_NOT_SCHEDULED);
	assert_missing(fake_node_result(node, "ratio", "cpu", "cpu3"), REASON_NOT_SCHEDULED);

	struct result whole = fake_node_result(node, "ratio", "node", "node");

	assert_near(whole.value, 354000.0 / 508010, 1e-6);
	assert_near(whole.coverage, 255.0 / 256, 1e-6);
}

static double running_share(void *context, const struct perf_event_attr *members, size_t n, int cpu)
{
	return *(double *)context;
}

static struct result tick_running(struct fake_node *node, double share)
{
	node->fake->context = &share;
	node->fake->running = running_share;
	fake_node_tick(node);
	node->fake->running = NULL;
	node->fake->context = NULL;
	return fake_node_result(node, "event.work", "node", "node");
}

static void multiplexed_counts_are_scaled_and_unscheduled_time_is_carried(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 1);
	add_raw_events(node);
	struct result quarter = tick_running(node, 0.25);

	assert_near(quarter.value, 1000, 1e-6);
	assert_near(quarter.coverage, 0.25, 1e-6);
	assert_missing(tick_running(node, 0), REASON_NOT_SCHEDULED);

	struct result after = tick_running(node, 1);

	assert_near(after.value, 1000, 1e-6);
	assert_near(after.count, 2000, 1e-6);
	assert_near(after.coverage, 0.5, 1e-6);
}

static void long_starvation_is_a_gap(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 1);
	add_raw_events(node);
	for (int i = 0; i < 8; i++)
		assert_missing(tick_running(node, 0), REASON_NOT_SCHEDULED);
	assert_near(tick_running(node, 1).count, 1000, 0.003); /* whole counts from a third of it */
}

static double scripted_rate(void *context, const struct perf_event_attr *attr, int cpu)
{
	return *(double *)context;
}

static void counter_that_goes_back_or_leaps_is_lost(void **state)
{
	struct fake_node *node = *state;
	const double faults[] = { -500, 0x1p63 };
	double rate = 4096;

	add_cpus(node, 1);
	add_raw_events(node);
	node->fake->context = &rate;
	node->fake->rate = scripted_rate;
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		fake_node_tick(node);
		assert_near(fake_node_value(node, "event.work"), 4096, 1e-6);
		rate = faults[i];
		fake_node_tick(node);
		assert_missing(fake_node_result(node, "event.work", "node", "node"), REASON_LOST);
		rate = 4096;
	}
	fake_node_tick(node);
	assert_int_equal(node->to->words[ROW_COUNTERS], 3 * 4096);
}

static void zero_over_zero_is_undefined(void **state)
{
	struct fake_node *node = *state;
	double rate = 0;

	add_cpus(node, 2);
	add_raw_events(node);
	node->fake->context = &rate;
	node->fake->rate = scripted_rate;
	fake_node_tick(node);
	assert_true(fake_node_value(node, "event.work") == 0);
	assert_missing(fake_node_result(node, "ratio", "node", "node"), REASON_UNDEFINED);
}

static void offline_cpu_has_a_gap_and_comes_back(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 4);
	fake_node_tick(node);
	uint64_t id = node->to->layout->id;

	fake_host_set_online(node->fake, 3, false);
	for (int i = 0; i < 2; i++) {
		fake_node_tick(node);
		assert_missing(fake_node_result(node, "cpu.page_faults", "cpu", "cpu3"),
			       REASON_OFFLINE);
		assert_missing(fake_node_result(node, "cpu.busy", "cpu", "cpu3"), REASON_OFFLINE);
		assert_near(fake_node_value(node, "cpu.page_faults"), 3000, 1e-6);
	}
	fake_host_set_online(node->fake, 3, true);
	fake_node_tick(node);
	assert_near(fake_node_result(node, "cpu.page_faults", "cpu", "cpu3").value, 1000, 1e-6);
	assert_int_equal(node->to->layout->id, id);
}

static void quick_off_and_on_reopens_that_cpu_alone(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 4);
	add_raw_events(node);
	fake_node_tick(node);
	size_t opens = node->fake->n_perf_opens;

	fake_host_set_online(node->fake, 1, false);
	fake_host_set_online(node->fake, 1, true);
	for (int i = 0; i < 3; i++)
		fake_node_tick(node);
	assert_near(fake_node_result(node, "event.work", "cpu", "cpu1").value, 1000, 1e-6);
	assert_int_equal(node->fake->n_perf_opens - opens, 2);
}

static int fail_work_once(void *context, const struct perf_event_attr *leader, int cpu)
{
	int *outcome = context;
	int once = leader->type == CPU_TYPE ? *outcome : 1;

	if (leader->type == CPU_TYPE)
		*outcome = 1;
	return once;
}

static void failed_or_empty_read_is_one_gap(void **state)
{
	struct fake_node *node = *state;
	const int outcomes[] = { -EIO, 0 };
	int outcome = 1;

	add_cpus(node, 1);
	add_raw_events(node);
	fake_node_add_event(node, "faults", "page-faults");
	node->fake->context = &outcome;
	node->fake->fail_read = fail_work_once;
	fake_node_tick(node);
	for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++) {
		outcome = outcomes[i];
		fake_node_tick(node);
		assert_missing(fake_node_result(node, "event.work", "node", "node"), REASON_LOST);
		assert_near(fake_node_value(node, "event.faults"), 1000, 1e-6);
		fake_node_tick(node);
		assert_near(fake_node_value(node, "event.work"), 1000, 1e-6);
	}
}

static void totals_survive_a_change_of_layout(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 2);
	fake_node_tick(node);
	fake_node_add_event(node, "minor-faults", "minor-faults");
	fake_node_scan(node);
	fake_node_tick(node);
	frame_unref(node->from);
	node->from = NULL;
	assert_near(fake_node_result(node, "cpu.page_faults", "node", "node").count, 4000, 1e-6);
	assert_near(fake_node_result(node, "event.minor-faults", "node", "node").count, 2000, 1e-6);
}

static void proc_gives_busy_share_and_memory(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 2);
	fake_host_set_busy(node->fake, 1, 0.5);
	fake_node_tick(node);
	assert_near(fake_node_value(node, "cpu.busy"), 0.25, 1e-9);
	assert_near(fake_node_result(node, "cpu.busy", "cpu", "cpu1").value, 0.5, 1e-9);
	assert_near(fake_node_result(node, "memory.used", "cpu", "node").value, 1 << 30, 1e-9);
}

static void proc_keeps_its_own_period_under_a_short_interval(void **state)
{
	struct fake_node *node = *state;
	int fresh = 0;

	add_cpus(node, 1);
	node->settings.interval_ns = 10 * MS_NS;
	for (int i = 0; i < 100; i++) {
		fake_node_tick(node);
		fresh += !fake_node_result(node, "cpu.busy", "node", "node").reason;
	}
	assert_int_equal(fresh, 10);
}

static int refuse_all(void *context, const struct perf_event_attr *attr, int cpu,
		      const struct perf_event_attr *members, size_t n)
{
	return -EACCES;
}

static void without_permission_proc_stands_in_and_the_rest_is_denied(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 2);
	node->fake->refuse = refuse_all;
	node->fake->capabilities = 0;
	fake_host_set(node->fake, "pgfault_other 3\npgfault 7\n", "/proc/vmstat");
	fake_node_scan(node);
	fake_host_set(node->fake, "pgfault_other 3\npgfault 507\n", "/proc/vmstat");
	fake_node_tick(node);
	assert_near(fake_node_value(node, "cpu.page_faults"), 500, 1e-9);
	assert_near(fake_node_value(node, "cpu.context_switches"), 1000, 1e-9);

	struct result denied = fake_node_result(node, "cpu.migrations", "node", "node");

	assert_missing(denied, REASON_DENIED);
	assert_contains(denied.detail, "needs CAP_PERFMON");
}

static void at_paranoid_3_the_advice_is_not_cap_perfmon(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 1);
	node->fake->refuse = refuse_all;
	node->fake->capabilities = UINT64_C(1) << CAP_PERFMON;
	fake_host_set(node->fake, "3\n", "/proc/sys/kernel/perf_event_paranoid");
	fake_node_tick(node);

	const char *detail = fake_node_result(node, "cpu.migrations", "node", "node").detail;

	assert_contains(detail, "CAP_SYS_ADMIN");
	assert_contains(detail, "set it to 2");
	assert_null(strstr(detail, "CAP_PERFMON"));
}

static int refuse_hardware(void *context, const struct perf_event_attr *attr, int cpu,
			   const struct perf_event_attr *members, size_t n)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config != 11 ? 0 : -ENOENT;
}

static void event_that_cannot_be_opened_stops_no_other(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 2);
	node->fake->refuse = refuse_hardware;
	fake_host_add_pmu(node->fake, "uncore_empty", 20, "cpumask", "\n");
	fake_node_add_event(node, "cycles", "cycles");
	fake_node_add_event(node, "cgroups", "cgroup-switches");
	fake_node_add_event(node, "absent", "uncore_imc/cas_count_read/");
	fake_node_add_event(node, "maskless", "uncore_empty/event=1/");
	fake_node_add_event(node, "minor", "minor-faults");
	fake_node_add_metric(node, "both", "minor + absent");
	fake_node_tick(node);
	assert_near(fake_node_value(node, "event.minor"), 2000, 1e-6);
	assert_contains(fake_node_result(node, "event.cycles", "cpu", "cpu1").detail,
			"virtual machine");
	assert_missing(fake_node_result(node, "event.cgroups", "node", "node"), REASON_UNSUPPORTED);
	assert_contains(fake_node_result(node, "event.maskless", "node", "node").detail, "no CPU");
	assert_contains(fake_node_result(node, "both", "node", "node").detail,
			"no PMU 'uncore_imc'");
}

static void low_descriptor_limit_names_the_number_needed(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 256);
	node->fake->fd_limit = 1024;
	fake_node_tick(node);
	assert_in_range(fake_host_open_fds(node->fake), 400, 1024 - 500);
	assert_near(fake_node_result(node, "cpu.page_faults", "cpu", "cpu0").value, 1000, 1e-6);

	struct result last = fake_node_result(node, "cpu.page_faults", "cpu", "cpu255");

	assert_missing(last, REASON_DENIED);
	assert_contains(last.detail, "raise it to 2054");
}

static int refuse_third_member_on_cpu_1(void *context, const struct perf_event_attr *attr, int cpu,
					const struct perf_event_attr *members, size_t n)
{
	return cpu == 1 && n == 2 ? -EMFILE : 0;
}

static void half_built_group_is_closed_and_named(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 2);
	node->fake->refuse = refuse_third_member_on_cpu_1;
	fake_node_tick(node);
	assert_string_equal(fake_node_result(node, "cpu.migrations", "cpu", "cpu1").detail,
			    "cannot open page-faults on CPU 1: Too many open files");
	assert_int_equal(fake_host_open_events(node->fake, PERF_TYPE_SOFTWARE), 3);
	assert_true(node->set->retry);
}

static void boxes_are_opened_once_and_summed_by_socket(void **state)
{
	struct fake_node *node = *state;
	const char *const boxes[] = { "uncore_imc_0", "uncore_imc_4", "uncore_imc_free_running_0" };

	for (int cpu = 0; cpu < 8; cpu++)
		fake_host_add_cpu(node->fake, cpu, cpu / 4, cpu / 2, NULL);
	for (uint32_t i = 0; i < ARRAY_SIZE(boxes); i++) {
		fake_host_add_pmu(node->fake, boxes[i], 20 + i, "cpumask", "0,2,4,6\n");
		fake_host_set(node->fake, "event=0x04,umask=0x03\n", PMU_DIR "/%s/events/read",
			      boxes[i]);
		fake_host_set(node->fake, "6.103515625e-5\n", PMU_DIR "/%s/events/read.scale",
			      boxes[i]);
		fake_host_set(node->fake, "MiB\n", PMU_DIR "/%s/events/read.unit", boxes[i]);
	}
	node->settings.defaults = false;
	fake_node_add_event(node, "read", "uncore_imc/read/");
	fake_node_tick(node);
	assert_int_equal(fake_host_open_fds(node->fake), 8);
	assert_near(fake_node_result(node, "event.read", "numa", "socket1").value, 4 * 64000, 1e-6);
	assert_string_equal(catalog_find(&node->to->layout->catalog, "event.read")->unit, "B/s");
}

static void ratio_over_part_of_a_socket_is_missing(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 4);
	add_raw_events(node);
	fake_host_add_pmu(node->fake, "box", 20, "cpumask", "0\n");
	fake_node_add_event(node, "bytes", "box/event=3/");
	fake_node_add_metric(node, "per_byte", "time / bytes");
	fake_node_tick(node);
	assert_near(fake_node_value(node, "per_byte"), 4, 1e-6);
	node->fake->running = starve_time_on_cpu_3;
	fake_node_tick(node);
	assert_missing(fake_node_result(node, "per_byte", "node", "node"), REASON_NOT_SCHEDULED);
}

static void pause_closes_hardware_events_only(void **state)
{
	struct fake_node *node = *state;

	add_cpus(node, 2);
	add_raw_events(node);
	fake_node_add_event(node, "faults", "page-faults");
	fake_node_tick(node);
	node->settings.paused = true;
	fake_node_scan(node);
	assert_int_equal(fake_host_open_events(node->fake, CPU_TYPE), 0);
	fake_node_tick(node);
	assert_missing(fake_node_result(node, "ratio", "node", "node"), REASON_PAUSED);
	assert_near(fake_node_value(node, "event.faults"), 2000, 1e-6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_NODE_TEST(node_values_are_ratios_of_sums),
		FAKE_NODE_TEST(group_that_never_ran_is_null_and_left_out_of_ratios),
		FAKE_NODE_TEST(multiplexed_counts_are_scaled_and_unscheduled_time_is_carried),
		FAKE_NODE_TEST(long_starvation_is_a_gap),
		FAKE_NODE_TEST(counter_that_goes_back_or_leaps_is_lost),
		FAKE_NODE_TEST(zero_over_zero_is_undefined),
		FAKE_NODE_TEST(offline_cpu_has_a_gap_and_comes_back),
		FAKE_NODE_TEST(quick_off_and_on_reopens_that_cpu_alone),
		FAKE_NODE_TEST(failed_or_empty_read_is_one_gap),
		FAKE_NODE_TEST(totals_survive_a_change_of_layout),
		FAKE_NODE_TEST(proc_gives_busy_share_and_memory),
		FAKE_NODE_TEST(proc_keeps_its_own_period_under_a_short_interval),
		FAKE_NODE_TEST(without_permission_proc_stands_in_and_the_rest_is_denied),
		FAKE_NODE_TEST(at_paranoid_3_the_advice_is_not_cap_perfmon),
		FAKE_NODE_TEST(event_that_cannot_be_opened_stops_no_other),
		FAKE_NODE_TEST(low_descriptor_limit_names_the_number_needed),
		FAKE_NODE_TEST(half_built_group_is_closed_and_named),
		FAKE_NODE_TEST(boxes_are_opened_once_and_summed_by_socket),
		FAKE_NODE_TEST(ratio_over_part_of_a_socket_is_missing),
		FAKE_NODE_TEST(pause_closes_hardware_events_only),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
