/* The tables of jobs: writing them, keeping them within their limits, and listing them. */
#pragma once

#include "model/job_query.h"

#define JOB_QUEUE_MAX_HELD 1000 /* jobs that wait while the database cannot be written */

struct database;
struct sqlite3_stmt;

/* Where a job ran, from a wall time until the next place. Without CPUs, it ran nowhere. */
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

/* What waits for the next flush. Start from { 0 }. */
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

/* Takes over the record. */
typedef void job_restore_fn(void *context, struct job_record *record, const char *state);

/*
 * Opens the database, adds the jobs that pass the filter and are not known to the list, and closes
 * it again. cancelled may be NULL; once it says true, this gives -ECANCELED.
 */
MUST_CHECK int job_table_list(const char *path, const struct job_filter *filter,
			      struct job_list *list, bool (*cancelled)(void *context),
			      void *context, struct error *err);

/* The rest is for the store. Failures stick to the database. */

struct job_account {
	int64_t bytes;
	int64_t oldest_job_ns, oldest_interval_ns; /* in recorded time; INT64_MAX without any */
};

void job_table_load(struct database *db, struct job_account *account);

/* How much of a queue, from its start. */
struct job_progress {
	size_t n_entries, n_intervals;
};

/* Writes up to about max_bytes of the queue. Take that out of it once it is committed. */
struct job_progress job_table_write(struct database *db, struct job_account *account,
				    const struct job_queue *queue, int64_t recorded_ns,
				    int64_t max_bytes);
void job_queue_take_out(struct job_queue *queue, struct job_progress done);

/* After a failure: keeps one entry for each job, and no interval. Returns the jobs dropped. */
size_t job_queue_hold(struct job_queue *queue);

/* Each deletes some of the oldest that were recorded before a time, and returns their bytes. */
int64_t job_table_drop_intervals(struct database *db, struct job_account *account,
				 int64_t before_ns);
int64_t job_table_drop_jobs(struct database *db, struct job_account *account, int64_t before_ns);

void job_table_running(struct database *db, job_restore_fn *restore, void *context);

/* In order of time, for job_places_free(). */
struct job_place *job_table_places(struct database *db, int64_t key, size_t *n);

/* The record in a column that is followed by its checksum, or NULL if it has been altered. */
const void *job_table_record(struct database *db, struct sqlite3_stmt *select, int column);

/* Puts the running jobs that can still be read at the start of the queue. */
void job_table_salvage(struct database *db, struct job_queue *queue);

void job_table_verify(struct database *db); /* reads every row */
