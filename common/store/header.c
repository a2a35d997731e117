/* Reads the header of a database file, and tells damage in it from a newer or foreign file. */
#include "store/header.h"

#include "base/host.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

/* The start of SQLite's file format. Its numbers are big-endian. */
struct header_bytes {
	char magic[16];
	uint8_t page_size[2], write_version, others[5];
	uint32_t change_counter, more[8], user_version, incremental_vacuum, application_id;
};

/* Through SQLite's own descriptor, since closing another would drop its locks. */
bool header_read(struct database *db, struct header *header)
{
	struct header_bytes bytes = { 0 };
	sqlite3_file *file = NULL;

	sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
	int result = file ? file->pMethods->xRead(file, &bytes, sizeof(bytes), 0) : SQLITE_IOERR;

	*header = (struct header){
		.is_sqlite = result == SQLITE_OK &&
			     memcmp(bytes.magic, "SQLite format 3", sizeof(bytes.magic)) == 0,
		.write_version = bytes.write_version,
		.change_counter = be32toh(bytes.change_counter),
		.user_version = be32toh(bytes.user_version),
		.application_id = be32toh(bytes.application_id),
	};
	return result == SQLITE_OK || result == SQLITE_IOERR_SHORT_READ;
}

/* 0 if the file has no table that gives one. */
static int64_t read_identity(struct database *db)
{
	if (!database_integer(db, SQL("SELECT 1 FROM pragma_table_info('node') "
				      "WHERE name = 'identity'")))
		return 0;
	return database_integer(db, SQL("SELECT identity FROM node"));
}

char *header_seal(struct database *db)
{
	int64_t identity = read_identity(db);
	struct header header;

	if (!identity || !header_read(db, &header))
		return xstrdup("");
	return xasprintf("%" PRId64 " %" PRIu32 "\n", identity, header.change_counter);
}

/* The change counter with which a writer last closed this very database, or -1. */
static int64_t sealed_counter(struct database *db)
{
	char *lock = xasprintf("%s" DATABASE_LOCK_SUFFIX, sqlite3_db_filename(db->sqlite, "main"));
	char *start = xasprintf("%" PRId64 " ", read_identity(db));
	struct text seal = { 0 };
	struct error ignored;
	const char *digits = host_read_file(host_linux(), lock, &seal, &ignored) == 0 && seal.data
				     ? string_after(seal.data, start)
				     : NULL;
	int64_t counter = digits ? strtoll(digits, NULL, 10) : -1;

	text_free(&seal);
	free(start);
	free(lock);
	return counter;
}

/* A checksum of the definitions of its tables, indexes and views, without SQLite's own. */
static int64_t schema_checksum(struct database *db)
{
	return database_integer(db,
				SQL("SELECT checksum_of(group_concat(sql)) FROM (SELECT sql FROM "
				    "sqlite_master WHERE name NOT GLOB 'sqlite_*' ORDER BY name)"));
}

/* The format whose schema the database has, or 0. No two formats have the same. */
static uint32_t format_by_schema(struct database *db, const struct embedded_file *migrations)
{
	int64_t checksum = schema_checksum(db);
	struct database model;
	uint32_t format = 0;

	database_connect(&model, ":memory:", ":memory:", SQLITE_OPEN_READWRITE);
	for (uint32_t i = 0; migrations[i].name && !format; i++) {
		database_script(&model, "%s", migrations[i].text);
		if (schema_checksum(&model) == checksum && model.status == 0)
			format = i + 1;
	}
	database_close(&model);
	return format;
}

static int count_differing_bytes(uint32_t a, uint32_t b)
{
	int n = 0;

	for (uint32_t difference = a ^ b; difference; difference >>= 8)
		n += (difference & 0xff) != 0;
	return n;
}

bool header_is_damaged(struct database *db, const struct embedded_file *migrations)
{
	struct header header;

	/* A header that is in the log has passed the log's checksum. */
	if (!header_read(db, &header) ||
	    header.user_version != (uint32_t)database_integer(db, SQL("PRAGMA user_version")) ||
	    header.application_id != (uint32_t)database_integer(db, SQL("PRAGMA application_id")))
		return false;
	int64_t sealed = sealed_counter(db);

	/* Any program that changes the header through SQLite raises the counter. Damage does not.
	 */
	if (sealed >= 0 && header.change_counter >= sealed)
		return header.change_counter == sealed;

	/* For a copy, or after a crash: a newer or foreign file has other tables. */
	uint32_t format = format_by_schema(db, migrations);
	int n_wrong = count_differing_bytes(header.user_version, format) +
		      count_differing_bytes(header.application_id, DATABASE_APPLICATION_ID);

	return format && n_wrong == 1;
}
