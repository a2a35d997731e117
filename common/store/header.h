/* The header of a database file: whether it was written as it is, or has been damaged. */
#pragma once

#include "store/database.h"

struct header {
	bool is_sqlite; /* it starts with SQLite's magic string */
	uint8_t write_version;
	uint32_t change_counter; /* grows whenever SQLite writes the header */
	uint32_t user_version, application_id;
};

/* As it is in the file itself, whatever the log has. False if the read fails. */
bool header_read(struct database *db, struct header *header);

/*
 * For a readable database with an application_id or a user_version that this program does not know:
 * whether it is one of ours, in which these have been damaged.
 */
bool header_is_damaged(struct database *db, const struct embedded_file *migrations);

/* What a writer leaves in the lock file when it closes, for header_is_damaged(). Free it. */
char *header_seal(struct database *db);
