/* Becomes the one writer of a database. */
#include "store/write/open_writer.h"

#include "base/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define FILE_MODE 0640 /* SQLite gives its other files the mode of the database */

/* The write-ahead log needs shared memory and locks that these do not keep coherent. */
static const struct {
	uint32_t magic;
	const char *name;
} network_file_systems[] = {
	{ 0x6969, "NFS" },	   { 0x517b, "SMB" },	     { 0xff534d42, "CIFS" },
	{ 0xfe534d42, "SMB" },	   { 0x00c36400, "Ceph" },   { 0x0bd00bd0, "Lustre" },
	{ 0x47504653, "GPFS" },	   { 0x19830326, "BeeGFS" }, { 0xaad7aaea, "PanFS" },
	{ 0x5346414f, "OpenAFS" }, { 0x6b414653, "AFS" },
};

/* Checks the file, or else the nearest folder above it that exists. */
static int refuse_network(const char *path, struct error *err)
{
	char *copy = xstrdup(path);
	char *target = copy;
	struct statfs info = { 0 };

	while (statfs(target, &info) < 0 && errno == ENOENT && target[0] && target[1])
		target = dirname(target);
	free(copy);
	for (size_t i = 0; i < ARRAY_SIZE(network_file_systems); i++)
		if ((uint32_t)info.f_type == network_file_systems[i].magic)
			return error_say(
				err, -EREMOTE,
				"the database %s is on a network file system (%s), where it "
				"could be corrupted; choose a local disk or tmpfs, or 'none'",
				path, network_file_systems[i].name);
	return 0;
}

/*
 * Returns 1 if it creates the file. Closing a descriptor of a database drops SQLite's locks on it,
 * so only a new file is opened.
 */
static int create_if_missing(const char *path, struct error *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);

	if (fd < 0)
		return errno == EEXIST
			       ? 0
			       : error_set(err, -errno, "cannot create the database %s", path);
	fchmod(fd, FILE_MODE); /* whatever the umask */
	close(fd);
	return 1;
}

static int refuse_unknown(const char *path, struct error *err)
{
	struct database db;

	database_inspect(&db, path, embedded_sql);
	int status = database_finish(&db, err);

	database_close(&db);
	return status;
}

/* For the same reason, the lock is on a file of its own. The kernel drops it with the process. */
static int take_lock(struct writer_lock *lock, struct error *err)
{
	char *name = xasprintf("%s" DATABASE_LOCK_SUFFIX, lock->real_path);
	int fd = open(name, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, FILE_MODE);
	int status = 0;

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
		fchmod(fd, FILE_MODE);
	else if (errno == EWOULDBLOCK)
		status = error_say(err, -EBUSY, "the database %s is in use by another hwtallyd",
				   lock->path);
	else
		status = error_set(err, -errno, "cannot lock %s", name);
	if (status == 0)
		lock->fd = fd;
	else if (fd >= 0)
		close(fd);
	free(name);
	return status;
}

bool writer_holds_lock(const struct writer_lock *lock)
{
	char *name = xasprintf("%s" DATABASE_LOCK_SUFFIX, lock->real_path);
	struct stat held, named;
	bool holds = lock->fd >= 0 && fstat(lock->fd, &held) == 0 && stat(name, &named) == 0 &&
		     held.st_ino == named.st_ino;

	free(name);
	return holds;
}

/* The lock stays for as long as its file does, so that no other daemon can slip in. */
static int keep_lock(struct writer_lock *lock, struct error *err)
{
	if (writer_holds_lock(lock))
		return 0;
	if (lock->fd >= 0)
		close(lock->fd);
	lock->fd = -1;
	return take_lock(lock, err);
}

/*
 * The lock file holds a wal_fingerprint() or a database_close_note(). Both are only evidence
 * for a later start, so the write may fail.
 */
static bool write_note(const struct writer_lock *lock, const char *note)
{
	char *name = xasprintf("%s" DATABASE_LOCK_SUFFIX, lock->real_path);
	int fd = open(name, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	bool written = fd >= 0 && write(fd, note, strlen(note)) == (ssize_t)strlen(note);

	if (fd >= 0)
		close(fd);
	free(name);
	return written;
}

void writer_note_fingerprint(struct writer_lock *lock, struct database *db)
{
	struct wal_fingerprint fingerprint = wal_fingerprint(lock->real_path);

	/* The file that has taken the place of a moved database is not the log's. */
	if (strcmp(fingerprint.text, lock->fingerprint.text) != 0 && !database_has_moved(db) &&
	    write_note(lock, fingerprint.text))
		lock->fingerprint = fingerprint;
}

void writer_note_close(const struct writer_lock *lock, struct database *db)
{
	char *note = database_close_note(db);

	write_note(lock, note);
	free(note);
}

static const char *const companions[] = { "-wal", "-shm", "-journal", "" };

static int refuse_unwritable(const char *real_path, struct error *err)
{
	int status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(companions) && status == 0; i++) {
		char *name = xasprintf("%s%s", real_path, companions[i]);

		if (faccessat(AT_FDCWD, name, W_OK, AT_EACCESS) < 0 && errno != ENOENT)
			status = error_set(err, -errno, "cannot write to %s", name);
		free(name);
	}
	return status;
}

