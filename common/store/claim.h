/* Becomes the one writer of a database. */
#pragma once

#include "store/database.h"

/*
 * Creates or migrates the database and opens it for writing, or refuses it untouched. *lock is a
 * descriptor that keeps other daemons out, or -1. Close both even after a failure, db first.
 */
MUST_CHECK int claim_database(const char *path, struct database *db, int *lock, struct error *err);
