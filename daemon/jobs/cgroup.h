/* What a job's cgroup says about it. Paths are below the mounts. It may vanish at any moment. */
#pragma once

#include "base/process.h"
#include "daemon/jobs/cgroup_path.h"

/* Its CPU time in seconds. False if that cannot be read. */
bool cgroup_read_times(struct host *host, const struct mounts *mounts, const char *path,
		       double *user, double *system);

/* Each gives bytes, or NaN. cgroup_read_memory() leaves out the reclaimable page cache. */
double cgroup_read_memory(struct host *host, const struct mounts *mounts, const char *path);
double cgroup_read_memory_with_cache(struct host *host, const struct mounts *mounts,
				     const char *path);
double cgroup_read_peak_with_cache(struct host *host, const struct mounts *mounts,
				   const char *path);

/* Whether it is known to have no process, not even below it. Only v2 tells that. */
bool cgroup_is_empty(struct host *host, const struct mounts *mounts, const char *path);

/* The CPUs of its cpuset, or of the nearest one above it. False if there is none. */
bool cgroup_read_cpus(struct host *host, const struct mounts *mounts, const char *path,
		      struct idset *cpus);

/* What a cgroup's processes tell about the job. */
struct cgroup_processes {
	bool any;      /* other than a scheduler's own, which come before the cpuset is set */
	char *command; /* of the first that is the user's, for free(); or NULL */
	struct process process;	     /* with a command */
	char number[JOB_ID_SIZE];    /* Slurm's for the job, or "" */
	uint64_t oldest_start_ticks; /* of all that were read, a scheduler's too; or 0 */
};

struct cgroup_processes cgroup_read_processes(struct host *host, const char *folder);

/* Whether a process is in the cgroup or below it, by the text of its /proc/PID/cgroup. */
bool cgroup_holds(const char *path, const char *memberships);
