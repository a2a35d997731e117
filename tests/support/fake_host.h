/* A host for unit tests: files in memory, a clock that the test moves, and counters with set rates.
 */
#pragma once

#include "base/host.h"
#include "source/perf/pmu.h"

#include <linux/perf_event.h>

struct fake_host {
	struct host host;

	/* Each hook may be NULL, and is called with the host locked. */
	void *context;

	/* 0, or the negative errno of an open. members are those already in its group. */
	int (*refuse)(void *context, const struct perf_event_attr *attr, int cpu,
		      const struct perf_event_attr *members, size_t n_members);

	/* Counts for each second that it runs. The default is 1000. */
	double (*rate)(void *context, const struct perf_event_attr *attr, int cpu);

	/* The share of the time since its last read in which a group ran. The default is 1. */
	double (*running)(void *context, const struct perf_event_attr *members, size_t n_members,
			  int cpu);

	/* What a read returns in place of its counts, if that is 0 or less. */
	int (*fail_read)(void *context, const struct perf_event_attr *leader, int cpu);

	/* Called before a file is opened. */
	void (*opening)(void *context, const char *path);

	/* The CPUs on which a process or cgroup runs, and so its groups too. Empty means all. */
	struct idset subject_cpus;

	uint64_t fd_limit, capabilities; /* at first, no limit and all of them */
	size_t n_perf_opens, n_perf_reads, n_perf_ioctls;
};

/* A node with no CPU yet, at paranoid level 2, with the software PMU and 1 of 4 GiB in use. */
struct fake_host *fake_host_new(void);
void fake_host_free(struct fake_host *fake);

/*
 * The path is a printf format. NULL text removes the file. Folders exist through their files. A
 * path's inode, device and owner are the numbers in /inodePATH, /devicePATH and /ownerPATH; with
 * the inode -1, it cannot be looked up. Processes run on CPU 0. /spacePATH has the members of a
 * mount point's struct host_space.
 */
PRINTF_LIKE(3, 4)
void fake_host_set(struct fake_host *fake, const char *text, const char *path, ...);
PRINTF_LIKE(3, 4)
void fake_host_link(struct fake_host *fake, const char *target, const char *path, ...);

/* siblings lists the CPUs of its core, or is NULL if it has none. It starts online, and idle. */
void fake_host_add_cpu(struct fake_host *fake, int cpu, int socket, int numa, const char *siblings);
void fake_host_set_busy(struct fake_host *fake, int cpu, double share);

/* As in the kernel, going offline stops a CPU's groups for good, except those of boxes. */
void fake_host_set_online(struct fake_host *fake, int cpu, bool online);

/* Adds a PMU with Intel's event and umask fields. mask_file is "cpus", "cpumask" or NULL. */
void fake_host_add_pmu(struct fake_host *fake, const char *name, uint32_t type,
		       const char *mask_file, const char *mask);

/* Moves every clock. Sleeping does the same. */
void fake_host_advance(struct fake_host *fake, int64_t ns);

/* Moves one clock alone, as a suspend or a step of the wall clock does. */
void fake_host_step(struct fake_host *fake, clockid_t clock, int64_t ns);

/* Counts up to now at the present rates. Call it before a rate changes between two reads. */
void fake_host_count(struct fake_host *fake);

/* How often the kernel would have interrupted a CPU: to switch a group, or to read an enabled one.
 */
size_t fake_host_interrupts(struct fake_host *fake, int cpu);

/* Copies the events of one type that are enabled on a CPU, as far as there is room. */
size_t fake_host_enabled_events(struct fake_host *fake, int cpu, uint32_t type,
				struct perf_event_attr *attrs, size_t room);

size_t fake_host_open_fds(struct fake_host *fake);
size_t fake_host_open_events(struct fake_host *fake, uint32_t type);
