/* Becomes the one writer of a database. */
#pragma once

#include "base/text.h"
#include "store/database.h"

/* So that a disk that keeps damaging databases is not filled with them. */
#define WRITER_MAX_SET_ASIDE 4

/* The right to write a database, which one daemon holds at a time. */
struct writer_lock {
	char *path, *real_path;
	int fd;				    /* of the lock file, or -1 */
	struct wal_files wal;		    /* of the latest connection */
	struct wal_fingerprint fingerprint; /* as it is in the lock file, or empty */
};

/* Copies the path, and does no I/O. writer_release() undoes it. */
void writer_init(struct writer_lock *lock, const char *path);

/*
 * Creates or migrates the database and opens it for writing, or refuses it untouched. After
 * -EBADMSG or -ENODATA the lock is held. Close db even after a failure; then this may be called
 * again.
 */
MUST_CHECK int writer_open(struct writer_lock *lock, struct database *db, struct error *err);
void writer_release(struct writer_lock *lock);

/* False once the lock's file has been deleted. writer_open() takes a new lock. */
bool writer_holds_lock(const struct writer_lock *lock);

/* Notes which state of the database the log continues. Call it after each run of writes. */
void writer_note_fingerprint(struct writer_lock *lock, struct database *db);

/* Notes the header as the writer leaves it. Call it last, when the log has been written back. */
void writer_note_close(const struct writer_lock *lock, struct database *db);

/* Renames the files of a closed database. The caller frees *aside_path, even after a failure. */
MUST_CHECK int writer_set_aside(struct writer_lock *lock, char **aside_path, struct error *err);

/* Fills an empty text with the paths of the databases that were set aside and still exist. */
void writer_list_aside(const struct writer_lock *lock, struct text *out);
