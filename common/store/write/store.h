/* The one connection that writes a history database. Use each store from one thread. */
#pragma once

#include "store/job_table.h"
#include "store/write/retention.h"

#define STORE_MIN_SIZE (UINT64_C(4) << 20)

struct store;

struct store_stats {
	uint64_t size;			      /* in bytes, the write-ahead log included */
	uint64_t stored;		      /* the node's intervals, since store_open() */
	uint64_t dropped;		      /* those, and the intervals of jobs' own events */
	int64_t raw_from_ns, minutes_from_ns; /* the oldest wall time in each tier, or 0 */
	uint64_t dropped_jobs;
	struct error set_aside; /* names the damaged databases that are there; else empty */
};

/*
 * Creates or migrates the database, and locks it against other daemons. It refuses, and leaves
 * untouched, one that is newer or foreign (-EPROTO), in use (-EBUSY) or on a network file system
 * (-EREMOTE). A damaged one is set aside. A full, failing or read-only disk is left to
 * store_flush().
 */
MUST_CHECK int store_open(const char *path, const char *host_name,
			  const struct store_limits *limits, struct store **out, struct error *err);

/* Call store_flush() first. Accepts NULL. */
void store_close(struct store *store);

void store_set_limits(struct store *store, const struct store_limits *limits);

/*
 * Queues the interval between two frames whose layouts have the same id, in bounded memory.
 * Intervals come in order. They may have any length, and gaps between them. A full queue, or a
 * new layout, is committed at once, so this may wait for the disk; store_flush() reports failures.
 */
void store_add(struct store *store, const struct frame *from, const struct frame *to);

/*
 * Commits the queue, then compacts and applies the limits as needed. After a failure the store is
 * still usable, and the intervals wait in the queue. They are dropped, and counted, only if
 * store_add() needs the queue and cannot commit it.
 */
MUST_CHECK int store_flush(struct store *store, struct error *err);

/*
 * Reads the whole database. For when a reader has met damage or a failed read, which the writer may
 * never meet. After a failed read, flushes look again until it has passed or counts as damage.
 */
void store_verify(struct store *store);

/*
 * Whether the database is damaged, so that every flush fails, or one of its files has been
 * deleted or replaced. Ask before each flush.
 */
bool store_needs_mending(const struct store *store);

/*
 * Saves a log whose files are gone. Sets the database aside if it is damaged; the next flush begins
 * a new one, with the running jobs. No other thread may have it open meanwhile, since SQLite would
 * pair the old file with the new log.
 */
void store_mend(struct store *store);

/* The jobs that the next flush writes. Those that it cannot write wait for a later one. */
struct job_queue *store_job_queue(struct store *store);

/* Queues the top processes of a stretch of time, in bounded memory. It does no I/O. */
void store_add_processes(struct store *store, const struct process_list *stretch);

/* The callee owns the record. */
typedef void job_restore_fn(void *context, struct job_record *record, const char *state);

/*
 * Gives each job that is stored as running, oldest first. If that fails it gives none, and a later
 * flush ends them as of their last report. store_flush() reports failures.
 */
void store_running_jobs(struct store *store, job_restore_fn *restore, void *context);

/* The highest key of a stored job as of store_open(), or 0 if it found none. It does no I/O. */
int64_t store_last_job_key(const struct store *store);

/* As of the last flush. It does no I/O. */
struct store_stats store_stats(const struct store *store);
