/*
 * Runs the sampler with the default settings on a fake Skylake-SP of 256 CPUs, each with 8 general
 * counters. Prints its system calls on counters for each tick, and how many the turns need: a read
 * of each group, and one call to start each turn and one to end it.
 */
#include "bench/bench.h"
#include "daemon/sampling/sampler.h"
#include "source/scanner.h"
#include "tests/support/fake_host.h"

#define N_CPUS 256
#define N_TICKS 60
#define N_COUNTERS 10 /* with the fixed ones for instructions and cycles */

static int refuse(void *context, const struct perf_event_attr *attr, int cpu,
		  const struct perf_event_attr *members, size_t n_members)
{
	return attr->type == PERF_TYPE_RAW && n_members == N_COUNTERS ? -EINVAL : 0;
}

static struct fake_host *make_host(void)
{
	struct fake_host *fake = fake_host_new();

	for (int cpu = 0; cpu < N_CPUS; cpu++)
		fake_host_add_cpu(fake, cpu, cpu / 128, cpu / 128, NULL);
	fake->refuse = refuse;
	fake_host_set(fake, "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\n",
		      "/proc/cpuinfo");
	fake_host_add_pmu(fake, "cpu", PERF_TYPE_RAW, NULL, NULL);
	return fake;
}

static size_t count_turns(const struct source_set *set)
{
	size_t n = 0;

	ARRAY_FOR_EACH(queue, set->queues, set->n_queues)
		ARRAY_FOR_EACH(entry, queue->entries, queue->n_entries)
			n += entry->role != TURN_RESIDENT;
	return n;
}

int main(void)
{
	const struct settings settings = { .interval_ns = SECOND_NS, .defaults = true };
	struct fake_host *fake = make_host();
	struct scanner *scanner = scanner_new(&fake->host);
	struct source_set *set = scanner_scan(scanner, &settings);

	fake->n_perf_reads = 0;

	struct sampler *sampler =
		sampler_new(&fake->host, set, settings.interval_ns, &(struct sampler_hooks){ 0 });
	size_t n_groups = fake->n_perf_reads; /* it has taken a baseline of each */
	int64_t now_ns = host_now(&fake->host, CLOCK_MONOTONIC);

	fake->n_perf_reads = fake->n_perf_ioctls = 0;
	for (int64_t end_ns = now_ns + N_TICKS * SECOND_NS; now_ns <= end_ns;) {
		int64_t due_ns = sampler_tick(sampler);

		fake_host_advance(fake, due_ns - now_ns);
		now_ns = due_ns;
	}
	if (!count_turns(set))
		errx(1, "nothing takes turns");
	printf("%f %zu\n", (double)(fake->n_perf_reads + fake->n_perf_ioctls) / N_TICKS,
	       n_groups + 2 * count_turns(set));
	sampler_free(sampler);
	source_set_free(set);
	scanner_free(scanner);
	fake_host_free(fake);
	return 0;
}
