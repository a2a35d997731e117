/* The table of the top processes. Rows are in the order of their ids, the merged ones first. */
#include "store/process_table.h"

#include "store/record.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define ROW_OVERHEAD 96 /* in bytes, with its entry in the index */
#define MERGED_TOP 12
#define MAX_MERGED_BYTES (1 << 20) /* of the rows that go into one */

enum {
	COLUMN_ID,
	COLUMN_MERGED,
	COLUMN_FROM,
	COLUMN_TO,
	COLUMN_WATCHED,
	COLUMN_RECORDED,
	COLUMN_BYTES,
	COLUMN_PROCESSES,
};

static int64_t row_bytes(const char *json)
{
	return (int64_t)strlen(json) + ROW_OVERHEAD;
}

static struct queued_stretch encode(const struct process_list *list)
{
	struct text json = { 0 };

	process_list_encode(list, &json);
	return (struct queued_stretch){ .times = { .from_ns = list->from_ns,
						   .to_ns = list->to_ns,
						   .seconds = list->seconds },
					.json = text_take(&json) };
}

void process_queue_add(struct process_queue *queue, const struct process_list *stretch,
		       int64_t max_bytes)
{
	*ARRAY_PUSH(queue->stretches, queue->n) = encode(stretch);
	queue->bytes += row_bytes(queue->stretches[queue->n - 1].json);
	while (queue->n > 1 && queue->bytes > max_bytes) {
		queue->bytes -= row_bytes(queue->stretches->json);
		free(queue->stretches->json);
		memmove(queue->stretches, queue->stretches + 1,
			--queue->n * sizeof(*queue->stretches));
	}
}

void process_queue_free(struct process_queue *queue)
{
	ARRAY_FOR_EACH(stretch, queue->stretches, queue->n)
		free(stretch->json);
	free(queue->stretches);
	*queue = (struct process_queue){ 0 };
}

static int64_t recorded_from(struct database *db, int64_t id)
{
	return database_integer(db, SQL("SELECT coalesce((SELECT max(recorded_ns, 0) FROM "
					"process_stretches WHERE id >= ? ORDER BY id LIMIT 1), ?)",
					id, INT64_MAX));
}

static void find_oldest(struct database *db, struct process_table_stats *stats)
{
	stats->oldest_ns = recorded_from(db, INT64_MIN);
	stats->oldest_unmerged_ns = recorded_from(db, stats->first_unmerged);
}

void process_table_load(struct database *db, struct process_table_stats *stats)
{
	stats->bytes = database_integer(db, SQL("SELECT total(bytes) FROM process_stretches"));
	stats->first_unmerged = database_integer(
		db, SQL("SELECT coalesce(max(id), 0) + 1 FROM process_stretches WHERE merged = 1"));
	find_oldest(db, stats);
}

/* A merged row has the id of its first part. With the id 0, the row is a new, unmerged one. */
static int64_t insert(struct database *db, int64_t id, const struct queued_stretch *stretch,
		      int64_t recorded_ns)
{
	const struct process_list *times = &stretch->times;
	sqlite3_stmt *statement = database_query(
		db, SQL("INSERT INTO process_stretches VALUES (nullif(?1, 0), " SQL_WITH_CHECKSUM(
				"?2, ?3, ?4, ?5, ?6, ?7, ?8") ")",
			id, id != 0, MAX(times->from_ns / US_NS, 0), MAX(times->to_ns / US_NS, 0),
			llround(times->seconds * 1e6), recorded_ns, row_bytes(stretch->json)));

	sqlite3_bind_text(statement, 8, stretch->json, -1, SQLITE_STATIC);
	database_step(db, statement);
	return row_bytes(stretch->json);
}

void process_table_write(struct database *db, struct process_table_stats *stats,
			 const struct process_queue *queue, int64_t recorded_ns)
{
	ARRAY_FOR_EACH(stretch, queue->stretches, queue->n)
		stats->bytes += insert(db, 0, stretch, recorded_ns);
	if (queue->n && stats->oldest_unmerged_ns == INT64_MAX)
		process_table_load(db, stats);
}

int64_t process_table_stretch(struct database *db, sqlite3_stmt *select, struct process_list *list)
{
	int64_t from_us = sqlite3_column_int64(select, COLUMN_FROM);
	int64_t to_us = sqlite3_column_int64(select, COLUMN_TO);

	*list = (struct process_list){ 0 };
	if (MIN(from_us, to_us) < 0 || MAX(from_us, to_us) > RECORD_MAX_US ||
	    !process_list_decode(list, database_text(select, COLUMN_PROCESSES))) {
		database_damaged(db, "a list of processes cannot be read");
		process_list_free(list);
	} else {
		list->from_ns = from_us * US_NS;
		list->to_ns = to_us * US_NS;
		list->seconds = sqlite3_column_double(select, COLUMN_WATCHED) / 1e6;
	}
	return sqlite3_column_int64(select, COLUMN_ID);
}

/* A row must not span the daemon's downtime or a step of the clock, since queries go by its ends.
 */
static bool can_merge(const struct process_list *sum, const struct process_list *next)
{
	return llabs(next->from_ns - sum->to_ns) < SECOND_NS &&
	       next->to_ns - sum->from_ns <= PROCESS_MERGE_NS;
}

int64_t process_table_merge_oldest(struct database *db, struct process_table_stats *stats)
{
	sqlite3_stmt *select = database_query(
		db, SQL(PROCESS_STRETCHES "WHERE id >= ? ORDER BY id", stats->first_unmerged));
	struct process_list sum = { 0 }, next;
	int64_t first = 0, last = 0, recorded_ns = 0, bytes = 0;

	for (bool fits = true; fits && bytes < MAX_MERGED_BYTES && database_step(db, select);) {
		int64_t id = process_table_stretch(db, select, &next);

		fits = !first || can_merge(&sum, &next);
		if (fits) {
			process_list_add(&sum, &next, VIEWER_OF_ALL);
			first = first ?: id;
			last = id;
			recorded_ns = sqlite3_column_int64(select, COLUMN_RECORDED);
			bytes += sqlite3_column_int64(select, COLUMN_BYTES);
		}
		process_list_free(&next);
	}
	sqlite3_reset(select);
	process_list_trim(&sum, MERGED_TOP);
	struct queued_stretch merged = encode(&sum);

	database_run(db,
		     SQL("DELETE FROM process_stretches WHERE id BETWEEN ? AND ?", first, last));
	if (first) {
		stats->bytes += insert(db, first, &merged, recorded_ns) - bytes;
		stats->first_unmerged = first + 1;
	}
	find_oldest(db, stats);
	free(merged.json);
	process_list_free(&sum);
	return bytes;
}

#define OLDEST " FROM process_stretches WHERE id = (SELECT min(id) FROM process_stretches)"

int64_t process_table_drop_oldest(struct database *db, struct process_table_stats *stats)
{
	int64_t bytes = database_integer(db, SQL("SELECT bytes" OLDEST));

	database_run(db, SQL("DELETE" OLDEST));
	stats->bytes -= bytes;
	find_oldest(db, stats);
	return bytes;
}

void process_table_verify(struct database *db)
{
	sqlite3_stmt *select = database_query(db, SQL(PROCESS_STRETCHES));
	struct process_list list;

	while (database_step(db, select)) {
		process_table_stretch(db, select, &list);
		process_list_free(&list);
	}
}
