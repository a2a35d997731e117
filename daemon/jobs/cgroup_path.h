/* Where the cgroups are mounted, and which of their paths are jobs. No I/O. */
#pragma once

#include "job/record.h"

enum hierarchy {
	HIERARCHY_UNIFIED, /* cgroup v2; the others are controllers of v1 */
	HIERARCHY_CPUSET,
	HIERARCHY_FREEZER,
	HIERARCHY_CPUACCT,
	HIERARCHY_MEMORY,
	HIERARCHY_PERF_EVENT,
	N_HIERARCHIES
};

/* All zero is empty. */
struct mounts {
	char *folders[N_HIERARCHIES]; /* each may be NULL */
	bool noprefix;		      /* an option of v1's cpuset alone: its files lack "cpuset." */
};

void mounts_parse(struct mounts *mounts, const char *mountinfo);
void mounts_free(struct mounts *mounts);

/* The folder of a controller: its own mount or else the unified one. It may be NULL. */
const char *mounts_folder(const struct mounts *mounts, enum hierarchy hierarchy);

/* The value of [jobs] track. All zero is empty. */
struct track_rules {
	bool schedulers, containers;
	char **patterns; /* of paths below the mount, without a slash at either end */
	size_t n_patterns;
};

/* Replaces the rules. Call track_rules_free() even after a failure. */
MUST_CHECK int track_rules_parse(struct track_rules *rules, const char *text, struct error *err);
void track_rules_free(struct track_rules *rules);

/* The keys of [jobs]. */
struct job_settings {
	struct track_rules track;
	char *cgroup_root, *report_dir; /* each may be NULL */
	int64_t max_counted;
};

enum path_role {
	PATH_OTHER,
	PATH_ANCESTOR, /* there may be jobs below it */
	PATH_JOB,
};

struct job_name {
	enum job_kind kind;
	char id[JOB_ID_SIZE];
	int64_t uid; /* if the path tells it, or JOB_NO_UID */
};

/* For a path below the mount, without a slash at either end. A job gets its name filled in. */
enum path_role cgroup_path_role(const struct track_rules *rules, const char *path,
				struct job_name *name);

/* Whether an id is one of Slurm's unique ones, which does not hold the job's number. */
bool cgroup_path_is_sluid(const char *id);
