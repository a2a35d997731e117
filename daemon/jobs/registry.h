/* What the files of this folder share. Only the main thread changes the list or a job's record. */
#pragma once

#include "daemon/jobs/cgroup_scan.h"
#include "daemon/jobs/job.h"
#include "source/gpu/gpu_survey.h"
#include "source/task/task_events.h"

#include <pthread.h>

/* Ended jobs that may wait for the database: all cgroups at once, or 16 s at 500 a second. */
#define JOBS_MAX_WAITING 8192

struct gpu_watch {
	struct scanner *scanner; /* NULL if GPUs are not watched */
	struct gpu_survey survey;
	int64_t due_ns;
	uint64_t generation; /* of the jobs, when they were last followed */
	struct xid_count *counts;
	size_t n_counts;
};

struct jobs {
	struct host *host;
	struct ring *ring;
	struct turns *turns;
	char *host_name, *boot_id;

	/* The main thread's alone. */
	const struct job_settings *settings;
	struct settings sample;		 /* without events */
	struct task_events *task_events; /* NULL until a job needs events */
	size_t fd_budget, fds_open;
	uint64_t layout_id;
	int64_t last_key, next_scan_ns, earliest_scan_ns, checked_ns;
	int64_t scanned_ns; /* when the last scan that succeeded began, or 0 */
	int64_t poll_ns;    /* when the cgroups' meters are next read; 0 while there is none */
	int64_t totals_ns;  /* when their CPU time was last read */
	struct layout *usage_layout; /* of the jobs without events; NULL until there is one */
	uint64_t n_dropped_logged;
	int64_t drop_logged_ns;
	int64_t scan_failed_ns; /* since when scans have failed, or 0 */
	bool cgroups_changed;

	atomic_size_t n_in_segment;

	pthread_mutex_t lock; /* covers the rest, cgroups.mounts, and every job */
	struct cgroup_scan cgroups;
	struct gpu_watch gpus; /* of which the lock covers only the counts */
	struct job **items;    /* oldest first */
	size_t n;
	uint64_t generation; /* changes with the list, and with where a job's counts come from */
	uint64_t sampled_seq;
	int64_t tick_ns;
	size_t n_skipped;
	bool saving;	    /* there is a database */
	size_t n_waiting;   /* ended jobs that the database does not have yet */
	uint64_t n_dropped; /* jobs that were forgotten before they were stored */
	char *report_dir;
	char *checkpoint_path; /* NULL without a database */
	uint64_t checkpoint_generation;
	bool checkpoint_stale; /* a scrape has been given totals that the checkpoint lacks */
	bool checkpoint_failed, stopped;
	struct job_command **commands;
	size_t n_commands;
};

static inline int64_t registry_now(const struct jobs *jobs)
{
	return host_now(jobs->host, CLOCK_MONOTONIC);
}

/* The caller of each of these holds the lock, or is the main thread and changes nothing. */

/* The newest job of that id, or NULL. */
struct job *registry_find(const struct jobs *jobs, const char *id);
struct job *registry_add(struct jobs *jobs, enum job_kind kind, const char *id);
void registry_begin_segment(struct jobs *jobs, struct job *job, enum attribution attribution,
			    struct task_counters *counters);
void registry_end_segment(struct jobs *jobs, struct job *job);
void registry_set_owner(struct jobs *jobs, struct job *job, int64_t uid);

/* Reads a run's counters for the last time, which is where its wall time ends. */
void registry_stop_counting(struct jobs *jobs, struct job *run);

/* For how long the main thread has just stood still, as when it was stopped; mostly 0. */
int64_t registry_stall(const struct jobs *jobs);

/* Ends the job at the time when it was last seen. */
void registry_finish(struct jobs *jobs, struct job *job);

/* The same for a batch job without a cgroup whose epilog has not come. */
void registry_finish_without_epilog(struct jobs *jobs, struct job *job);
void registry_forget_old(struct jobs *jobs);
struct job_record *registry_report(struct jobs *jobs, struct job *job, enum job_fit fit);

/* The main thread calls these without the lock, since they can take a while. */

/* Reads a job's cgroup, if it has one. The sampler must never wait for that, as for the lock. */
void registry_read_cgroup(struct jobs *jobs, struct job *job, enum cgroup_read depth);

/* Gives the jobs their owners' names. False if some are left at the deadline, in thread_now(). */
bool registry_look_up_owners(struct jobs *jobs, int64_t deadline_ns);

/* As task_events_open(). -EBUSY if the jobs have had their share of the descriptors. */
MUST_CHECK int registry_open(struct jobs *jobs, const struct definitions *events,
			     const struct perf_subject *subject, const struct idset *cpus,
			     struct task_counters **out, struct error *err);

void registry_close(struct jobs *jobs, struct task_counters *counters); /* which no job has */

/* Brings the jobs in step with the cgroups, and returns how soon that is needed again unasked. */
int64_t attribution_update(struct jobs *jobs);
