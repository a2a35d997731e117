/*
 * One job and its totals. The totals are differences of frames, taken on demand: of the job's own,
 * and of the node's for its CPUs, sockets and GPUs. A segment is a time in which its CPUs and
 * attribution stay the same. The registry's lock covers it.
 */
#pragma once

#include "daemon/jobs/cgroup_meter.h"
#include "daemon/sampling/ring.h"
#include "job/usage.h"
#include "source/task/run_usage.h"
#include "source/task/task_counters.h"
#include "store/job_table.h"

struct job {
	atomic_int refs;
	struct job_record *record; /* its rows hold only the segments that have ended */
	int64_t start_ns, seen_ns; /* monotonic: its start, and when it was last known to run */
	bool announced;		   /* by a prolog, so an epilog will end it */
	bool needs_user_name;	   /* its owner's name is still to be looked up */

	/* If nobody saw its end: by how much it may have run longer, or below 0 less long. */
	int64_t end_uncertainty_ns;
	int64_t start_uncertainty_ns; /* by how much earlier it may have begun */

	struct process process;	    /* of a run */
	struct run_usage run_usage; /* what the run's client has told last */
	int64_t told_ns;	    /* when that was; 0 once it has told the end */
	char *path;		    /* of its cgroup, or NULL */
	uint64_t inode, device;	    /* the device is 0 until a scan has seen it */
	bool present;		    /* its cgroup or process is there now */
	bool found_by_scan;	    /* by the scan that is under way */
	bool had_process;	    /* its cgroup has had a process, so the cpuset is settled */
	bool untracked;		    /* it would need events, but is beyond the cap */
	struct cgroup_meter meter;  /* open while it runs and its cgroup is there */

	/* The present segment. */
	bool in_segment;
	struct job_segment segment; /* a run touches all CPUs, so that ranks merge by host */
	int64_t segment_start_ns;
	struct frame *node_from; /* the node's first whole second in it, or NULL so far */
	int64_t unsampled_ns;	 /* from the segment's start to the first node_from */
	struct job_evaluator evaluator;
	struct gpu_follower follower;

	/* Its own frames. The ring and own_to are NULL before its first segment. */
	struct task_counters *counters; /* NULL without events of its own */
	struct job_usage usage;
	struct ring *ring;
	struct frame *own_from, *own_to;
	int64_t interval_ns, due_ns; /* if it has a schedule of its own */

	/* Its counters in /metrics must never fall. */
	struct job_record *scraped; /* the totals that it last showed while the job ran, or NULL */
	bool checkpointed;
	bool counters_lost; /* an earlier daemon may have shown more than this one has */

	/* What the database does not have yet. */
	bool unsaved, stored_as_running;
	int64_t saved_ns;
	struct frame *own_saved;
	struct job_segment *segments;
	size_t n_segments;
};

struct job *job_new(enum job_kind kind, const char *id);
struct job *job_ref(struct job *job);
void job_unref(struct job *job); /* accepts NULL; any thread may call it, without the lock */

static inline bool job_is_running(const struct job *job)
{
	return !job->record->stop_ns;
}

/* Of a run whose counting has stopped. It counts as running until its client ends it. */
static inline bool job_has_exited(const struct job *job)
{
	return job->record->kind == JOB_RUN && !job->present;
}

static inline bool job_has_cgroup(const struct job *job)
{
	return job->path && job->present && job_is_running(job);
}

/*
 * Starts a segment, on the record's CPUs. It takes over the counters. If those are NULL, the job's
 * frames get the layout usage_only.
 */
void job_begin_segment(struct job *job, enum attribution attribution,
		       struct task_counters *counters, struct layout *usage_only, struct ring *node,
		       int64_t now_ns, int64_t wall_ns);

/* Ends the segment, if there is one, and gives back its counters for the caller to close. */
struct task_counters *job_end_segment(struct job *job, struct ring *node, int64_t now_ns,
				      int64_t wall_ns);

/* Sets node_from, the node's first frame in the segment. False while there is none. */
bool job_anchor(struct job *job, struct ring *node);

/* Makes its totals final up to the newest frame, as before its GPUs or after the layout change. */
void job_reanchor(struct job *job, struct ring *node);

/* Publishes one of its own frames, under a wall time that may be a little earlier than now. */
void job_sample(struct job *job, int64_t now_ns, int64_t wall_ns);

/* What a report makes of the wall time in which nothing was read. */
enum job_fit {
	FIT_NOTHING,
	FIT_COVERAGE,	 /* it lowers the coverage */
	FIT_NODE_COUNTS, /* and counts from the node's counters are extended over the ends of the
			    present segment */
};

/* Its totals so far. */
struct job_record *job_report(struct job *job, struct ring *node, int64_t now_ns, enum job_fit fit);

struct job_window {
	struct ring *node;
	enum grain grain, energy_grain;
	int64_t from_ns, to_ns;
};

/* Gives rows its values between the frames that are nearest to a window's edges. */
void job_measure(struct job *job, const struct job_window *window, struct job_record *rows);
