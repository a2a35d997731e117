/* A process, named so that a reused pid cannot pass for it, and counters on it or on a cgroup. */
#pragma once

#include "base/host.h"

#define PERF_SUBJECT_PATH_SIZE 512

struct process {
	int32_t pid, parent;
	uint32_t uid; /* the real one */

	/* 1 if all its user ids are the same, and that user may look into it. */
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

/* Its command, as from command_from_cmdline() and cut to a size fit to show; or NULL. For free().
 */
char *process_command(struct host *host, pid_t pid);

/*
 * Like host_perf_attach(), but a process must be plain, and the same before and after: otherwise
 * this gives -ESRCH, and leaves nothing open.
 */
int perf_subject_open(struct host *host, const struct perf_event_attr *attr,
		      const struct perf_subject *subject, int cpu, int leader);

/*
 * Whether the event has Intel's AnyThread bit, and so also counts whatever runs on the other
 * threads of the core. The kernel lets only those ask for that who may count whole CPUs.
 */
bool perf_counts_siblings(struct host *host, uint32_t type, uint64_t config);
