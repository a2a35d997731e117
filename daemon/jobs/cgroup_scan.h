/* Walks the few cgroups that lead to jobs, and has inotify say when that is worth doing again. */
#pragma once

#include "daemon/jobs/cgroup.h"

#define CGROUP_SCAN_MAX_JOBS 4096

struct found_cgroup {
	struct job_name name;
	char *path;   /* below the mount */
	char *folder; /* with the mount in which it was seen */
	uint64_t inode, device;
};

struct cgroup_scan {
	struct host *host;
	int inotify; /* or -1 */
	struct mounts mounts;
	bool mounted; /* the mounts could be read */
	bool warned;  /* that a walk was cut short */
	int *watches; /* sorted */
	size_t n_watches;

	/* The result of the last walk. */
	struct found_cgroup *found;
	size_t n_found;
	size_t n_skipped;  /* beyond CGROUP_SCAN_MAX_JOBS */
	bool watch_failed; /* inotify is missing or full, so the cgroups must be polled */
};

/* inotify stays the caller's, and may be -1. */
void cgroup_scan_init(struct cgroup_scan *scan, struct host *host, int inotify);

/* Reads the mounts, or takes root as the mount of cgroup v2. See host_transient_error(). */
void cgroup_scan_mount(struct cgroup_scan *scan, const char *root);
void cgroup_scan_walk(struct cgroup_scan *scan, const struct track_rules *rules);
void cgroup_scan_free(struct cgroup_scan *scan);

/* Empties the inotify descriptor, and tells whether anything was in it. */
bool cgroup_scan_drain_inotify(struct cgroup_scan *scan);
