/* The tables of jobs. */
#include "store/job_table.h"

#include "job/report_reader.h"
#include "store/job_records.h"
#include "store/record.h"

#include <math.h>
#include <string.h>

#define ROW_OVERHEAD 64 /* in bytes, with its entries in indexes */
#define PAGE_ROWS 256	/* read in one transaction, so that no reader holds up the log */

#define SEGMENTS_OF_JOB " FROM job_places WHERE job = ? AND from_us BETWEEN 0 AND ?"
#define SEGMENT_CHECKED SQL_CHECKED("job, from_us, owned, cpus")
#define REPORTS "SELECT key, report, " JOB_CHECKED " FROM jobs "

#define SEGMENT_VALUES SQL_WITH_CHECKSUM("?1, ?2, ?3, ?4")
#define JOB_VALUES                                                                                 \
	SQL_WITH_CHECKSUM(                                                                         \
		"?1, nullif(?2, -1), ?3, nullif(?4, 0), ?5, ?6, nullif(?7, 0), ?9, ?10, ?11, ?8")

static void find_oldest(struct database *db, struct job_table_stats *stats)
{
	stats->oldest_job_ns =
		database_integer(db, SQL("SELECT coalesce((SELECT min(recorded_ns) FROM jobs "
					 "WHERE stop_us IS NOT NULL), ?)",
					 INT64_MAX));
	stats->oldest_interval_ns = job_records_oldest(db, false);
	stats->oldest_minute_ns = job_records_oldest(db, true);
}

void job_table_load(struct database *db, struct job_table_stats *stats)
{
	stats->bytes =
		database_integer(db, SQL("SELECT total(bytes) FROM jobs")) + job_records_bytes(db);
	find_oldest(db, stats);
}

static void write_segment(struct database *db, int64_t key, const struct job_segment *segment)
{
	sqlite3_stmt *insert = database_query(
		db, SQL("INSERT OR REPLACE INTO job_places VALUES (" SEGMENT_VALUES ")", key,
			segment->from_ns / US_NS, segment->owned));
	struct text cpus = { 0 };

	idset_format(&segment->cpus, "", &cpus);
	sqlite3_bind_text(insert, 4, cpus.length ? cpus.data : "", -1, SQLITE_STATIC);
	database_step(db, insert);
	text_free(&cpus);
}

/* Returns the bytes written. */
static int64_t write_entry(struct database *db, struct job_table_stats *stats,
			   const struct job_entry *entry, int64_t recorded_ns)
{
	const struct job_record *job = entry->report;
	int64_t layout_id = entry->layout ? (int64_t)entry->layout->id : 0;
	struct text report = { 0 };

	job_record_add_json(job, NULL, &report);
	int64_t bytes = (int64_t)report.length + 4 * ROW_OVERHEAD;

	stats->bytes +=
		bytes - database_integer(db, SQL("SELECT bytes FROM jobs WHERE key = ?", job->key));
	if (layout_id &&
	    !database_integer(db, SQL("SELECT 1 FROM layouts WHERE id = ?", layout_id)))
		database_put_layout(db, entry->layout);
	if (!layout_id)
		layout_id = database_integer(
			db, SQL("SELECT layout FROM jobs WHERE key = ?", job->key));
	for (size_t i = 0; i < entry->n_segments; i++)
		write_segment(db, job->key, &entry->segments[i]);

	int64_t n_segments = database_integer(
		db, SQL("SELECT count(*)" SEGMENTS_OF_JOB, job->key, RECORD_MAX_US));
	sqlite3_stmt *insert = database_query(
		db, SQL("INSERT OR REPLACE INTO jobs VALUES (" JOB_VALUES ")", job->key, job->uid,
			job->start_ns / US_NS, job->stop_ns / US_NS, recorded_ns, bytes, layout_id,
			n_segments));

	sqlite3_bind_text(insert, 9, job->id, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, 10, entry->state, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, 11, report.data, -1, SQLITE_STATIC);
	database_step(db, insert);
	text_free(&report);
	return bytes;
}

struct job_progress job_table_write(struct database *db, struct job_table_stats *stats,
				    const struct job_queue *queue, int64_t recorded_ns,
				    int64_t max_bytes)
{
	size_t n_entries = 0, n_intervals = 0;

	while (n_entries < queue->n_entries && max_bytes > 0)
		max_bytes -= write_entry(db, stats, &queue->entries[n_entries++], recorded_ns);
	while (n_intervals < queue->n_intervals && max_bytes > 0) {
		int64_t bytes =
			job_records_write(db, &queue->intervals[n_intervals++], recorded_ns);

		stats->bytes += bytes;
		max_bytes -= bytes;
	}
	find_oldest(db, stats);
	return (struct job_progress){ .n_entries = n_entries, .n_intervals = n_intervals };
}

