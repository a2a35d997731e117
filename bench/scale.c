/*
 * Runs the daemon's sampler, shared memory and store on a fake host, with the default settings.
 * DEVICES gives the host that many times 64 disks, 16 RDMA ports and 200 mounts, all of them busy.
 * Prints the CPU nanoseconds for each tick, and the bytes by which its peak memory grew.
 */
#include "bench/bench.h"
#include "daemon/live/shm.h"
#include "daemon/sampling/sampler.h"
#include "source/scanner.h"
#include "store/write/store.h"
#include "tests/support/fake_host.h"

#include <string.h>
#include <sys/sysmacros.h>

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

#define DISKS 64
#define PORTS 16
#define MOUNTS 200 /* every second one is NFS, and the others are local */
#define PORT "/sys/class/infiniband/mlx5_%d/ports/1/"

static int n_device_sets;

static void add_devices(struct fake_host *fake)
{
	struct text mounts = { 0 };

	for (int i = 0; i < n_device_sets * DISKS; i++)
		fake_host_set(fake, "1", "/sys/block/vd%d/size", i);
	for (int i = 0; i < n_device_sets * PORTS; i++) {
		fake_host_set(fake, "4: ACTIVE\n", PORT "state", i);
		fake_host_set(fake, "0\n", PORT "counters/symbol_error", i);
		fake_host_set(fake, "0\n", PORT "counters/port_xmit_wait", i);
	}
	for (int i = 0; i < n_device_sets * MOUNTS; i++) {
		char *space = xasprintf("%ju 4096000 1024000 100 50",
					(uintmax_t)makedev(0, (unsigned int)i + 1));

		text_printf(&mounts, "1 0 0:%d / /mnt/%d rw - %s s:/x rw\n", i + 1, i,
			    i % 2 ? "xfs" : "nfs");
		fake_host_set(fake, space, "/space/mnt/%d", i);
		free(space);
	}
	fake_host_set(fake, mounts.data, "/proc/self/mountinfo");
	text_free(&mounts);
}

/* Its time is the fake's. */
static void move_counters(struct fake_host *fake)
{
	int64_t start_ns = bench_now(CLOCK_THREAD_CPUTIME_ID);
	struct text disks = { 0 }, nfs = { 0 };
	static int count;

	for (int i = 0; i < n_device_sets * DISKS; i++, count += count % 47 + 1)
		text_printf(&disks, "8 %d vd%d %d 0 %d %d 0 0 0 0 0 0 0\n", i, i, count, count,
			    count);
	for (int i = 0; i < n_device_sets * MOUNTS; i += 2, count += count % 47 + 1)
		text_printf(&nfs,
			    "device s:/x mounted on /mnt/%d with fstype nfs statvers=1.1\n"
			    "\tbytes:\t0 0 0 0 %d %d 0 0\n\tper-op statistics\n"
			    "\tREAD: %d 0 0 0 0 0 %d 0\n",
			    i, count, count, count, count);
	for (int i = 0; i < n_device_sets * PORTS; i++, count += count % 47 + 1) {
		char *words = xasprintf("%d\n", count);

		fake_host_set(fake, words, PORT "counters/port_rcv_data", i);
		fake_host_set(fake, words, PORT "counters/port_xmit_data", i);
		free(words);
	}
	fake_host_set(fake, disks.data, "/proc/diskstats");
	fake_host_set(fake, nfs.data, "/proc/self/mountstats");
	text_free(&disks);
	text_free(&nfs);
	((struct stopwatch *)fake->host.ops)->spent_ns +=
		bench_now(CLOCK_THREAD_CPUTIME_ID) - start_ns;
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
			if (n_device_sets)
				move_counters(fake);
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
	add_devices(fake);
	return fake;
}

int main(int argc, char **argv)
{
	if (argc != 3 && argc != 4)
		errx(2, "usage: scale CPUS FOLDER [DEVICES]");
	n_device_sets = argc == 4 ? (int)bench_number(argv[3]) : 0;

	const struct settings settings = { .interval_ns = SECOND_NS, .defaults = true };
	const struct store_limits limits = { DAY_NS, 90 * DAY_NS, UINT64_C(2) << 30 };
	struct fake_host *fake = make_host((int)bench_number(argv[1]));
	struct stopwatch stopwatch = { *fake->host.ops, fake->host.ops };
	int64_t start_bytes = peak_bytes();

	stopwatch.ops.pread = timed_pread;
	fake->host.ops = &stopwatch.ops;
	move_counters(fake);

	struct scanner *scanner = scanner_new(&fake->host);
	struct source_set *set = scanner_scan(scanner, &settings);

	if (set->layout->topology.devices.n != (size_t)n_device_sets * (DISKS + PORTS + MOUNTS))
		errx(1, "not every device was found");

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
