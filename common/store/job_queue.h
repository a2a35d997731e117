/* The jobs and their intervals that wait for the next flush. It does no I/O. */
#pragma once

#include "job/evaluator.h"

#define JOB_QUEUE_MAX_HELD 1000 /* jobs that wait while the database cannot be written */

/* A job as it is now. It replaces the stored one, and its segments are added to those stored. */
struct job_entry {
	struct job_record *report;
	char *state; /* what finds a running job again after a restart, or NULL */
	struct job_segment *segments;
	size_t n_segments;
	struct layout *layout; /* of its own frames, or NULL */
};

/* Successive intervals of a job's own frames that end in one minute. */
struct job_intervals {
	int64_t key;
	bool of_cgroup;
	struct layout *layout;
	uint64_t *records;
	size_t n;
};

/* What waits for the next flush. All zero is empty. */
struct job_queue {
	struct job_entry *entries;
	size_t n_entries;
	struct job_intervals *intervals;
	size_t n_intervals;
};

/* Takes over all that the entry points to. */
void job_queue_add(struct job_queue *queue, struct job_entry entry);

/* What a job's own frames counted between two frames of one layout. */
void job_queue_add_interval(struct job_queue *queue, const struct job_record *job,
			    const struct frame *from, const struct frame *to);
void job_queue_free(struct job_queue *queue);

/* The part of a queue that has been written, counted from its start. */
struct job_progress {
	size_t n_entries, n_intervals;
};

void job_queue_take_out(struct job_queue *queue, struct job_progress done);

/* After a failure: keeps one entry for each job, and no interval. Returns the jobs dropped. */
size_t job_queue_hold(struct job_queue *queue);
