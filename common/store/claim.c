/* Becomes the one writer of a database. */
#include "store/claim.h"

#include "base/paths.h"

#include <fcntl.h>
#include <libgen.h>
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

/* It looks at the file, or else at the nearest folder above it that exists. */
static int refuse_network(const char *path, struct error *err)
{
	char *copy = xstrdup(path);
	char *place = copy;
	struct statfs info = { 0 };

	while (statfs(place, &info) < 0 && errno == ENOENT && place[0] && place[1])
		place = dirname(place);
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

/* Closing a descriptor of a database drops SQLite's locks on it, so only a new file is opened. */
static int create_if_missing(const char *path, struct error *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);

	if (fd < 0)
		return errno == EEXIST
			       ? 0
			       : error_set(err, -errno, "cannot create the database %s", path);
	fchmod(fd, FILE_MODE); /* whatever the umask */
	close(fd);
	return 0;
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
static int take_lock(const char *path, const char *real_path, int *lock, struct error *err)
{
	char *name = xasprintf("%s-lock", real_path);
	int status = 0;

	*lock = open(name, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, FILE_MODE);
	if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0)
		fchmod(*lock, FILE_MODE);
	else if (errno == EWOULDBLOCK)
		status = error_say(err, -EBUSY, "the database %s is in use by another hwtallyd",
				   path);
	else
		status = error_set(err, -errno, "cannot lock %s", name);
	free(name);
	return status;
}

static int open_to_write(const char *path, const char *real_path, struct database *db,
			 struct error *err)
{
	int on = 1;

	database_connect(db, path, real_path, SQLITE_OPEN_READWRITE);

	/* A reader that may not write to the folder needs the -wal and -shm files to be there. */
	if (db->status == 0)
		sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_PERSIST_WAL, &on);

	/* These two work only on an empty file, before the journal mode is set. */
	if (!database_integer(db, SQL("PRAGMA user_version")))
		database_script(db, "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL",
				DATABASE_PAGE_SIZE);
	database_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
			    "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY; "
			    "PRAGMA cache_size = -256");
	database_migrate(db, embedded_sql);
	return database_finish(db, err);
}

int claim_database(const char *path, struct database *db, int *lock, struct error *err)
{
	int status = refuse_network(path, err);

	*lock = -1;
	if (status == 0)
		status = paths_make_parent(path, 0750, err);
	if (status == 0)
		status = create_if_missing(path, err);
	if (status == 0)
		status = refuse_unknown(path, err);
	if (status < 0)
		return status;

	char *real_path = realpath(path, NULL);

	if (!real_path)
		return error_set(err, -errno, "cannot find the database %s", path);
	status = take_lock(path, real_path, lock, err);
	if (status == 0)
		status = open_to_write(path, real_path, db, err);
	free(real_path);
	return status;
}