static void choose_page_format(struct database *db)
{
	bool has_pages = database_integer(db, SQL("PRAGMA page_count"));

	/* SQLite ignores these in WAL mode, and in a file that has pages until it is vacuumed. */
	database_script(db,
			"PRAGMA journal_mode = DELETE; PRAGMA page_size = %d; "
			"PRAGMA auto_vacuum = INCREMENTAL; %s",
			DATABASE_PAGE_SIZE, has_pages ? "VACUUM" : "");
}

static int open_to_write(struct writer_lock *lock, struct database *db, struct error *err)
{
	int on = 1;

	write_note(lock, ""); /* from now on the header changes */
	lock->fingerprint = (struct wal_fingerprint){ 0 };
	database_connect(db, lock->path, lock->real_path, SQLITE_OPEN_READWRITE);

	/* A reader that may not write to the folder needs the -wal and -shm files to be there. */
	if (db->status == 0)
		sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_PERSIST_WAL, &on);
	database_script(db, "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY");
	if (!database_integer(db, SQL("PRAGMA user_version")))
		choose_page_format(db);

	/* SQLite does not fail where it cannot switch, but answers with the old mode. */
	database_script(db, "PRAGMA journal_mode = WAL");
	if (!database_integer(db, SQL("SELECT journal_mode = 'wal' FROM pragma_journal_mode")))
		database_fail(db, -EIO, "cannot start a write-ahead log for the database %s",
			      lock->path);
	database_script(db, "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256");
	database_migrate(db, embedded_sql);
	if (db->status == 0)
		lock->wal = wal_protect(lock->real_path);
	return database_finish(db, err);
}

void writer_init(struct writer_lock *lock, const char *path)
{
	*lock = (struct writer_lock){ .path = xstrdup(path), .fd = -1 };
}

int writer_open(struct writer_lock *lock, struct database *db, struct error *err)
{
	const char *target = lock->real_path ? lock->real_path : lock->path;
	int status = refuse_network(target, err);

	if (status == 0)
		status = paths_make_parent(target, 0750, err);
	if (status == 0)
		status = create_if_missing(target, err);
	if (status == 0)
		status = refuse_unknown(lock->path, err);
	int inspection = status;

	if (inspection < 0 && inspection != -EBADMSG && inspection != -ENODATA &&
	    inspection != -ESTALE)
		return status;
	if (!lock->real_path && !(lock->real_path = realpath(lock->path, NULL)))
		return error_set(err, -errno, "cannot find the database %s", lock->path);
	status = keep_lock(lock, err);
	if (status == 0)
		status = refuse_unwritable(lock->real_path, err);
	if (status == 0)
		status = wal_recover(lock->real_path, err);
	if (status < 0)
		return status;
	if (inspection == -ESTALE)
		inspection = refuse_unknown(lock->path, err);
	return inspection < 0 ? inspection : open_to_write(lock, db, err);
}

void writer_release(struct writer_lock *lock)
{
	if (lock->fd >= 0)
		close(lock->fd);
	free(lock->real_path);
	free(lock->path);
}

static char *numbered_aside_path(const struct writer_lock *lock, int number)
{
	return xasprintf("%s.damaged-%d", lock->real_path, number);
}

/* An empty log, or its index, is of no worth once the admin has removed its database. */
static bool is_taken(const char *aside_path)
{
	bool taken = false;

	for (size_t i = 0; i < ARRAY_SIZE(companions); i++) {
		char *name = xasprintf("%s%s", aside_path, companions[i]);
		struct stat info;

		if (lstat(name, &info) == 0 && strcmp(companions[i], "-shm") != 0)
			taken |= info.st_size > 0 || !*companions[i];
		free(name);
	}
	return taken;
}

/* The database goes last: left without it, the log would be deleted at the next start. */
static int move_files(const char *from_path, const char *to_path, struct error *err)
{
	int status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(companions) && status == 0; i++) {
		char *from = xasprintf("%s%s", from_path, companions[i]);
		char *to = xasprintf("%s%s", to_path, companions[i]);

		if (rename(from, to) < 0 && errno != ENOENT)
			status = error_set(err, -errno, "cannot rename %s to %s", from, to);
		free(from);
		free(to);
	}
	return status;
}

int writer_set_aside(struct writer_lock *lock, char **aside_path, struct error *err)
{
	for (int number = 1; number <= WRITER_MAX_SET_ASIDE; number++) {
		string_replace(aside_path, numbered_aside_path(lock, number));
		if (is_taken(*aside_path))
			continue;
		wal_remove_spare(lock->real_path);
		return move_files(lock->real_path, *aside_path, err);
	}
	return error_say(err, -EMLINK, "%d are set aside already; remove %s.damaged-*",
			 WRITER_MAX_SET_ASIDE, lock->real_path);
}

void writer_list_aside(const struct writer_lock *lock, struct text *out)
{
	for (int number = 1; number <= WRITER_MAX_SET_ASIDE && lock->real_path; number++) {
		char *path = numbered_aside_path(lock, number);

		if (access(path, F_OK) == 0)
			text_printf(out, "%s%s", out->length ? ", " : "", path);
		free(path);
	}
}
