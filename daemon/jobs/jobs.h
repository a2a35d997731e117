/* The jobs of this node, for the rest of the daemon. docs/schedulers.md says how they are found. */
#pragma once

#include "daemon/jobs/cgroup_path.h"
#include "daemon/sampling/pauses.h"
#include "daemon/sampling/ring.h"
#include "source/settings.h"
#include "source/task/run_usage.h"
#include "store/write/store.h"

struct jobs;
struct scanner;
struct turns;

/* These belong to the main thread. */

/* ring and turns are the sampler's. inotify stays the caller's; with -1, the cgroups are polled. */
struct jobs *jobs_new(struct host *host, const char *host_name, struct ring *ring,
		      struct turns *turns, int inotify);
void jobs_free(struct jobs *jobs); /* accepts NULL */

/* From now on, jobs get the GPUs that they use. The scanner must last until the last step. */
void jobs_watch_gpus(struct jobs *jobs, struct scanner *scanner);

/* Call it before the first step. Both must live until they are replaced. */
void jobs_configure(struct jobs *jobs, const struct job_settings *settings,
		    const struct settings *sample);

/*
 * Restores the jobs that were running when the database was last written, each from the checkpoint
 * in run_dir if that is newer.
 */
void jobs_restore(struct jobs *jobs, struct store *store, const char *run_dir);

/* Does what is due, and returns when to call it again; also call it after inotify or a wakeup. */
int64_t jobs_step(struct jobs *jobs, bool notified);

/* Whether so many jobs have ended that the next flush should not wait for its time. */
bool jobs_want_flush(struct jobs *jobs);

/* Whether inotify is worth waiting for: not while a scan is due anyway. */
bool jobs_want_inotify(const struct jobs *jobs);

/*
 * Ends the pauses of jobs that have ended, and adds the CPUs that the others have paused to cpus.
 * With node_wide, the jobs' own counters are paused too.
 */
void jobs_apply_pauses(struct jobs *jobs, struct pauses *pauses, bool node_wide,
		       struct idset *cpus);

/* Closes the jobs' events, and leaves every running job to be saved once more. */
void jobs_stop(struct jobs *jobs);

/* Any thread may call the rest. */

/* Publishes the jobs' own frames, unless that has been done since the node's last frame. */
void jobs_sample(struct jobs *jobs);

/* Takes what the client of a run has measured so far. -ENOENT if the caller has no such run. */
MUST_CHECK int jobs_take_usage(struct jobs *jobs, const char *id, struct job_viewer caller,
			       const struct run_usage *usage, struct error *err);

/* Queues what has changed. context is the jobs. */
void jobs_save(void *context, struct store *store);

/*
 * Writes the jobs' totals to a file that outlasts the process, though not the boot. Call it before
 * a scraper sees them, so that they do not fall if the daemon is killed. It does nothing if
 * the file has them already. Calls must not overlap.
 */
void jobs_checkpoint(struct jobs *jobs);

struct job_stats {
	size_t running, untracked;
	uint64_t generation; /* changes whenever a job begins or ends */
	uint64_t dropped;    /* ended jobs that were too many to wait for a flush */
};

struct job_stats jobs_stats(struct jobs *jobs);
char *jobs_report_dir(struct jobs *jobs); /* a copy, or NULL */

/* A copy, for free(). */
struct xid_count *jobs_xid_counts(struct jobs *jobs, size_t *n);

/*
 * Resolves an id, which may be "self" for the job that a process is in: the innermost, or with
 * owner one that owns CPUs. -ENOENT if there is none.
 */
MUST_CHECK int jobs_resolve(struct jobs *jobs, const char *id, pid_t pid, bool owner,
			    char out[static JOB_ID_SIZE], struct error *err);

/*
 * The innermost job of a process, or "". It reads no file, so the caller gives the pids of the
 * process and its ancestors, and the text of /proc/PID/cgroup or NULL.
 */
void jobs_find_holder(struct jobs *jobs, const pid_t *lineage, size_t n, const char *memberships,
		      char out[static JOB_ID_SIZE]);

/*
 * Appends the reports of the jobs in memory that pass a filter: those that run, and those that have
 * ended lately. They are newer than the database's.
 */
void jobs_list(struct jobs *jobs, const struct job_filter *filter, struct job_list *list);

/* -ENOENT if the viewer has no such running job, and -EACCES if it does not own its CPUs. */
MUST_CHECK int jobs_check_pause(struct jobs *jobs, const char *id, struct job_viewer viewer,
				bool ahead, struct error *err);
