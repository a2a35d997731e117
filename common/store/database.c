/* A connection to a history database, which tells a damaged file from a newer or foreign one. */
#include "store/database.h"

#include "base/host.h"
#include "base/text.h"
#include "store/chunk.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUSY_TIMEOUT_MS 500

struct statement {
	const char *text;
	sqlite3_stmt *prepared;
};

void database_fail(struct database *db, int status, const char *format, ...)
{
	va_list args;

	if (db->status < 0)
		return;
	va_start(args, format);
	vsnprintf(db->failure.text, sizeof(db->failure.text), format, args);
	va_end(args);
	db->failure.code = NULL;
	db->status = status;
}

static void fail_to_read(struct database *db, int cause)
{
	database_fail(db, -ENODATA, "cannot read the database %s: %s", db->path, strerror(cause));
}

void database_damaged(struct database *db, const char *what)
{
	if (db->read_errno)
		fail_to_read(db, db->read_errno);
	else
		database_fail(db, -EBADMSG, "the database %s is damaged: %s", db->path, what);
}

static void refuse_foreign(struct database *db)
{
	database_fail(db, -EPROTO, "%s is not a hwtally database", db->path);
}

static void refuse_newer(struct database *db, int64_t version, int64_t known)
{
	database_fail(db, -EPROTO,
		      "the database %s has format %lld, which needs a newer hwtally: this one "
		      "knows formats up to %lld",
		      db->path, (long long)version, (long long)known);
}

/* The start of SQLite's file format. Its numbers are big-endian. */
struct raw_header {
	char magic[16];
	uint8_t page_size[2], write_version, others[5];
	uint32_t change_counter, more[8], user_version, incremental_vacuum, application_id;
};

struct file_header {
	bool is_sqlite; /* it starts with SQLite's magic string */
	uint8_t write_version;
	uint32_t change_counter; /* grows whenever SQLite writes the header */
	uint32_t user_version, application_id;
};

/*
 * Reads the header in the file itself, whatever the log holds. False if the read fails. It uses
 * SQLite's own descriptor, since closing another one would drop SQLite's locks.
 */
static bool header_read(struct database *db, struct file_header *header)
{
	struct raw_header bytes = { 0 };
	sqlite3_file *file = NULL;

	sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
	int result = file ? file->pMethods->xRead(file, &bytes, sizeof(bytes), 0) : SQLITE_IOERR;

	*header = (struct file_header){
		.is_sqlite = result == SQLITE_OK &&
			     memcmp(bytes.magic, "SQLite format 3", sizeof(bytes.magic)) == 0,
		.write_version = bytes.write_version,
		.change_counter = be32toh(bytes.change_counter),
		.user_version = be32toh(bytes.user_version),
		.application_id = be32toh(bytes.application_id),
	};
	return result == SQLITE_OK || result == SQLITE_IOERR_SHORT_READ;
}

/* What SQLite says if the header or the schema's text has been altered. */
static const char *const damage_messages[] = {
	"unsupported file format",
	"no such table",
	"no such column",
	"no such index",
	"has no column",
	"values were supplied",
	"ON CONFLICT clause does not match",
};

/* Our statements fit our tables, and never add a key twice. */
static bool means_damage(struct database *db, int extended, const char *message)
{
	int result = extended & 0xff;
	struct file_header header;

	for (size_t i = 0; i < ARRAY_SIZE(damage_messages) && result == SQLITE_ERROR; i++)
		if (strstr(message, damage_messages[i]))
			return true;
	if (result == SQLITE_READONLY)
		return header_read(db, &header) && header.write_version > 2;
	return result == SQLITE_CORRUPT || result == SQLITE_NOTADB ||
	       extended == SQLITE_CONSTRAINT_PRIMARYKEY || extended == SQLITE_CONSTRAINT_CHECK;
}

/*
 * Clear errno before the call that gives the result. SQLite passes some failed reads off as
 * corruption, or as a finding of integrity_check, and sqlite3_system_errno() does not tell.
 */
