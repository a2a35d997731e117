/* Keeps a database compact, and within its limits of age and size. */
#pragma once

#include "store/job_table.h"
#include "store/process_table.h"

struct tiers;

struct store_limits {
	int64_t keep_raw_ns, keep_minutes_ns;
	uint64_t max_size; /* in bytes, the write-ahead log included */
	int64_t keep_jobs_ns;
};

/* A failure sticks to the database, maybe with a transaction open. */
struct retention {
	struct tiers *tiers;
	struct store_limits limits;
	bool limits_applied;
	struct job_table_stats jobs;
	struct process_table_stats processes;
	int64_t record_bytes;		 /* of one raw record in memory */
	int64_t pages_bytes, free_bytes; /* the database, once its log is written back */
	int64_t file_bytes, log_bytes;	 /* on the disk */
};

/* Set the limits before any other call. */
void retention_init(struct retention *retention, struct tiers *tiers);

/* About the most that one transaction should write. */
int64_t retention_commit_bytes(const struct retention *retention);

/* Commits the open transaction, if any, and measures the sizes. */
void retention_commit(struct retention *retention);

/* Fails with -ENOSPC if writing this much could take the files past max_size. */
void retention_make_room(struct retention *retention, int64_t bytes);

/* Expires, evicts and compacts. It touches the database only if one of them is due. */
void retention_run(struct retention *retention);

/* Empties the log and gives back free pages down to this size, unless a reader is in the way. */
void retention_shrink(struct retention *retention, int64_t largest);
