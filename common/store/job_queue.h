/* The jobs and their intervals that wait for the next flush. It does no I/O. */
#pragma once

#include "job/record.h"

#define JOB_QUEUE_MAX_HELD 1000 /* jobs that wait while the database cannot be written */

/* The CPUs that a job had from a wall time until its next job_place. They may be none. */
struct job_place {
	int64_t from_ns;
	struct idset cpus;
	bool owned;
};

void job_places_free(struct job_place *places, size_t n);

/* A job as it is now. It replaces the stored one, and its places are added to those stored. */
struct job_entry {
	struct job_record *report;
	char *state; /* what finds a running job again after a restart, or NULL */
	struct job_place *places;
	size_t n_places;
	struct layout *layout; /* of its own events, or NULL */
};

struct job_interval {
	int64_t key, end_us, layout_id;
	uint64_t *record; /* little-endian */
	size_t bytes;
};

/* What waits for the next flush. All zero is empty. */
struct job_queue {
	struct job_entry *entries;
	size_t n_entries;
	struct job_interval *intervals;
	size_t n_intervals;
};

/* Takes over all that the entry points to. */
void job_queue_add(struct job_queue *queue, struct job_entry entry);

/* What a job's own events counted between two frames of one layout. */
void job_queue_add_interval(struct job_queue *queue, int64_t key, const struct frame *from,
			    const struct frame *to);
void job_queue_free(struct job_queue *queue);

/* The part of a queue that has been written, counted from its start. */
struct job_progress {
	size_t n_entries, n_intervals;
};

void job_queue_take_out(struct job_queue *queue, struct job_progress done);

/* After a failure: keeps one entry for each job, and no interval. Returns the jobs dropped. */
size_t job_queue_hold(struct job_queue *queue);
