/*
 * The records of jobs' own frames: intervals, and after keep_raw their sums by minute. Failures
 * stick to the database.
 */
#pragma once

#include "store/database.h"
#include "store/job_queue.h"

/* The layouts that have been read. All zero is empty. */
struct layout_cache {
	struct cached_layout {
		int64_t id;
		struct layout *layout;
	} * list;
	size_t n;
};

/* The cache keeps the reference. NULL if the layout is not stored. */
struct layout *layout_cache_get(struct layout_cache *cache, struct database *db, int64_t id);
void layout_cache_free(struct layout_cache *cache);

/* Each returns by how many bytes the tables have grown, which may be negative. */
int64_t job_records_write(struct database *db, const struct job_intervals *intervals,
			  int64_t recorded_ns);

/* These take some of the oldest rows that were recorded before a time. */
int64_t job_records_sum_by_minute(struct database *db, int64_t before_ns);
int64_t job_records_drop_minutes(struct database *db, int64_t before_ns);

int64_t job_records_bytes(struct database *db);

/* When the oldest row was recorded; INT64_MAX without any. */
int64_t job_records_oldest(struct database *db, bool minutes);

/* The end of a job's last record in a range of time, or 0. */
int64_t job_records_last_us(struct database *db, int64_t key, int64_t from_us, int64_t to_us);

/* One pass over the records that end after from_us and by to_us. */
struct job_scan {
	const int64_t *keys; /* of the jobs */
	size_t n_jobs;
	int64_t from_us, to_us;
	int64_t recorded_from_ns, recorded_to_ns;
	bool whole; /* leave out a minute of which a part ends before the range */

	/* The point that a record belongs to. If this is NULL, all belong to point 0. */
	size_t (*point_of)(void *context, int64_t end_us);

	/* Gets the sum of a job's successive records that have one point and one layout. */
	void (*take)(void *context, size_t job, size_t point, struct layout *layout,
		     const struct delta *delta);
	void *context;
};

void job_records_scan(struct database *db, struct layout_cache *layouts,
		      const struct job_scan *scan);

void job_records_verify(struct database *db); /* reads every row */
