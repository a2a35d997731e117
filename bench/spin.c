/*
 * A busy thread. "spin watch MS" prints the nanoseconds in a second in which it could not run, and
 * "spin work MILLIONS" does that many steps of arithmetic.
 */
#include "bench/bench.h"

#include <string.h>

/* Reading the clock takes far less, and an interrupt more. */
#define GAP_NS 300

/* The median slice is used, so that a rare long pause of the whole machine does not count. */
#define SLICE_NS (50 * MS_NS)

static int64_t watch_slice(void)
{
	int64_t last_ns = bench_now(CLOCK_MONOTONIC), end_ns = last_ns + SLICE_NS, lost_ns = 0;

	while (last_ns < end_ns) {
		int64_t now_ns = bench_now(CLOCK_MONOTONIC);

		if (now_ns - last_ns > GAP_NS)
			lost_ns += now_ns - last_ns;
		last_ns = now_ns;
	}
	return lost_ns;
}

static int64_t watch(int64_t duration_ns)
{
	size_t n = (size_t)(duration_ns / SLICE_NS) + 1;
	int64_t *lost_ns = xcalloc(n, sizeof(*lost_ns));

	for (size_t i = 0; i < n; i++)
		lost_ns[i] = watch_slice();

	int64_t median_ns = bench_median(lost_ns, n);

	free(lost_ns);
	return median_ns * (SECOND_NS / SLICE_NS);
}

/* Each step needs the one before, so its speed depends little on what shares the core. */
static int64_t work(int64_t steps)
{
	uint64_t state = 1;

	while (steps-- > 0)
		state = (state ^ state >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
	return (int64_t)(state >> 1);
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "watch") == 0)
		printf("%lld\n", (long long)watch(bench_number(argv[2]) * MS_NS));
	else if (argc == 3 && strcmp(argv[1], "work") == 0)
		printf("%lld\n", (long long)work(bench_number(argv[2]) * 1000000));
	else
		errx(2, "usage: spin watch MS | work MILLIONS");
	return 0;
}