#define OLD_JOBS                                                                                   \
	" IN (SELECT key FROM jobs WHERE stop_us IS NOT NULL AND recorded_ns < ?1 ORDER BY "       \
	"recorded_ns, key LIMIT 8)"

/* Returns by how many bytes the tables have grown. */
static int64_t drop_jobs(struct database *db, int64_t before_ns)
{
	int64_t bytes = database_integer(
		db, SQL("SELECT total(bytes) FROM jobs WHERE key" OLD_JOBS, before_ns));

	database_run(
		db,
		SQL("DELETE FROM layouts WHERE id IN (SELECT layout FROM jobs WHERE key" OLD_JOBS
		    ") AND NOT EXISTS (SELECT 1 FROM jobs WHERE layout = layouts.id AND key "
		    "NOT" OLD_JOBS ") AND NOT EXISTS (SELECT 1 FROM spans WHERE layouts.id IN "
		    "(layout, sums_layout)) AND id NOT IN cgroup_layouts",
		    before_ns));
	database_run(db, SQL("DELETE FROM job_places WHERE job" OLD_JOBS, before_ns));
	database_run(db, SQL("DELETE FROM jobs WHERE key" OLD_JOBS, before_ns));
	return -bytes;
}

int64_t job_table_expire(struct database *db, struct job_table_stats *stats,
			 struct job_expiry before)
{
	int64_t growth = stats->oldest_interval_ns < before.intervals_ns
				 ? job_records_sum_by_minute(db, before.intervals_ns)
			 : stats->oldest_minute_ns < before.minutes_ns
				 ? job_records_drop_minutes(db, before.minutes_ns)
				 : drop_jobs(db, before.jobs_ns);

	stats->bytes += growth;
	find_oldest(db, stats);
	return llabs(growth) + ROW_OVERHEAD;
}

/* From the columns key and report. NULL if it has been altered. */
static struct job_record *read_record(sqlite3_stmt *select)
{
	struct job_record *record = job_record_from_json(database_text(select, 1));

	if (record)
		record->key = sqlite3_column_int64(select, 0);
	return record;
}

struct job_record *job_table_report(struct database *db, sqlite3_stmt *select)
{
	struct job_record *record = read_record(select);

	if (!record)
		database_damaged(db, "a job's report cannot be read");
	return record;
}

void job_table_running(struct database *db, struct job_queue *queue)
{
	sqlite3_stmt *select = database_query(
		db,
		SQL("SELECT key, report, state FROM jobs WHERE stop_us IS NULL AND " SQL_IS_SOUND(
			JOB_FIELDS) " ORDER BY key"));

	while (database_step(db, select)) {
		struct job_record *record = read_record(select);

		if (record)
			job_queue_add(queue, (struct job_entry){
						     .report = record,
						     .state = xstrdup(database_text(select, 2)) });
	}
}

/* The job may have gone on for any time after it was last saved. */
static void mark_end_as_unknown(struct job_record *record)
{
	ARRAY_FOR_EACH(row, record->rows, record->n_rows)
		if (!row->result.reason && job_row_is_measured_figure(row))
			row->result.flags |= 1U << FLAG_ESTIMATED;
}

void job_table_end_running(struct database *db, struct job_queue *queue)
{
	size_t first = queue->n_entries;

	job_table_running(db, queue);
	for (size_t i = first; i < queue->n_entries; i++) {
		struct job_record *record = queue->entries[i].report;

		record->stop_ns = record->start_ns + (int64_t)(fmin(record->wallclock, 1e9) * 1e9);
		mark_end_as_unknown(record);
		string_replace(&queue->entries[i].state, NULL);
	}
}

struct job_segment *job_table_segments(struct database *db, int64_t key, size_t *n)
{
	sqlite3_stmt *select = database_query(
		db, SQL("SELECT from_us, owned, cpus, " SEGMENT_CHECKED SEGMENTS_OF_JOB
			" ORDER BY from_us",
			key, RECORD_MAX_US));
	struct job_segment *segments = NULL;
	struct error err;

