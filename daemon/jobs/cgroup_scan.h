/* Walks the few cgroups that lead to jobs, and has inotify say when that is worth doing again. */
#pragma once

#include "daemon/jobs/cgroup.h"

#define FINDER_MAX_JOBS 4096

struct found_cgroup {
	struct job_name name;
	char *path;   /* below the mount */
	char *folder; /* with the mount in which it was seen */
	uint64_t inode, device;
};

/* Start from { host, inotify }. */
struct cgroup_scan {
	struct host *host;
	int inotify; /* or -1 */
	struct mounts mounts;
	bool mounted; /* they could be read */
	bool warned;  /* that a walk was cut short */
	int *watches; /* in order */
	size_t n_watches;

	/* The result of the last walk. */
	struct found_cgroup *sightings;
	size_t n_sightings;
	size_t n_passed_over; /* beyond FINDER_MAX_JOBS */
	bool blind;	      /* something could not be watched */
};

/* Finds the mounts; or with a root, takes that for the mount of cgroup v2. See
 * host_transient_error(). */
void cgroup_scan_mount(struct cgroup_scan *finder, const char *root);
void cgroup_scan_walk(struct cgroup_scan *finder, const struct track_rules *rules);
void cgroup_scan_free(struct cgroup_scan *finder);

/* Empties the inotify descriptor, and tells whether anything was in it. */
bool cgroup_scan_has_news(struct cgroup_scan *finder);
