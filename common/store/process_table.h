/* The table of the top processes: a row for each stretch of time. */
#pragma once

#include "base/parse.h"
#include "job/process_list.h"
#include "store/database.h"

#define PROCESS_MERGE_NS (10 * MINUTE_NS) /* the most that a merged row covers */

/* Stretches that wait to be written. All zero is empty. */
struct process_queue {
	struct queued_stretch {
		struct process_list times; /* without items */
		char *json;
	} * stretches;
	size_t n;
	int64_t bytes;
};

/* Beyond max_bytes the oldest are dropped, though never the one that is added. */
void process_queue_add(struct process_queue *queue, const struct process_list *stretch,
		       int64_t max_bytes);
void process_queue_free(struct process_queue *queue);

/* What the writer caches. The times are recorded time, and INT64_MAX where there is no such row. */
struct process_table_stats {
	int64_t bytes;
	int64_t oldest_ns, oldest_unmerged_ns;
	int64_t first_unmerged; /* its id */
};

void process_table_load(struct database *db, struct process_table_stats *stats);
void process_table_write(struct database *db, struct process_table_stats *stats,
			 const struct process_queue *queue, int64_t recorded_ns);

/* Each of these returns about how many bytes it has changed. */
int64_t process_table_merge_oldest(struct database *db, struct process_table_stats *stats);
int64_t process_table_drop_oldest(struct database *db, struct process_table_stats *stats);

/* The start of a query whose rows process_table_stretch() reads. */
#define PROCESS_FIELDS "merged, from_us, to_us, watched_us, recorded_ns, bytes, processes"
#define PROCESS_STRETCHES                                                                          \
	"SELECT id, " PROCESS_FIELDS ", " SQL_CHECKED(PROCESS_FIELDS) " FROM process_stretches "

/* Free the list even after a failure, which leaves it empty. Returns the row's id. */
int64_t process_table_stretch(struct database *db, sqlite3_stmt *select, struct process_list *list);

void process_table_verify(struct database *db);
