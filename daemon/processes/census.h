/* Looks at all processes, and tells which used most since the last look. */
#pragma once

#include "daemon/jobs/jobs.h"
#include "job/process_list.h"

struct census;

/* jobs may be NULL. The host is as for guarded_reader_new(). Use a census from one thread. */
struct census *census_new(struct host *host, struct jobs *jobs);
void census_free(struct census *census); /* accepts NULL */

/*
 * Fills an empty list, trimmed to the top few. False, with the list still empty, for the first
 * look and if /proc cannot be listed.
 */
bool census_look(struct census *census, size_t top, struct process_list *list);

/* The CPU time of the calling thread and of the census's own. */
int64_t census_cpu_ns(struct census *census);

/* The clock of another process's CPU time. Linux lets anybody read it. */
static inline clockid_t census_cpu_clock(pid_t pid)
{
	/* What clock_getcpuclockid() gives, without its system call: CPUCLOCK_SCHED is 2. */
	return -8 * (pid + 1) + 2;
}
