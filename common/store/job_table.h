/* The tables of jobs: writing them, keeping them within their limits, and listing them. */
#pragma once

#include "job/filter.h"
#include "store/job_queue.h"

struct database;
struct sqlite3_stmt;

/*
 * Opens the database, adds the jobs that pass the filter and are not known to the list, and closes
 * it again. cancelled may be NULL; once it says true, this gives -ECANCELED.
 */
MUST_CHECK int job_table_list(const char *path, const struct job_filter *filter,
			      struct job_list *list, bool (*cancelled)(void *context),
			      void *context, struct error *err);

/* The rest is for the store. Failures stick to the database. */

/* Whoever reads from a row of jobs selects this too. */
#define JOB_CHECKED SQL_CHECKED(JOB_FIELDS)
#define JOB_FIELDS                                                                                 \
	"key, uid, start_us, stop_us, recorded_ns, bytes, layout, id, state, report, n_places"

/*
 * A subquery for these columns of the jobs that ran from ?4 to ?3, and that all (?1) or a user (?2)
 * may see. It reads nothing of jobs that ended earlier, and only the index of those that began
 * later.
 */
#define JOBS_IN_RANGE(columns)                                                                     \
	"(" JOBS_BY_TIME(columns) "IS NULL UNION ALL " JOBS_BY_TIME(columns) ">= ?4)"
#define JOBS_BY_TIME(columns)                                                                      \
	"SELECT " columns " FROM jobs INDEXED BY jobs_by_time WHERE (?1 OR uid = ?2) AND "         \
	"start_us <= ?3 AND stop_us "

struct job_table_stats {
	int64_t bytes;
	/* In recorded time; INT64_MAX without any. */
	int64_t oldest_job_ns, oldest_interval_ns, oldest_minute_ns;
};

void job_table_load(struct database *db, struct job_table_stats *stats);

/* Writes up to about max_bytes of the queue. After the commit, call job_queue_take_out(). */
struct job_progress job_table_write(struct database *db, struct job_table_stats *stats,
				    const struct job_queue *queue, int64_t recorded_ns,
				    int64_t max_bytes);

/* What was recorded before these times is due to go. */
struct job_expiry {
	int64_t intervals_ns, minutes_ns, jobs_ns;
};

/* Takes some rows of the first kind that is due. Returns about how many bytes that changed. */
int64_t job_table_expire(struct database *db, struct job_table_stats *stats,
			 struct job_expiry before);

/* Each queues the jobs that are stored as running: as they are, or as ended when last saved. */
void job_table_running(struct database *db, struct job_queue *queue);
void job_table_end_running(struct database *db, struct job_queue *queue);

/* In order of time, for job_segments_free(). All of them, or after a failure none. */
struct job_segment *job_table_segments(struct database *db, int64_t key, size_t *n);

/* From a row that begins with the columns key and report. NULL if it is damaged. */
struct job_record *job_table_report(struct database *db, struct sqlite3_stmt *select);

/* Puts the running jobs that can still be read at the start of the queue. */
void job_table_salvage(struct database *db, struct job_queue *queue);

void job_table_verify(struct database *db); /* reads every row */