static void check(struct database *db, int result)
{
	db->read_errno = errno == EIO || errno == ENXIO || errno == ERANGE ? errno : 0;
	if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
		return;
	int extended = sqlite3_extended_errcode(db->sqlite);
	const char *message = sqlite3_errmsg(db->sqlite);
	bool from_system = result == SQLITE_IOERR || result == SQLITE_CANTOPEN;
	int cause = from_system ? sqlite3_system_errno(db->sqlite) : 0;
	int status = result == SQLITE_FULL ? -ENOSPC : result == SQLITE_READONLY ? -EBADF : -EIO;

	if (extended == SQLITE_IOERR_READ || extended == SQLITE_IOERR_CORRUPTFS)
		fail_to_read(db, cause ? cause : EIO);
	else if (means_damage(db, extended, message))
		database_damaged(db, message);
	else
		database_fail(db, status, "cannot use the database %s: %s%s%s", db->path, message,
			      cause ? ": " : "", cause ? strerror(cause) : "");
}

bool database_fault_may_pass(int status)
{
	return status == -EIO || status == -ENODATA || status == -ENOSPC || status == -EDQUOT ||
	       status == -EROFS || status == -EBADF;
}

static uint64_t checksum_word(sqlite3_value *value)
{
	if (sqlite3_value_type(value) == SQLITE_NULL)
		return UINT64_MAX;
	if (sqlite3_value_type(value) == SQLITE_INTEGER)
		return (uint64_t)sqlite3_value_int64(value);
	const void *bytes = sqlite3_value_blob(value);

	return chunk_checksum(bytes, (size_t)sqlite3_value_bytes(value));
}

static void sql_checksum_of(sqlite3_context *context, int n, sqlite3_value **values)
{
	uint64_t *words = xcalloc((size_t)n, sizeof(*words));

	for (int i = 0; i < n; i++)
		words[i] = htole64(checksum_word(values[i]));
	sqlite3_result_int64(context, (int64_t)chunk_checksum(words, (size_t)n * sizeof(*words)));
	free(words);
}

static void sql_checked(sqlite3_context *context, int n, sqlite3_value **values)
{
	if (sqlite3_value_int(values[0]))
		return;
	sqlite3_result_error(context, "a row has been altered", -1);
	sqlite3_result_error_code(context, SQLITE_CORRUPT);
}

void database_connect(struct database *db, const char *path, const char *uri, int flags)
{
	*db = (struct database){ .path = xstrdup(path) };
	errno = 0;
	check(db, sqlite3_open_v2(uri, &db->sqlite, flags | SQLITE_OPEN_NOMUTEX, NULL));
	if (db->status < 0)
		return;
	sqlite3_busy_timeout(db->sqlite, BUSY_TIMEOUT_MS);
	sqlite3_create_function(db->sqlite, "checksum_of", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
				NULL, sql_checksum_of, NULL, NULL);
	sqlite3_create_function(db->sqlite, "checked", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
				sql_checked, NULL, NULL);

	/* We use neither, and in somebody else's file they could run for ever. */
	sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	database_script(db, "PRAGMA cell_size_check = ON"); /* finds damage before it spreads */
}

/* -1 if there is no such file. */
static off_t companion_size(const char *path, const char *suffix)
{
	char *name = xasprintf("%s%s", path, suffix);
	struct stat info;
	off_t size = stat(name, &info) == 0 ? info.st_size : -1;

	free(name);
	return size;
}

/*
 * A daemon leaves its -wal and -shm files behind, so a database without them is a copy that nobody
 * writes. Unless told that it is immutable, SQLite would create them, or fail where it may not.
 */
