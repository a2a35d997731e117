/*
 * A busy thread that notices when it is kept from running.
 *
 * "spin watch MS" prints the nanoseconds that it loses in a second. "spin work MS" ends once it has
 * run for that long, what it lost aside. Unlike a number of steps, that is the same work however
 * the CPU's speed varies.
 */
#include "bench/bench.h"

#include <string.h>

/* A step takes far less, and an interrupt more. */
#define GAP_NS 500

/* The median slice is used, so that a rare long pause of the whole machine does not count. */
#define SLICE_NS (50 * MS_NS)

struct times {
	int64_t run_ns, lost_ns;
};

/* Runs until either limit is reached. */
static struct times spin(int64_t most_run_ns, int64_t most_elapsed_ns)
{
	struct times times = { 0 };
	int64_t last_ns = bench_now(CLOCK_MONOTONIC);

	while (times.run_ns < most_run_ns && times.run_ns + times.lost_ns < most_elapsed_ns) {
		int64_t step_ns = bench_now(CLOCK_MONOTONIC) - last_ns;

		*(step_ns > GAP_NS ? &times.lost_ns : &times.run_ns) += step_ns;
		last_ns += step_ns;
	}
	return times;
}

static int compare_times(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

static int64_t watch(int64_t duration_ns)
{
	size_t n = (size_t)(duration_ns / SLICE_NS) + 1;
	int64_t *lost_ns = xcalloc(n, sizeof(*lost_ns));

	for (size_t i = 0; i < n; i++)
		lost_ns[i] = spin(INT64_MAX, SLICE_NS).lost_ns;
	qsort(lost_ns, n, sizeof(*lost_ns), compare_times);

	int64_t median_ns = lost_ns[n / 2];

	free(lost_ns);
	return median_ns * (SECOND_NS / SLICE_NS);
}

int main(int argc, char **argv)
{
	if (argc != 3 || (strcmp(argv[1], "watch") != 0 && strcmp(argv[1], "work") != 0))
		errx(2, "usage: spin watch|work MS");

	int64_t duration_ns = bench_number(argv[2]) * MS_NS;

	if (strcmp(argv[1], "watch") == 0)
		printf("%lld\n", (long long)watch(duration_ns));
	else if (spin(duration_ns, 20 * duration_ns).run_ns < duration_ns)
		errx(1, "the machine is too busy, or its clock is too slow to read");
	return 0;
}
