/* doctor on fake machines: each cause is found by a real scan, and gets the remedy that fits. */
#include "client/diagnose/diagnosis.h"
#include "client/diagnose/probe.h"
#include "tests/support/fake_node.h"
#include "tests/support/snapshot.h"

#define PERFMON (UINT64_C(1) << 38)
#define INTEL(model) "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: " #model "\n"
#define BARE_METAL INTEL(94) "flags\t\t: fpu sse2\n"
#define GUEST INTEL(94) "flags\t\t: fpu hypervisor lahf_lm\n"
#define HASWELL INTEL(60)

struct doctor_result {
	struct diagnosis diagnosis;
	const struct metric_status *status;
	struct cause cause;
};

static struct fake_host *add_machine(struct fake_node *node, const char *cpuinfo, bool has_pmu)
{
	for (int cpu = 0; cpu < 4; cpu++)
		fake_host_add_cpu(node->fake, cpu, 0, 0, NULL);
	fake_host_set(node->fake, cpuinfo, "/proc/cpuinfo");
	if (has_pmu)
		fake_host_add_pmu(node->fake, "cpu", PERF_TYPE_RAW, NULL, NULL);
	return node->fake;
}

/* What doctor says of one metric. It replaces what *diagnosis held. */
static void diagnose(struct doctor_result *result, struct fake_node *node, const char *metric)
{
	struct probe *probe = probe_open_local(node->host, &node->settings);
	struct series_set observation = { 0 };
	struct machine_info machine;
	struct error err;

	assert_ok(probe->ops->sample(probe, &observation, &err));
	probe_close(probe);
	assert_int_equal(fake_host_open_fds(node->fake), 0);
	machine_read(&machine, node->host);
	diagnosis_free(&result->diagnosis);
	*result = (struct doctor_result){ diagnosis_make(&observation, &machine, true) };
	machine_free(&machine);
	series_set_free(&observation);
	for (size_t i = 0; i < result->diagnosis.n_statuses; i++)
		if (strcmp(result->diagnosis.statuses[i].metric, metric) == 0)
			result->status = &result->diagnosis.statuses[i];
	check_that(result->status, "nothing is said of %s", metric);
	if (result->status->cause >= 0)
		result->cause = result->diagnosis.causes[result->status->cause];
}

static void assert_remedy(struct fake_node *node, const char *metric, const char *reason,
			  const char *words)
{
	struct doctor_result result = { 0 };

	diagnose(&result, node, metric);
	assert_false(result.status->available);
	assert_contains(result.cause.reason, reason);
	assert_contains(result.cause.remedy, words);
	diagnosis_free(&result.diagnosis);
}

static int refuse_all(void *context, const struct perf_event_attr *attr, int cpu,
		      const struct perf_event_attr *members, size_t n)
{
	return *(const int *)context;
}

static void deny(struct fake_host *fake, const int *status, const char *paranoid,
		 uint64_t capabilities)
{
	fake->context = (void *)status;
	fake->refuse = refuse_all;
	fake->capabilities = capabilities;
	fake_host_set(fake, paranoid, "/proc/sys/kernel/perf_event_paranoid");
}

static void the_remedy_for_a_denial_follows_the_level_and_the_capabilities(void **state)
{
	static const int status = -EACCES;
	struct fake_node *node = *state;
	struct fake_host *fake = add_machine(node, BARE_METAL, true);

	deny(fake, &status, "2", 0);
	assert_remedy(node, "cpu.migrations", "denied", "ordinary user, grant CAP_PERFMON");
	deny(fake, &status, "4", 0);
	assert_remedy(node, "cpu.migrations", "denied", "paranoid=2' and grant CAP_PERFMON");
	deny(fake, &status, "3", PERFMON);
	assert_remedy(node, "cpu.migrations", "denied", "CAP_PERFMON is held, but");
}

static void a_denial_in_spite_of_privilege_is_traced_to_its_sandbox(void **state)
{
	static const int status = -EPERM;
	struct fake_node *node = *state;
	struct fake_host *fake = add_machine(node, BARE_METAL, true);

	deny(fake, &status, "2", UINT64_MAX);
	fake_host_set(fake, "Name:\thwtally\nSeccomp:\t0\n", "/proc/self/status");
	fake_host_set(fake, "         0          0 4294967295\n", "/proc/self/uid_map");
	assert_remedy(node, "cpu.migrations", "denied", "SELinux or AppArmor");
	fake_host_set(fake, "Seccomp_filters:\t0\nSeccomp:\t2\n", "/proc/self/status");
	assert_remedy(node, "cpu.migrations", "denied", "SystemCallFilter=");
	fake_host_set(fake, "", "/run/.containerenv");
	assert_remedy(node, "cpu.migrations", "denied", "podman container with CAP_PERFMON");
	deny(fake, &status, "3", 0);
	assert_remedy(node, "cpu.migrations", "denied", "podman container with CAP_SYS_ADMIN");
	fake_host_set(fake, "         0       1000          1\n", "/proc/self/uid_map");
	assert_remedy(node, "cpu.migrations", "denied", "user namespace");
}

static int refuse_hardware(void *context, const struct perf_event_attr *attr, int cpu,
			   const struct perf_event_attr *members, size_t n)
{
	return attr->type == PERF_TYPE_SOFTWARE ? 0 : -ENOENT;
}