static char *reading_uri(const char *real_path)
{
	off_t log_size = companion_size(real_path, "-wal");
	struct text uri = { 0 };

	text_add(&uri, "file:");
	for (const char *c = real_path; *c; c++)
		text_printf(&uri, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
	if (log_size < 0 || (log_size == 0 && companion_size(real_path, "-shm") < 0))
		text_add(&uri, "?immutable=1");
	return text_take(&uri);
}

static void connect_to_read(struct database *db, const char *path)
{
	char *real_path = realpath(path, NULL);
	struct stat info;

	*db = (struct database){ 0 };
	if (!real_path || stat(real_path, &info) < 0 ||
	    faccessat(AT_FDCWD, real_path, R_OK, AT_EACCESS) < 0) {
		database_fail(db, errno == ENOENT || errno == EIO ? -errno : -EPROTO,
			      "cannot read the database %s: %s", path, strerror(errno));
	} else if (!S_ISREG(info.st_mode)) {
		database_fail(db, -EPROTO, "%s is not a hwtally database, or even a file", path);
	} else if (info.st_size > 0 && wal_needs_recovery(real_path)) {
		database_fail(db, -ESTALE,
			      "the write-ahead log of %s was deleted or replaced; hwtallyd puts it "
			      "back when it starts or flushes, and so does "
			      "'ln -f %s" WAL_SPARE_SUFFIX " %s-wal'",
			      path, real_path, real_path);
	} else if (info.st_size == 0 && companion_size(real_path, "-wal") > 0) {
		/* SQLite would delete the log, which is all that is left. */
		db->path = xstrdup(path);
		database_damaged(db, "the file is empty, and its log is not");
	} else {
		char *uri = reading_uri(real_path);

		database_connect(db, path, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
		free(uri);
	}
	free(real_path);
}

static int64_t count_scripts(const struct embedded_file *migrations)
{
	int64_t n = 0;

	while (migrations[n].name)
		n++;
	return n;
}

static bool has_lock_file(const char *path)
{
	char *real_path = realpath(path, NULL);
	bool found = real_path && companion_size(real_path, DATABASE_LOCK_SUFFIX) >= 0;

	free(real_path);
	return found;
}

/*
 * A file that SQLite cannot read is one of ours if its header says so, or if it has no header left
 * and lies beside a daemon's lock.
 */
static void diagnose_unreadable(struct database *db, int64_t known_version)
{
	struct file_header header;
	bool was_read = header_read(db, &header);
	bool ours = header.application_id == DATABASE_APPLICATION_ID;

	if (ours && header.is_sqlite && header.user_version > known_version) {
		db->status = 0;
		refuse_newer(db, header.user_version, known_version);
	} else if (!ours && (header.is_sqlite || !has_lock_file(db->path))) {
		db->status = was_read ? 0 : -EIO; /* unread, it may be anybody's */
		refuse_foreign(db);
	}
}

/* The random number that identifies this database, or 0 if the file has none. */
static int64_t read_identity(struct database *db)
{
	if (!database_integer(db, SQL("SELECT 1 FROM pragma_table_info('node') "
				      "WHERE name = 'identity'")))
		return 0;
	return database_integer(db, SQL("SELECT identity FROM node"));
}

char *database_close_note(struct database *db)
{
	int64_t identity = read_identity(db);
	struct file_header header;

	if (!identity || !header_read(db, &header))
		return xstrdup("");
	return xasprintf("%" PRId64 " %" PRIu32 "\n", identity, header.change_counter);
}

/* The change counter with which a writer last closed this very database, or -1. */
static int64_t counter_at_close(struct database *db)
{
	char *lock = xasprintf("%s" DATABASE_LOCK_SUFFIX, sqlite3_db_filename(db->sqlite, "main"));
	char *start = xasprintf("%" PRId64 " ", read_identity(db));
	struct text note = { 0 };
	struct error ignored;
	const char *digits = host_read_file(host_linux(), lock, &note, &ignored) == 0 && note.data
				     ? string_after(note.data, start)
				     : NULL;
	int64_t counter = digits ? strtoll(digits, NULL, 10) : -1;

	text_free(&note);
	free(start);
	free(lock);
	return counter;
}

/* A checksum of the definitions of the tables, indexes and views, without SQLite's own. */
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
	struct database reference;
	uint32_t format = 0;

	database_connect(&reference, ":memory:", ":memory:", SQLITE_OPEN_READWRITE);
	for (uint32_t i = 0; migrations[i].name && !format; i++) {
		database_script(&reference, "%s", migrations[i].text);
		if (schema_checksum(&reference) == checksum && reference.status == 0)
			format = i + 1;
	}
	database_close(&reference);
	return format;
}

static int count_differing_bytes(uint32_t a, uint32_t b)
{
	int n = 0;

	for (uint32_t difference = a ^ b; difference; difference >>= 8)
		n += (difference & 0xff) != 0;
	return n;
}

/*
 * For a readable database with an unknown application_id or user_version: whether it is one of
 * ours in which these fields are damaged, rather than a newer or foreign file.
 */
static bool header_is_damaged(struct database *db, const struct embedded_file *migrations)
{
	struct file_header header;

	/* A header that is in the log has passed the log's checksum. */
	if (!header_read(db, &header) ||
	    header.user_version != (uint32_t)database_integer(db, SQL("PRAGMA user_version")) ||
	    header.application_id != (uint32_t)database_integer(db, SQL("PRAGMA application_id")))
		return false;
	int64_t at_close = counter_at_close(db);

	/* SQLite raises the counter whenever it changes the header. Damage does not. */
	if (at_close >= 0 && header.change_counter >= at_close)
		return header.change_counter == at_close;

	/* For a copy, or after a crash: a newer or foreign file has other tables. */
	uint32_t format = format_by_schema(db, migrations);
	int n_wrong = count_differing_bytes(header.user_version, format) +
		      count_differing_bytes(header.application_id, DATABASE_APPLICATION_ID);

	return format && n_wrong == 1;
}

/* For a database whose header has no format that this program knows. */
static void diagnose_unknown(struct database *db, int64_t application, int64_t version,
			     const struct embedded_file *migrations)
{
	if (db->status < 0)
		return;
	bool damaged = header_is_damaged(db, migrations);

	db->status = 0; /* if the tables cannot be read, go by the header */
	if (damaged)
		database_damaged(db, "its header has been altered");
	else if (application == DATABASE_APPLICATION_ID && version > 0)
		refuse_newer(db, version, count_scripts(migrations));
	else
		refuse_foreign(db);
}

bool database_has_moved(const struct database *db)
{
	int moved = 0;

	sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	return moved;
}

int64_t database_inspect(struct database *db, const char *path,
			 const struct embedded_file *migrations)
{
	connect_to_read(db, path);
	database_script(db, "PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY; BEGIN");
	int64_t application = database_integer(db, SQL("PRAGMA application_id"));
	int64_t version = database_integer(db, SQL("PRAGMA user_version"));
	int64_t known = count_scripts(migrations);

	if ((db->status == -EBADMSG || db->status == -ENODATA) && db->sqlite) {
		diagnose_unreadable(db, known);
	} else if (application != DATABASE_APPLICATION_ID || version < 1 || version > known) {
		if (application || version ||
		    database_integer(db, SQL("SELECT 1 FROM sqlite_master")))
			diagnose_unknown(db, application, version, migrations);
	}
	return version;
}

void database_close(struct database *db)
{
	for (size_t i = 0; i < db->n_statements; i++)
		sqlite3_finalize(db->statements[i].prepared);
	free(db->statements);
	sqlite3_close(db->sqlite);
	free(db->path);
	*db = (struct database){ 0 };
}

void database_migrate(struct database *db, const struct embedded_file *migrations)
{
	int64_t version = database_integer(db, SQL("PRAGMA user_version"));

	for (; version >= 0 && version < count_scripts(migrations) && db->status == 0; version++) {
		database_script(db,
				"BEGIN IMMEDIATE; %s\n; PRAGMA application_id = %d; "
				"PRAGMA user_version = %lld; COMMIT",
				migrations[version].text, DATABASE_APPLICATION_ID,
				(long long)version + 1);
		if (db->status < 0)
			error_prefix(&db->failure, "%s", migrations[version].name);

		/* A mistake of ours must not get a sound database set aside. */
		if (db->status == -EBADMSG && sqlite3_errcode(db->sqlite) != SQLITE_CORRUPT)
			db->status = -EPROTO;
	}
}

int database_finish(struct database *db, struct error *err)
{
	if (db->status == 0 && !sqlite3_get_autocommit(db->sqlite))
		database_run(db, SQL("COMMIT"));
	int status = db->status;

	if (status == 0)
		return 0;
	for (size_t i = 0; i < db->n_statements; i++)
		sqlite3_reset(db->statements[i].prepared);

	/* Some errors roll the transaction back by themselves. */
	if (db->sqlite && !sqlite3_get_autocommit(db->sqlite))
		sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
	*err = db->failure;
	db->status = 0;
	return status;
}

void database_script(struct database *db, const char *format, ...)
{
	va_list args;

	if (db->status < 0)
		return;
	va_start(args, format);
	char *script = xvasprintf(format, args);
	va_end(args);
	errno = 0;
	check(db, sqlite3_exec(db->sqlite, script, NULL, NULL, NULL));
	free(script);
}

static sqlite3_stmt *prepare(struct database *db, const char *text)
{
	sqlite3_stmt *prepared = NULL;

	for (size_t i = 0; i < db->n_statements; i++)
		if (db->statements[i].text == text)
			return db->statements[i].prepared;
	errno = 0;
	check(db,
	      sqlite3_prepare_v3(db->sqlite, text, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL));
	if (prepared)
		*ARRAY_PUSH(db->statements, db->n_statements) =
			(struct statement){ text, prepared };
	return prepared;
}

sqlite3_stmt *database_query(struct database *db, struct sql sql)
{
	sqlite3_stmt *statement = db->status == 0 ? prepare(db, sql.text) : NULL;

	sqlite3_reset(statement);
	for (size_t i = 1; i < sql.end; i++)
		sqlite3_bind_int64(statement, (int)i, sql.integers[i]);
	return statement;
}

bool database_step(struct database *db, sqlite3_stmt *statement)
{
	if (db->status == 0) {
		errno = 0;
		int result = sqlite3_step(statement);

		check(db, result);
		if (result == SQLITE_ROW)
			return true;
	}
	sqlite3_reset(statement);
	return false;
}

void database_run(struct database *db, struct sql sql)
{
	sqlite3_stmt *statement = database_query(db, sql);

	while (database_step(db, statement))
		continue;
}

const char *database_text(sqlite3_stmt *statement, int column)
{
	const char *text = (const char *)sqlite3_column_text(statement, column);

	return text ? text : "";
}

int64_t database_integer(struct database *db, struct sql sql)
{
	sqlite3_stmt *statement = database_query(db, sql);
	int64_t value = database_step(db, statement) ? sqlite3_column_int64(statement, 0) : 0;

	sqlite3_reset(statement);
	return value;
}

void database_put_layout(struct database *db, const struct layout *layout)
{
	char *json = layout_to_json(layout);
	sqlite3_stmt *insert = database_query(
		db, SQL("INSERT OR REPLACE INTO layouts VALUES (?, ?, ?)", (int64_t)layout->id,
			(int64_t)chunk_checksum(json, strlen(json))));

	sqlite3_bind_text(insert, 3, json, -1, SQLITE_STATIC);
	database_step(db, insert);
	free(json);
}

struct layout *database_get_layout(struct database *db, int64_t id)
{
	sqlite3_stmt *select =
		database_query(db, SQL("SELECT checksum, json FROM layouts WHERE id = ?", id));
	struct layout *layout = NULL;
	struct error err;

	if (database_step(db, select)) {
		const char *json = (const char *)sqlite3_column_text(select, 1);

		if (!json ||
		    (int64_t)chunk_checksum(json, strlen(json)) != sqlite3_column_int64(select, 0))
			database_damaged(db, "a layout has been altered");
		else if (layout_from_json(json, &layout, &err) < 0)
			database_damaged(db, err.text);
	}
	sqlite3_reset(select);
	return layout;
}
