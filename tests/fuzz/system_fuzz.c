/*
 * Any text in a file of /proc, /sys or a cgroup. The first byte picks the file. After a form feed
 * comes what it holds at the next read.
 */
#include "base/process.h"
#include "daemon/jobs/cgroup_meter.h"
#include "tests/support/fake_node.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <math.h>

#define CPU_DIR "/sys/devices/system/cpu"
#define MOST_CPUS 64 /* more only take longer */

static const char *const job_files[] = {
	"/proc/7/stat",
	"/proc/7/status",
	"/proc/7/cmdline",
	"/cg/job/cpu.stat",
	"/cg/job/memory.peak",
	"/cg/job/cpuset.cpus.effective",
	"/cg/job/slurm/cgroup.procs",
};

static const char *const node_files[] = {
	"/proc/stat",
	"/proc/meminfo",
	"/proc/vmstat",
	"/proc/cpuinfo",
	(CPU_DIR "/online"),
	(CPU_DIR "/cpu1/topology/thread_siblings_list"),
	(CPU_DIR "/cpu1/topology/physical_package_id"),
	"/sys/devices/system/node/online",
	"/sys/devices/system/node/node0/cpulist",
	(PMU_DIR "/box/type"),
	(PMU_DIR "/box/cpumask"),
	(PMU_DIR "/box/events/reads.scale"),
	(PMU_DIR "/box/events/reads.unit"),
	"/proc/net/dev",
};

static void read_job(struct fake_node *node, const char *path, const char *text)
{
	struct mounts mounts = { { [HIERARCHY_UNIFIED] = (char *)"/cg" } };
	struct cgroup_meter meter;
	struct idset cpus = { 0 };

	fake_host_set(node->fake, "7\n", "/cg/job/slurm/cgroup.procs");
	fake_host_set(node->fake, "7\n", "/cg/job/user/cgroup.procs");
	fake_host_set(node->fake, "Name:\ta\nUid:\t1\t1\t1\t1\n", "/proc/7/status");
	fake_host_set(node->fake, "7 (a) S 1", "/proc/7/stat");
	fake_host_set(node->fake, "a", "/proc/7/cmdline");
	fake_host_set(node->fake, "1", "/cg/job/memory.current");
	/* The files of keys and numbers share one parser. */
	fake_host_set(node->fake, text, "/cg/job/memory.stat");
	fake_host_set(node->fake, text, "/cg/job/cgroup.events");
	fake_host_set(node->fake, text, "%s", path);
	cgroup_meter_init(&meter);
	cgroup_meter_read(&meter, node->host, &mounts, "job", READ_FULL);
	assert(!isinf(meter.peak_bytes) && !(meter.peak_bytes < 0));
	cgroup_read_cpus(node->host, &mounts, "job", &cpus);
	free(cgroup_read_processes(node->host, "/cg/job").command);
	idset_free(&cpus);
}

/* So that /proc has to stand in for them. */
static int refuse_software(void *context, const struct perf_event_attr *attr, int cpu,
			   const struct perf_event_attr *members, size_t n_members)
{
	return attr->type == PERF_TYPE_SOFTWARE ? -EACCES : 0;
}

static void read_node(struct fake_node *node, const char *path, char *text)
{
	static const char *const metrics[] = { "cpu.busy", "memory.used", "cpu.page_faults",
					       "net.receive" };

	fake_host_add_cpu(node->fake, 0, 0, 0, "0-1");
	fake_host_add_cpu(node->fake, 1, 0, 0, "0-1");
	fake_host_add_pmu(node->fake, "box", 9, "cpumask", "0");
	fake_host_set(node->fake, "event=4", PMU_DIR "/box/events/reads");
	fake_host_set(node->fake, "", "/sys/class/net/eth0/device/vendor");
	fake_node_add_event(node, "reads", "box/reads/");
	node->fake->refuse = refuse_software;
	for (int i = 0; i < 2; i++) {
		fake_host_advance(node->fake, node->settings.interval_ns);
		if (text)
			fake_host_set(node->fake, strsep(&text, "\f"), "%s", path);
		if (!node->set)
			fake_node_scan(node);
		else
			meter_read(node->meter, host_now(node->host, CLOCK_MONOTONIC), INT64_MAX);
	}
	fake_node_tick(node);
	for (size_t i = 0; i < ARRAY_SIZE(metrics) && node->set->layout->topology.n_cpus; i++) {
		struct result result = fake_node_result(node, metrics[i], NULL, "node");

		assert(result.reason || (isfinite(result.value) && result.value >= 0));
	}
}

static bool lists_too_many(const char *text)
{
	char *first = xstrndup(text, strcspn(text, "\f"));
	struct idset ids = { 0 };
	struct error err;
	bool many = idset_parse(&ids, first, &err) == 0 && idset_count(&ids) > MOST_CPUS;

	idset_free(&ids);
	free(first);
	return many;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	size_t pick = (uint8_t)(*data - 'a') % (ARRAY_SIZE(job_files) + ARRAY_SIZE(node_files));
	char *text = fuzz_string(data + 1, size - 1);
	void *node;

	fake_node_setup(&node);
	if (pick < ARRAY_SIZE(job_files))
		read_job(node, job_files[pick], text);
	else if (!lists_too_many(text))
		read_node(node, node_files[pick - ARRAY_SIZE(job_files)], text);
	fake_node_teardown(&node);
	free(text);
	return 0;
}
