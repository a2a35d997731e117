/* Looks for damage in a whole database. */
#pragma once

#include "base/error.h"

/*
 * Reads all of it, through a read-only connection of its own. Damage gives -EBADMSG, and a read
 * that fails -ENODATA.
 */
MUST_CHECK int verify_database(const char *path, struct error *err);
