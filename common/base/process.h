/* A process, named so that a reused pid cannot pass for it, and counters on it or on a cgroup. */
#pragma once

#include "base/host.h"

#define PERF_SUBJECT_PATH_SIZE 512

struct process {
	int32_t pid, parent;
	uint32_t uid; /* the real one */

	/* 1 if its user ids are all the same, and that user may trace it (it is dumpable). */
	uint32_t plain;
	uint64_t start_ticks; /* since the boot */
};

/* What a counter follows. All zero is the calling thread. It has no padding. */
struct perf_subject {
	struct process process;
	char cgroup[PERF_SUBJECT_PATH_SIZE]; /* its folder, if the subject is a cgroup */
};

/* False if there is no such process. */
bool process_identify(struct host *host, pid_t pid, struct process *process);
bool process_is_alive(struct host *host, const struct process *process);

/* Fills an empty set with the CPUs on which it may run, unless they cannot be read. */
void process_read_affinity(struct host *host, pid_t pid, struct idset *cpus);

uint64_t process_start_ticks(const char *stat); /* from the text of /proc/PID/stat; or 0 */

/* Its command line as from command_from_cmdline(), cut to fit; or NULL. For free(). */
char *process_command(struct host *host, pid_t pid);

/*
 * Like host_perf_attach(), but checks before and after that the process is plain and that its pid
 * has not been reused. Otherwise this gives -ESRCH, and leaves nothing open.
 */
int perf_subject_open(struct host *host, const struct perf_event_attr *attr,
		      const struct perf_subject *subject, int cpu, int leader);

/*
 * Whether the event has Intel's AnyThread bit, and so also counts whatever runs on the other
 * threads of the core. The kernel allows that bit only to callers that may count whole CPUs.
 */
bool perf_counts_siblings(struct host *host, uint32_t type, uint64_t config);
