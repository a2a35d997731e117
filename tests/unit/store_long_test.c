/* Months on 256 CPUs. Without SOAK_DAYS, it runs for 16 "days" of an hour each. */
#include "base/host.h"
#include "tests/unit/store_disk.h"
#include "tests/unit/store_world.h"

#include <sys/param.h>

#define WINDOW 4 /* days over which queries are averaged, since they vary with compaction */

struct watch {
	struct world *world;
	off_t peak_size;
	long n_reads;
};

/* The files are largest at the end of a checkpoint, which is a sync. */
static int watch_disk(void *context, enum disk_call call)
{
	struct watch *watch = context;

	watch->n_reads += call == DISK_READ;
	if (call == DISK_SYNC) {
		off_t size =
			world_file_size(watch->world, "") + world_file_size(watch->world, "-wal");

		watch->peak_size = MAX(watch->peak_size, size);
	}
	return 0;
}

static const struct {
	const char *name, *words;
	int64_t part_of_day;
} queries[] = {
	{ "the last hour, by node", "by=node", 24 },
	{ "the last day, by socket", "by=socket&step=10m", 1 },
	{ "the last day, each CPU's total", "metrics=cpu.ipc&by=cpu&total=yes", 1 },
};

struct cost {
	double reads, seconds;
};

static struct cost query_cost(struct watch *watch, size_t query, int64_t day_ns, int n_rounds)
{
	int64_t now_ns = watch->world->frame->wall_ns;
	char *words = xasprintf("%s&from=%s&to=%s", queries[query].words,
				timestamp_format(now_ns - day_ns / queries[query].part_of_day).text,
				timestamp_format(now_ns).text);
	struct cost cost = { .seconds = INFINITY };
	struct text out = { 0 };
	struct error err;

	for (int i = 0; i < n_rounds; i++) {
		int64_t start_ns = host_now(host_linux(), CLOCK_THREAD_CPUTIME_ID);

		watch->n_reads = 0;
		assert_ok(world_try(watch->world, words, &out, &err));
		cost.seconds = fmin(
			cost.seconds,
			(double)(host_now(host_linux(), CLOCK_THREAD_CPUTIME_ID) - start_ns) / 1e9);
		cost.reads = (double)watch->n_reads;
	}
	text_free(&out);
	free(words);
	return cost;
}

/* Returns the most memory that it held between two flushes. */
static size_t live_a_day(struct world *world, int64_t day_ns)
{
	int64_t from_ns = world->frame->wall_ns;
	size_t most = 0;

	world->n_intervals = 0;
	while (world->frame->wall_ns < from_ns + day_ns) {
		world_run(world, world->ticks_per_flush);
		world_assert_within_size(world);
		most = MAX(most, soak_heap_bytes());
	}
	world_assert_stored(world, from_ns, 0);
	return most;
}

static void size_memory_and_queries_stay_flat(void **state)
{
	struct world *world = *state;
	bool soak = soak_setting("SOAK_DAYS", 0);
	long n_days = soak_setting("SOAK_DAYS", 16);
	int64_t day_ns = soak ? DAY_NS : HOUR_NS;
	static struct watch watch; /* the teardown still uses the disk */
	struct cost early[ARRAY_SIZE(queries)] = { 0 }, late[ARRAY_SIZE(queries)] = { 0 };
	size_t early_heap = 0, heap = 0;

	world->limits = (struct store_limits){ day_ns, n_days * day_ns / 10 * 9,
					       soak ? (uint64_t)n_days * 5 << 20 : STORE_MIN_SIZE };
	world->interval_ns = soak_setting("SOAK_INTERVAL_S", 60) * SECOND_NS;
	world->ticks_per_flush = 6;
	watch.world = world;
	disk_control(watch_disk, &watch);
	world_start(world, 256);
	for (long day = 1; day <= n_days; day++) {
		size_t most = live_a_day(world, day_ns);

		heap = MAX(heap, most);
		early_heap = day <= 1 + WINDOW ? heap : early_heap;
		if (day == 1 || (day > 1 + WINDOW && day <= n_days - WINDOW))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
			struct cost cost = query_cost(&watch, i, day_ns, soak ? 20 : 1);
			struct cost *mean = day <= 1 + WINDOW ? &early[i] : &late[i];

			mean->reads += cost.reads / WINDOW;
			mean->seconds += cost.seconds / WINDOW;
		}
	}
	print_message("# %ld days: files at most %.1f of %.0f MiB; heap %zu KiB at first, %zu KiB "
		      "at most\n",
		      n_days, (double)watch.peak_size / (1 << 20),
		      (double)world->limits.max_size / (1 << 20), early_heap >> 10, heap >> 10);
	assert_int_equal(store_stats(world->store).dropped, 0);
	assert_in_range(watch.peak_size, world->limits.max_size / 3 * 2, world->limits.max_size);
	assert_in_range(heap, 1, early_heap + (256 << 10));
	assert_true(store_stats(world->store).minutes_from_ns > WORLD_START_NS + day_ns);

	/* CI counts the reads, since it cannot trust a clock. */
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		print_message(
			"# %s: %.2f ms and %.0f reads at first, %.2f ms and %.0f at the end\n",
			queries[i].name, early[i].seconds * 1e3, early[i].reads,
			late[i].seconds * 1e3, late[i].reads);
		assert_true(late[i].reads <= 1.5 * early[i].reads);
		assert_true(!soak || late[i].seconds <= 1.5 * early[i].seconds);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { WORLD_TEST(size_memory_and_queries_stay_flat) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
