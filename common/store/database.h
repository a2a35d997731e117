/*
 * A connection to a history database. The first failure sticks: every later call does nothing, and
 * finds no rows, until database_finish() reports it. So a run of statements needs one check.
 */
#pragma once

#include "base/embedded.h"
#include "model/layout.h"
#include "store/wal.h"

#include <sqlite3.h>

#define DATABASE_APPLICATION_ID 0x68777479 /* "hwty" */

struct database {
	sqlite3 *sqlite;
	char *path;
	int status;
	struct error failure;
	int read_errno; /* of a read that may have failed in the last call to SQLite, or 0 */
	struct statement *statements;
	size_t n_statements;
};

/* Opens without reading anything. Call database_close() even after a failure. */
void database_connect(struct database *db, const char *path, const char *uri, int flags);

/*
 * Opens a database without changing or creating any file, and returns its format version: 0 if it
 * is empty. A foreign one, or one newer than the last of migrations, fails with -EPROTO,
 * whether or not it is damaged. One whose log must be recovered (wal.h) fails with -ESTALE.
 */
int64_t database_inspect(struct database *db, const char *path,
			 const struct embedded_file *migrations);
void database_close(struct database *db);

/* Runs the scripts that the database lacks, each in a transaction. Script n makes version n. */
void database_migrate(struct database *db, const struct embedded_file *migrations);

/* Commits, or after a failure rolls back. Returns the failure, and forgets it. */
MUST_CHECK int database_finish(struct database *db, struct error *err);

PRINTF_LIKE(3, 4) void database_fail(struct database *db, int status, const char *format, ...);

/* Fails with -EBADMSG, unless a read has just failed: that gives -ENODATA, and may pass. */
void database_damaged(struct database *db, const char *what);

/*
 * Whether the disk is at fault, rather than the file or its permissions. -EBADF calls for a new
 * connection: where SQLite fails to open a file for writing, it settles for reading.
 */
bool database_fault_may_pass(int status);

/* For statements that run once, and whose rows do not matter. */
PRINTF_LIKE(2, 3) void database_script(struct database *db, const char *format, ...);

/*
 * A string constant, which is prepared only once, and integers for its first parameters:
 * database_run(db, SQL("DELETE FROM t WHERE id = ?", id)).
 */
struct sql {
	const char *text;
	const int64_t *integers; /* from index 1 */
	size_t end;
};
#define SQL(text, ...)                                                                             \
	((struct sql){ text, (const int64_t[]){ 0, __VA_ARGS__ },                                  \
		       sizeof((const int64_t[]){ 0, __VA_ARGS__ }) / sizeof(int64_t) })

/*
 * For rows that end in a checksum of their other columns: the values to insert, a condition, and a
 * column to select that fails as damage if the row has been altered.
 */
#define SQL_WITH_CHECKSUM(values) values ", checksum_of(" values ")"
#define SQL_IS_SOUND(columns) "checksum = checksum_of(" columns ")"
#define SQL_CHECKED(columns) "checked(" SQL_IS_SOUND(columns) ")"

/* NULL after a failure, which sqlite3_bind_*() accept. Step it to its end, or reset it. */
sqlite3_stmt *database_query(struct database *db, struct sql sql);
bool database_step(struct database *db, sqlite3_stmt *statement); /* true if it has a row */
void database_run(struct database *db, struct sql sql);

/* A column of the current row, until the next step. NULL gives "". */
const char *database_text(sqlite3_stmt *statement, int column);

/* The first column of the first row, or 0. */
int64_t database_integer(struct database *db, struct sql sql);

void database_put_layout(struct database *db, const struct layout *layout);
struct layout *database_get_layout(struct database *db, int64_t id); /* NULL if it is not there */

/* Whether the path of an open database no longer leads to its file. */
bool database_has_moved(const struct database *db);

/*
 * The text that a writer leaves in the lock file when it closes. With it, database_inspect() tells
 * a damaged header from one that another program has changed. The caller frees it.
 */
char *database_close_note(struct database *db);