static void missing_counters_are_traced_to_the_hypervisor_or_the_driver(void **state)
{
	struct fake_node *node = *state;
	struct fake_host *fake = add_machine(node, GUEST, false);

	fake->refuse = refuse_hardware;
	assert_remedy(node, "cpu.ipc", "unsupported", "-cpu host");
	fake_host_set(fake, BARE_METAL, "/proc/cpuinfo");
	assert_remedy(node, "cpu.ipc", "unsupported", "dmesg");
	fake_host_set(fake, NULL, "/proc/sys/kernel/perf_event_paranoid");
	assert_remedy(node, "cpu.ipc", "unsupported", "CONFIG_PERF_EVENTS");

	fake_host_add_pmu(fake, "cpu", PERF_TYPE_RAW, NULL, NULL);
	assert_remedy(node, "power.package", "unsupported", "'modprobe rapl'");
	assert_remedy(node, "memory.read", "unsupported", "'modprobe intel-uncore'");
	fake_host_set(fake, GUEST, "/proc/cpuinfo");
	assert_remedy(node, "power.package", "unsupported", "on its host");
}

static void what_no_change_would_bring_gets_no_remedy(void **state)
{
	struct fake_node *node = *state;
	struct doctor_result result = { 0 };

	add_machine(node, HASWELL, true);
	diagnose(&result, node, "cpu.flops");
	assert_contains(result.cause.reason, "unsupported");
	assert_null(result.cause.remedy);
	diagnosis_free(&result.diagnosis);
}

static double starve_from_cpu(void *context, const struct perf_event_attr *members, size_t n,
			      int cpu)
{
	return cpu < *(int *)context;
}

static void a_group_that_opens_but_never_runs_is_not_available(void **state)
{
	struct fake_node *node = *state;
	struct fake_host *fake = add_machine(node, BARE_METAL, true);
	struct doctor_result result = { 0 };
	static int first_starved;

	node->settings.defaults = false;
	fake_node_add_event(node, "mine", "r01");
	fake->context = &first_starved;
	fake->running = starve_from_cpu;
	fake_host_set(fake, "1\n", "/proc/sys/kernel/nmi_watchdog");
	assert_remedy(node, "event.mine", "not_scheduled", "kernel.nmi_watchdog=0");
	fake_host_set(fake, "0\n", "/proc/sys/kernel/nmi_watchdog");
	assert_remedy(node, "event.mine", "not_scheduled", "another program");

	first_starved = 2;
	diagnose(&result, node, "event.mine");
	assert_true(result.status->available);
	assert_contains(result.status->scopes, "cpu2-3");

	first_starved = 4;
	diagnose(&result, node, "event.mine");
	assert_true(result.status->available && result.status->cause < 0);
	/* All the built-in metrics are off for one cause, which the machine cannot mend. */
	assert_int_equal(result.diagnosis.n_causes, 1);
	assert_null(result.diagnosis.causes->remedy);
	diagnosis_free(&result.diagnosis);
}

static void a_sleeping_cpu_is_no_fault_but_an_implausible_one_is(void **state)
{
	struct series_set observation = { 0 };

	snapshot_put(&observation, 1, "cpu.ipc", "cpu0", (struct result){ 1.5 });
	snapshot_put(&observation, 1, "cpu.ipc", "cpu1",
		     (struct result){ .reason = REASON_UNDEFINED });
	snapshot_put(&observation, 1, "cpu.cycles", "cpu0", (struct result){ 3e9 });
	snapshot_put(&observation, 1, "cpu.cycles", "cpu1",
		     (struct result){ 395, .flags = 1U << FLAG_IMPLAUSIBLE });

	struct diagnosis diagnosis = diagnosis_make(&observation, NULL, false);

	assert_int_equal(diagnosis.n_statuses, 2);
	assert_int_equal(diagnosis.statuses[0].cause, -1);
	assert_string_equal(diagnosis.statuses[1].scopes, "cpu1");
	assert_string_equal(diagnosis.causes[diagnosis.statuses[1].cause].reason, "implausible");
	diagnosis_free(&diagnosis);
	series_set_free(&observation);
}

static void devices_are_named_and_an_idle_or_removed_one_is_no_fault(void **state)
{
	struct series_set observation = { 0 };
	static const struct {
		const char *metric, *scope;
		enum reason reason;
	} values[] = {
		{ "disk.latency", "disk:sda", REASON_UNDEFINED },
		{ "fs.size", "fs:/", REASON_NONE },
		{ "fs.size", "fs:/gone", REASON_OFFLINE },
		{ "fs.size", "fs:/a\\,b", REASON_DENIED },
		{ "fs.size", "fs:/data2", REASON_DENIED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		snapshot_put(&observation, 1, values[i].metric, values[i].scope,
			     (struct result){ .reason = values[i].reason });
	struct diagnosis diagnosis = diagnosis_make(&observation, NULL, false);

	assert_int_equal(diagnosis.n_statuses, 2);
	assert_int_equal(diagnosis.statuses[0].cause, -1);
	assert_string_equal(diagnosis.statuses[1].scopes, "fs:/a\\,b,fs:/data2");
	diagnosis_free(&diagnosis);
	series_set_free(&observation);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_NODE_TEST(the_remedy_for_a_denial_follows_the_level_and_the_capabilities),
		FAKE_NODE_TEST(a_denial_in_spite_of_privilege_is_traced_to_its_sandbox),
		FAKE_NODE_TEST(missing_counters_are_traced_to_the_hypervisor_or_the_driver),
		FAKE_NODE_TEST(what_no_change_would_bring_gets_no_remedy),
		FAKE_NODE_TEST(a_group_that_opens_but_never_runs_is_not_available),
		cmocka_unit_test(devices_are_named_and_an_idle_or_removed_one_is_no_fault),
		cmocka_unit_test(a_sleeping_cpu_is_no_fault_but_an_implausible_one_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
