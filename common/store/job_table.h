/* The tables of jobs: writing them, keeping them within their limits, and listing them. */
#pragma once

#include "model/job_query.h"

struct database;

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

/* Writes up to about max_bytes of the queue, from its start, and takes that out of it. */
void job_table_write(struct database *db, struct job_account *account, struct job_queue *queue,
		     int64_t recorded_ns, int64_t max_bytes);

/* Each deletes some of the oldest that were recorded before a time, and returns their bytes. */
int64_t job_table_drop_intervals(struct database *db, struct job_account *account,
				 int64_t before_ns);
int64_t job_table_drop_jobs(struct database *db, struct job_account *account, int64_t before_ns);

void job_table_running(struct database *db, job_restore_fn *restore, void *context);
