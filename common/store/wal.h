/*
 * Keeps a database's write-ahead log from being lost when its files are deleted or replaced. The
 * log has a second name, the spare, so it outlives both its first name and the writer. Paths are
 * real paths of the database itself.
 */
#pragma once

#include "base/error.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <sys/types.h>

#define DATABASE_PAGE_SIZE 16384
#define DATABASE_LOCK_SUFFIX "-lock"
#define WAL_SPARE_SUFFIX "-spare"

/* The inodes that a writer has open. */
struct wal_files {
	ino_t log, index;
	bool has_spare; /* not every file system has hard links */
};

enum wal_fault {
	WAL_SOUND,
	WAL_NAME_LOST,	 /* the log has only one of its two names left */
	WAL_NAMES_LOST,	 /* it has none: only the writer can still read it */
	WAL_INDEX_LOST,	 /* the -shm file, which SQLite can rebuild */
	WAL_CUT,	 /* the log has lost its end */
	WAL_OVERWRITTEN, /* the log has lost all its content */
};

/* For a connection that has just read the database. Gives the log its spare name. */
struct wal_files wal_protect(const char *path);

enum wal_fault wal_check(const struct wal_files *files, const char *path, sqlite3 *writer);

/* After WAL_NAME_LOST. Logs it if the first name was lost. */
void wal_restore_name(struct wal_files *files, const char *path);

void wal_remove_spare(const char *path);

/* Removes what is of no more use after a fault. The writer must have closed the database. */
void wal_discard(const char *path, enum wal_fault fault);

/* A database file's size and time, and the salt of the log that continues it. */
struct wal_fingerprint {
	char text[96];
};

/* Of the files as they are now. The writer keeps it in the lock file, for wal_needs_recovery(). */
struct wal_fingerprint wal_fingerprint(const char *path);

/* Whether only the spare has the log, so that the database alone would lack its latest history. */
bool wal_needs_recovery(const char *path);

/* Before the writer connects: restores a lost log from its spare, or removes an outdated spare. */
MUST_CHECK int wal_recover(const char *path, struct error *err);
