/*
 * The floor for sampling: an absolute timer, and one read of 8 software events on each CPU.
 * Prints the ticks that it achieved in a second, and its CPU nanoseconds for each.
 */
#include "bench/bench.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The same as EVENTS in contenders.py. */
static const uint64_t events[] = {
	PERF_COUNT_SW_CPU_CLOCK,	PERF_COUNT_SW_CONTEXT_SWITCHES,
	PERF_COUNT_SW_CPU_MIGRATIONS,	PERF_COUNT_SW_PAGE_FAULTS,
	PERF_COUNT_SW_PAGE_FAULTS_MIN,	PERF_COUNT_SW_PAGE_FAULTS_MAJ,
	PERF_COUNT_SW_ALIGNMENT_FAULTS, PERF_COUNT_SW_EMULATION_FAULTS,
};

/* Returns the leader, or -1 for a CPU that is offline. */
static int open_group(int cpu)
{
	int leader = -1;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		struct perf_event_attr attr = {
			.size = sizeof(attr),
			.type = PERF_TYPE_SOFTWARE,
			.config = events[i],
			.disabled = i == 0,
			.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				       PERF_FORMAT_TOTAL_TIME_RUNNING,
		};
		int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, leader, 0);

		if (fd < 0 && errno == ENODEV)
			return -1;
		if (fd < 0)
			err(1, "cannot count on CPU %d", cpu);
		if (i == 0)
			leader = fd;
	}
	if (ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) < 0)
		err(1, "cannot start counting on CPU %d", cpu);
	return leader;
}

static void read_words(int fd, size_t n)
{
	uint64_t words[3 + ARRAY_SIZE(events)];

	if (read(fd, words, n * sizeof(*words)) != (ssize_t)(n * sizeof(*words)))
		err(1, "cannot read a timer or a group");
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: read_floor INTERVAL_MS DURATION_MS");

	int64_t interval_ns = bench_number(argv[1]) * MS_NS;
	int64_t duration_ns = bench_number(argv[2]) * MS_NS;
	struct timespec interval = { interval_ns / SECOND_NS, interval_ns % SECOND_NS };
	int timer = timerfd_create(CLOCK_MONOTONIC, 0), *leaders = NULL;
	size_t n_leaders = 0;

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		int leader = open_group(cpu);

		if (leader >= 0)
			*ARRAY_PUSH(leaders, n_leaders) = leader;
	}
	if (timerfd_settime(timer, 0, &(struct itimerspec){ interval, interval }, NULL) < 0)
		err(1, "cannot set a timer");

	int64_t start_ns = bench_now(CLOCK_MONOTONIC), elapsed_ns;
	int64_t start_cpu_ns = bench_now(CLOCK_PROCESS_CPUTIME_ID);
	double ticks = 0;

	do {
		read_words(timer, 1);
		for (size_t i = 0; i < n_leaders; i++)
			read_words(leaders[i], 3 + ARRAY_SIZE(events));
		ticks++;
		elapsed_ns = bench_now(CLOCK_MONOTONIC) - start_ns;
	} while (elapsed_ns < duration_ns - interval_ns / 2);

	double cpu_ns = (double)(bench_now(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns);

	printf("%f %f\n", ticks * 1e9 / (double)elapsed_ns, cpu_ns / ticks);
	free(leaders);
	return 0;
}
