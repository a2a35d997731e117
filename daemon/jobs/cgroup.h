/* What a job's cgroup says about it. Paths are below the mounts. It may vanish at any moment. */
#pragma once

#include "base/process.h"
#include "daemon/jobs/cgroup_path.h"

/* Each is NaN until it has been read. */
struct usage {
	double user_seconds, system_seconds, peak_bytes;
};

#define USAGE_UNKNOWN ((struct usage){ NAN, NAN, NAN })

/* Of two cgroups that a job had in turn. A figure is unknown only if it is in both. */
struct usage usage_join(struct usage a, struct usage b);

/* Raises each figure that can be read. */
void cgroup_read_usage(struct host *host, const struct mounts *mounts, const char *path,
		       struct usage *usage);

/* The CPUs of its cpuset, or of the nearest one above it. False if there is none. */
bool cgroup_read_cpus(struct host *host, const struct mounts *mounts, const char *path,
		      struct idset *cpus);

/* What its processes tell. */
struct occupants {
	bool any;      /* other than a scheduler's own, which come before the cpuset is set */
	char *command; /* of the first that is the user's, for free(); or NULL */
	uint32_t uid;  /* with a command */
	char number[JOB_ID_SIZE]; /* Slurm's for the job, or "" */
};

struct occupants cgroup_read_occupants(struct host *host, const char *folder);

/* Whether a process is in the cgroup or below it, by the text of its /proc/PID/cgroup. */
bool cgroup_holds(const char *path, const char *memberships);
