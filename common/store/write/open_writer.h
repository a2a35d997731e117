/* Becomes the one writer of a database. */
#pragma once

#include "base/text.h"
#include "store/database.h"
#include "store/wal.h"

/* So that a disk that keeps damaging databases is not filled with them. */
#define CLAIM_MAX_ASIDE 4

/* Start from { path, NULL, -1 }. It owns its strings. */
struct writer_lock {
	char *path, *real_path;
	int lock;	      /* a descriptor that keeps other daemons out */
	struct wal_files wal; /* of the latest connection */
	struct wal_bond bond; /* as it is in the lock file, or empty */
};

/*
 * Creates or migrates the database and opens it for writing, or refuses it untouched. After
 * -EBADMSG or -ENODATA the lock is held. Close db even after a failure; then this may be called
 * again.
 */
MUST_CHECK int writer_open(struct writer_lock *claim, struct database *db, struct error *err);
void writer_release(struct writer_lock *claim);

/* False once the lock's file has been deleted. writer_open() takes a new lock. */
bool claim_holds_lock(const struct writer_lock *claim);

/* Notes which state of the database the log continues. Call it after each stretch of writing. */
void claim_note_bond(struct writer_lock *claim, struct database *db);

/* Notes the header as the writer leaves it. Call it last, when the log has been written back. */
void claim_seal(const struct writer_lock *claim, struct database *db);

/* Renames the files of a closed database. The caller frees *aside_path, even after a failure. */
MUST_CHECK int writer_set_aside(struct writer_lock *claim, char **aside_path, struct error *err);

/* Gives an empty text the paths of those that were set aside, by any run, and are still there. */
void writer_list_aside(const struct writer_lock *claim, struct text *out);