	*n = 0;
	while (database_step(db, select)) {
		struct job_segment *segment = ARRAY_PUSH(segments, *n);

		segment->from_ns = sqlite3_column_int64(select, 0) * US_NS;
		segment->owned = sqlite3_column_int(select, 1);
		if (idset_parse(&segment->cpus, database_text(select, 2), &err) < 0)
			database_damaged(db, "a job has impossible CPUs");
	}
	/* If a row were lost, the job would seem to keep the CPUs of the row before it. */
	if ((int64_t)*n !=
	    database_integer(db, SQL("SELECT n_places FROM jobs WHERE key = ?", key)))
		database_damaged(db, "a segment of a job is missing");
	if (db->status == 0)
		return segments;
	job_segments_free(segments, *n);
	*n = 0;
	return NULL;
}

void job_table_salvage(struct database *db, struct job_queue *queue)
{
	struct job_queue salvaged = { 0 };

	job_table_running(db, &salvaged);
	for (size_t i = 0; i < salvaged.n_entries; i++) {
		struct job_entry *entry = &salvaged.entries[i];
		int64_t key = entry->report->key;

		db->status = 0; /* what is lost of one job does not cost the others theirs */
		entry->segments = job_table_segments(db, key, &entry->n_segments);
		entry->layout = database_get_layout(
			db,
			database_integer(db, SQL("SELECT layout FROM jobs WHERE key = ?", key)));
	}
	for (size_t i = 0; i < queue->n_entries; i++)
		job_queue_add(&salvaged, queue->entries[i]);
	free(queue->entries);
	queue->entries = salvaged.entries;
	queue->n_entries = salvaged.n_entries;
}

void job_table_verify(struct database *db)
{
	sqlite3_stmt *select = database_query(db, SQL(REPORTS));

	while (database_step(db, select)) {
		struct job_record *record = job_table_report(db, select);
		size_t n = 0;
		struct job_segment *segments =
			record ? job_table_segments(db, record->key, &n) : NULL;

		job_segments_free(segments, n);
		job_record_free(record);
	}
	job_records_verify(db);
}

static bool is_known(const struct job_list *list, int64_t key)
{
	for (size_t i = 0; i < list->n_known; i++)
		if (list->known[i] == key)
			return true;
	return false;
}

#define LISTED "key < ?5 AND (?1 OR uid = ?2) AND start_us <= ?3 AND coalesce(stop_us, ?4) >= ?4 "
#define NEWEST "ORDER BY key DESC LIMIT ?6"

static const char *page_query(const struct job_filter *filter)
{
	if (*filter->id)
		return REPORTS "WHERE id = ?7 AND " LISTED NEWEST;
	if (filter->from_ns <= 0 && filter->to_ns == INT64_MAX)
		return REPORTS "WHERE " LISTED NEWEST;
	return REPORTS
		"WHERE key IN (SELECT key FROM " JOBS_IN_RANGE("key") " WHERE key < ?5 " NEWEST
								      ") " NEWEST;
}

/* Goes on below *key, newest first. False after the last job that matters. */
static bool list_page(struct database *db, const struct job_filter *filter, struct job_list *list,
		      int64_t *key)
{
	sqlite3_stmt *select = database_query(db, SQL(page_query(filter), filter->viewer.all,
						      filter->viewer.uid, filter->to_ns / US_NS,
						      filter->from_ns / US_NS, *key, PAGE_ROWS));
	bool newest_first = filter->descending && strcmp(filter->sort, "start") == 0;
	size_t n = 0;

	if (*filter->id)
		sqlite3_bind_text(select, 7, filter->id, -1, SQLITE_STATIC);
	for (; database_step(db, select); n++) {
		*key = sqlite3_column_int64(select, 0);
		if (newest_first && list->n == filter->limit &&
		    list->records[list->n - 1]->key > *key)
			break;
		if (is_known(list, *key))
			continue;

		struct job_record *record = job_table_report(db, select);

		if (record && job_filter_passes(filter, record))
			job_list_add(list, filter, record);
		else
			job_record_free(record);
	}
	sqlite3_reset(select);
	return n == PAGE_ROWS;
}

int job_table_list(const char *path, const struct job_filter *filter, struct job_list *list,
		   bool (*cancelled)(void *context), void *context, struct error *err)
{
	struct database db;
	int64_t key = INT64_MAX;

	if (database_inspect(&db, path, embedded_sql) > 0) {
		database_run(&db, SQL("COMMIT"));
		while (list_page(&db, filter, list, &key))
			if (cancelled && cancelled(context))
				database_fail(&db, -ECANCELED, "the query was cancelled");
	}
	int status = database_finish(&db, err);

	database_close(&db);
	return status;
}
