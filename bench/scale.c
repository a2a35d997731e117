/*
 * Runs the daemon's sampler, shared memory and store on a fake host, with the default settings.
 * Prints the CPU nanoseconds for each tick, and the bytes by which its peak memory grew.
 */
#include "bench/bench.h"
#include "daemon/live/shm.h"
#include "daemon/sampling/sampler.h"
#include "source/scanner.h"
#include "store/write/store.h"
#include "tests/support/fake_host.h"

#include <string.h>

#define TICKS 600 /* enough to fill the ring, and for the store to compact twice */
#define TICKS_PER_FLUSH 5

/* The fake's time grows with the CPUs too, and would hide ours. Most goes into its /proc/stat. */
struct stopwatch {
	struct host_ops ops; /* the fake's, but for pread */
	const struct host_ops *fake_ops;
	int64_t spent_ns;
};

static ssize_t timed_pread(struct host *host, int fd, void *buffer, size_t size, off_t offset)
{
	struct stopwatch *stopwatch = (struct stopwatch *)host->ops;
	int64_t start_ns = bench_now(CLOCK_THREAD_CPUTIME_ID);
	ssize_t got = stopwatch->fake_ops->pread(host, fd, buffer, size, offset);

	stopwatch->spent_ns += bench_now(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return got;
}

static void on_new_set(void *shm, struct layout *layout, int64_t interval_ns)
{
	struct error error;

	bench_check(shm_prepare(shm, layout, interval_ns, &error), &error);
}

static void on_published(void *shm, struct ring *main)
{
	shm_publish(shm, main);
}

static void add_interval(void *store, const struct frame *from, const struct frame *to)
{
	store_add(store, from, to);
}

static void run_ticks(struct fake_host *fake, struct sampler *sampler, struct store *store)
{
	struct ring *ring = sampler_ring(sampler);
	struct error error;

	for (int flush = 0; flush < TICKS / TICKS_PER_FLUSH; flush++) {
		struct frame *from = ring_latest(ring, GRAIN_TICK, UINT64_MAX);

		for (int tick = 0; tick < TICKS_PER_FLUSH; tick++) {
			fake_host_advance(fake, SECOND_NS);
			sampler_tick(sampler);
		}

		struct frame *to = ring_latest(ring, GRAIN_TICK, UINT64_MAX);

		ring_visit(ring, from, to, true, add_interval, store);
		bench_check(store_flush(store, &error), &error);
		frame_unref(from);
		frame_unref(to);
	}
	if (store_stats(store).stored != TICKS)
		errx(1, "not every tick was stored");
}

/* Not getrusage(), whose peak starts at that of the program that started this one. */
static int64_t peak_bytes(void)
{
	struct text status = { 0 };
	struct error error;

	bench_check(host_read_file(host_linux(), "/proc/self/status", &status, &error), &error);

	int64_t kib = strtoll(strstr(status.data, "VmHWM:") + strlen("VmHWM:"), NULL, 10);

	text_free(&status);
	return kib * 1024;
}

static struct fake_host *make_host(int n_cpus)
{
	struct fake_host *fake = fake_host_new();

	for (int cpu = 0; cpu < n_cpus; cpu++) {
		fake_host_add_cpu(fake, cpu, cpu / 128, cpu / 32, NULL);
		fake_host_set_busy(fake, cpu, 0.5);
	}
	return fake;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: scale CPUS FOLDER");

	const struct settings settings = { .interval_ns = SECOND_NS, .defaults = true };
	const struct store_limits limits = { DAY_NS, 90 * DAY_NS, UINT64_C(2) << 30 };
	struct fake_host *fake = make_host((int)bench_number(argv[1]));
	struct stopwatch stopwatch = { *fake->host.ops, fake->host.ops };
	int64_t start_bytes = peak_bytes();

	stopwatch.ops.pread = timed_pread;
	fake->host.ops = &stopwatch.ops;

	struct scanner *scanner = scanner_new(&fake->host);
	struct source_set *set = scanner_scan(scanner, &settings);
	struct shm *shm = shm_new(argv[2], "scale");
	struct sampler *sampler =
		sampler_new(&fake->host, set, settings.interval_ns,
			    &(struct sampler_hooks){ shm, on_new_set, on_published });
	char *path = xasprintf("%s/history.db", argv[2]);
	struct store *store;
	struct error error;

	bench_check(store_open(path, "scale", &limits, &store, &error), &error);

	int64_t start_ns = bench_now(CLOCK_THREAD_CPUTIME_ID) - stopwatch.spent_ns;

	run_ticks(fake, sampler, store);
	printf("%f %lld\n",
	       (double)(bench_now(CLOCK_THREAD_CPUTIME_ID) - stopwatch.spent_ns - start_ns) / TICKS,
	       (long long)(peak_bytes() - start_bytes));
	store_close(store);
	sampler_free(sampler);
	shm_free(shm);
	source_set_free(set);
	scanner_free(scanner);
	fake_host_free(fake);
	free(path);
	return 0;
}
