/* Walks the command's tree of processes, and keeps the latest figures of each rank. */
#include "client/run/ranks.h"

#include "base/host.h"
#include "base/parse.h"
#include "client/run/launcher.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define SHORTEST_PAUSE_NS (20 * MS_NS)
#define LONGEST_PAUSE_NS SECOND_NS
#define NO_RANK SIZE_MAX

/* From /proc/PID/stat, in seconds and with the children that it has waited for. */
struct times {
	double user, system;
	uint64_t start_ticks;
};

struct visit {
	pid_t pid;
	size_t rank; /* the place in the list of the rank that it belongs to, or NO_RANK */
	struct times times;
	double peak;
};

struct walk {
	struct visit *visits; /* parents before their children */
	size_t n;
};

static double tick_seconds(uint64_t ticks)
{
	return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

static bool read_times(pid_t pid, struct times *times)
{
	enum {
		UTIME = 14,
		STIME,
		CUTIME,
		CSTIME,
		START = 22
	}; /* proc(5) */
	char *stat = host_read_string(host_linux(), "/proc/%d/stat", pid);
	char *at = stat ? strrchr(stat, ')') : NULL;
	uint64_t fields[START + 1] = { 0 };

	for (size_t i = 3; at && i <= START; i++)
		if ((at = strchr(at + 1, ' ')))
			fields[i] = strtoull(at, NULL, 10);
	*times = (struct times){ tick_seconds(fields[UTIME] + fields[CUTIME]),
				 tick_seconds(fields[STIME] + fields[CSTIME]), fields[START] };
	bool whole = at != NULL;

	free(stat);
	return whole;
}

static double read_peak(pid_t pid)
{
	char *status = host_read_string(host_linux(), "/proc/%d/status", pid);
	const char *line = status ? strstr(status, "\nVmHWM:") : NULL;
	double peak = line ? 1024 * strtod(line + strlen("\nVmHWM:"), NULL) : 0;

	free(status);
	return peak;
}

void affinity_add(struct idset *cpus, pid_t pid)
{
	cpu_set_t set[8192 / CPU_SETSIZE]; /* the most that the kernel can be built for */

	if (sched_getaffinity(pid, sizeof(set), set) < 0)
		return;
	for (int cpu = 0, left = CPU_COUNT_S(sizeof(set), set); left; cpu++) {
		if (CPU_ISSET_S((size_t)cpu, sizeof(set), set)) {
			idset_add(cpus, cpu);
			left--;
		}
	}
}

/* Each thread lists the children that it has made. */
static void add_children(struct walk *walk, pid_t pid, size_t rank)
{
	char *folder = xasprintf("/proc/%d/task", pid), **threads = NULL;
	int n = host_list(host_linux(), folder, &threads);

	for (int i = 0; i < n; i++) {
		char *list = host_read_string(host_linux(), "%s/%s/children", folder, threads[i]);
		char *at = list;

		for (long child; at && (child = strtol(at, &at, 10)) > 0;)
			*ARRAY_PUSH(walk->visits, walk->n) = (struct visit){ (pid_t)child, rank };
		free(list);
	}
	if (n >= 0)
		strings_free(threads, (size_t)n);
	free(folder);
}

/* Until its exec, a new rank has the launcher's environment, so "no" is never the last word. */
static size_t identify(struct ranks *ranks, const struct visit *visit)
{
	for (size_t i = 0; i < ranks->n; i++)
		if (ranks->list[i].pid == visit->pid &&
		    ranks->list[i].start_ticks == visit->times.start_ticks)
			return i;

	struct rank rank = launcher_rank_of(visit->pid);

	if (rank.number < 0 || (rank.number == ranks->own.number && rank.size == ranks->own.size &&
				strcmp(rank.launch, ranks->own.launch) == 0))
		return NO_RANK;
	*ARRAY_PUSH(ranks->list, ranks->n) =
		(struct rank_usage){ rank, visit->pid, visit->times.start_ticks };
	return ranks->n - 1;
}

static void update(struct rank_usage *usage, const struct walk *walk, size_t place, double now)
{
	double user = 0, system = 0, peak = 0;
	bool seen = false;

	for (size_t i = 0; i < walk->n; i++) {
		const struct visit *visit = &walk->visits[i];

		if (visit->rank != place)
			continue;
		user += visit->times.user;
		system += visit->times.system;
		peak += visit->peak;
		affinity_add(&usage->cpus, visit->pid);
		seen = true;
	}
	if (!seen) {
		usage->unseen = usage->unseen > 0 ? usage->unseen : now - usage->seen_at;
		return;
	}
	usage->seen_at = now;
	usage->unseen = 0;
	usage->wall = fmax(0, now - tick_seconds(usage->start_ticks));
	/* A child that is reaped during the walk is missed until the next one. */
	usage->user = fmax(usage->user, user);
	usage->system = fmax(usage->system, system);
	usage->peak = fmax(usage->peak, peak);
}

int64_t ranks_look(struct ranks *ranks, int64_t elapsed_ns)
{
	struct walk walk = { 0 };

	if (ranks->root)
		add_children(&walk, ranks->root, NO_RANK);
	for (size_t i = 0; i < walk.n; i++) {
		struct visit *visit = &walk.visits[i];

		if (!read_times(visit->pid, &visit->times))
			continue;
		if (visit->rank == NO_RANK)
			visit->rank = identify(ranks, visit);
		if (visit->rank != NO_RANK)
			visit->peak = read_peak(visit->pid);
		add_children(&walk, visit->pid, visit->rank);
	}
	double now = (double)host_now(host_linux(), CLOCK_BOOTTIME) / SECOND_NS;

	for (size_t i = 0; i < ranks->n; i++)
		update(&ranks->list[i], &walk, i, now);
	free(walk.visits);
	/* A rank's last moments go unseen: keep them under 1 % of the run. */
	return MIN(MAX(elapsed_ns / (ranks->n ? 100 : 4), SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
}

void ranks_free(struct ranks *ranks)
{
	for (size_t i = 0; i < ranks->n; i++)
		idset_free(&ranks->list[i].cpus);
	free(ranks->list);
}
