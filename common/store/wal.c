/* Keeps a write-ahead log from being lost. See https://sqlite.org/walformat.html. */
#include "store/wal.h"

#include "base/host.h"
#include "base/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_SUFFIX "-wal"
#define INDEX_SUFFIX "-shm"
#define FRAME_HEADER_BYTES 24
#define INDEX_REGION_BYTES 32768
#define INDEX_VERSION 3007000
#define FINGERPRINT_PREFIX "log "

/* The salt is new each time that the log starts over, so it tells one log from another. */
struct log_header {
	uint8_t before[16], salt[8], checksum[8];
};

struct index_start {
	struct index_header {
		uint32_t version, others[3], n_frames, more[3];
		uint8_t salt[8], checksum[8];
	} header, copy;
	uint32_t n_written_back;
};

struct file_name {
	char text[PATH_MAX + sizeof(WAL_SPARE_SUFFIX)];
};

static struct file_name name_of(const char *path, const char *suffix)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%s%s", path, suffix);
	return name;
}

/* A file that is missing has the inode 0 and no bytes. */
static struct stat stat_file(const char *path, const char *suffix)
{
	struct stat info;

	return lstat(name_of(path, suffix).text, &info) == 0 ? info : (struct stat){ 0 };
}

/* A missing or short file gives zeroes. SQLite does not lock a log, so closing it is safe. */
static bool read_log_header(const char *path, const char *suffix, struct log_header *header)
{
	int fd = open(name_of(path, suffix).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	*header = (struct log_header){ 0 };
	if (fd < 0)
		return errno == ENOENT;
	bool was_read = read(fd, header, sizeof(*header)) >= 0;

	close(fd);
	return was_read;
}

static int relink(const char *path, const char *from_suffix, const char *to_suffix)
{
	struct file_name to = name_of(path, to_suffix);

	unlink(to.text);
	return link(name_of(path, from_suffix).text, to.text) < 0 ? -errno : 0;
}

struct wal_files wal_protect(const char *path)
{
	struct wal_files files = { .log = stat_file(path, LOG_SUFFIX).st_ino,
				   .index = stat_file(path, INDEX_SUFFIX).st_ino };

	files.has_spare = stat_file(path, WAL_SPARE_SUFFIX).st_ino == files.log ||
			  relink(path, LOG_SUFFIX, WAL_SPARE_SUFFIX) == 0;
	return files;
}

static struct index_start read_index(sqlite3 *writer)
{
	struct index_start start = { 0 };
	volatile void *region = NULL;
	sqlite3_file *file = NULL;

	sqlite3_file_control(writer, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
	if (file->pMethods->xShmMap(file, 0, INDEX_REGION_BYTES, 0, &region) == SQLITE_OK && region)
		start = *(volatile struct index_start *)region;
	return start;
}

/* Whether the log has the frames that the index lists. SQLite would take zeroes for the others. */
static enum wal_fault check_content(const char *path, sqlite3 *writer)
{
	struct index_start index = read_index(writer);
	struct log_header header;

	if (index.header.version != INDEX_VERSION ||
	    index.header.n_frames <= index.n_written_back ||
	    !read_log_header(path, LOG_SUFFIX, &header))
		return WAL_SOUND;
	struct stat log = stat_file(path, LOG_SUFFIX);
	struct index_start later = read_index(writer);
	off_t frame_bytes = FRAME_HEADER_BYTES + DATABASE_PAGE_SIZE;

	/* Another program is writing, or the log has been deleted just now. */
	if (memcmp(&index.header, &later.copy, sizeof(later.copy)) != 0 || !log.st_ino)
		return WAL_SOUND;
	if (memcmp(header.salt, index.header.salt, sizeof(header.salt)) != 0)
		return WAL_OVERWRITTEN;
	return log.st_size < (off_t)sizeof(header) + index.header.n_frames * frame_bytes
		       ? WAL_CUT
		       : WAL_SOUND;
}

enum wal_fault wal_check(const struct wal_files *files, const char *path, sqlite3 *writer)
{
	struct stat index = stat_file(path, INDEX_SUFFIX);
	bool has_name = files->log && stat_file(path, LOG_SUFFIX).st_ino == files->log;
	bool has_spare = files->log && stat_file(path, WAL_SPARE_SUFFIX).st_ino == files->log;

	if (!has_name)
		return has_spare ? WAL_NAME_LOST : WAL_NAMES_LOST;
	if (files->has_spare && !has_spare)
		return WAL_NAME_LOST;
	/* To touch the mapping of an index that has been emptied would raise SIGBUS. */
	if (index.st_ino != files->index || index.st_size < INDEX_REGION_BYTES)
		return WAL_INDEX_LOST;
	return check_content(path, writer);
}

static void log_put_back(const char *path)
{
	log_warning("the write-ahead log %s" LOG_SUFFIX " was deleted or replaced; it is put back "
		    "from %s" WAL_SPARE_SUFFIX ", and nothing is lost",
		    path, path);
}

void wal_restore_name(struct wal_files *files, const char *path)
{
	if (stat_file(path, LOG_SUFFIX).st_ino == files->log)
		files->has_spare = relink(path, LOG_SUFFIX, WAL_SPARE_SUFFIX) == 0;
	else if (relink(path, WAL_SPARE_SUFFIX, LOG_SUFFIX) == 0)
		log_put_back(path);
}

void wal_remove_spare(const char *path)
{
	unlink(name_of(path, WAL_SPARE_SUFFIX).text);
}

void wal_discard(const char *path, enum wal_fault fault)
{
	unlink(name_of(path, INDEX_SUFFIX).text);
	if (fault == WAL_INDEX_LOST || fault == WAL_CUT)
		return;
	/* SQLite would apply whatever valid log it finds, even one of another database. */
	wal_remove_spare(path);
	unlink(name_of(path, LOG_SUFFIX).text);
}

/* In a copy of the folder, the two names are two files with the same content. */
static bool differs_from_spare(const char *path, const struct stat *spare)
{
	struct stat log = stat_file(path, LOG_SUFFIX);
	struct log_header header, spare_header;

	if (!spare->st_ino || spare->st_ino == log.st_ino ||
	    !read_log_header(path, LOG_SUFFIX, &header) ||
	    !read_log_header(path, WAL_SPARE_SUFFIX, &spare_header))
		return false;
	return log.st_size < spare->st_size || memcmp(&header, &spare_header, sizeof(header)) != 0;
}

struct wal_fingerprint wal_fingerprint(const char *path)
{
	struct stat database = stat_file(path, "");
	struct log_header header;
	struct wal_fingerprint fingerprint;
	uint64_t salt;

	read_log_header(path, WAL_SPARE_SUFFIX, &header);
	memcpy(&salt, header.salt, sizeof(salt));
	snprintf(fingerprint.text, sizeof(fingerprint.text),
		 FINGERPRINT_PREFIX "%016" PRIx64 " %lld %lld.%09ld\n", salt,
		 (long long)database.st_size, (long long)database.st_mtim.tv_sec,
		 database.st_mtim.tv_nsec);
	return fingerprint;
}

static int64_t compare_times(struct timespec a, struct timespec b)
{
	return a.tv_sec - b.tv_sec ?: a.tv_nsec - b.tv_nsec;
}

/* Without a fingerprint, only the order of the last changes is known. No copy can keep its ctime.
 */
static bool was_written_last(const char *path, const struct stat *spare)
{
	struct stat log = stat_file(path, LOG_SUFFIX);
	int64_t newer_by = compare_times(spare->st_mtim, stat_file(path, "").st_ctim);

	/* Within one tick of the file system's clock the order is unknown. */
	if (spare->st_size > 0)
		return newer_by > 0;
	/* An empty spare keeps out an outdated log, but not that of a later writer. */
	return newer_by >= 0 && compare_times(spare->st_mtim, log.st_mtim) >= 0;
}

/*
 * A database that has been written since has taken the spare's content in, or else is another one,
 * such as a restored backup. The spare would corrupt that.
 */
static bool continues_database(const char *path, const struct stat *spare)
{
	struct file_name lock = name_of(path, DATABASE_LOCK_SUFFIX);
	struct text noted = { 0 };
	struct error ignored;
	bool has_fingerprint = spare->st_size > 0 &&
			       host_read_file(host_linux(), lock.text, &noted, &ignored) == 0 &&
			       noted.data && string_after(noted.data, FINGERPRINT_PREFIX);
	bool continues = has_fingerprint ? strcmp(noted.data, wal_fingerprint(path).text) == 0
					 : was_written_last(path, spare);

	text_free(&noted);
	return continues;
}

bool wal_needs_recovery(const char *path)
{
	struct stat spare = stat_file(path, WAL_SPARE_SUFFIX);

	return differs_from_spare(path, &spare) && continues_database(path, &spare);
}

int wal_recover(const char *path, struct error *err)
{
	struct stat spare = stat_file(path, WAL_SPARE_SUFFIX);

	if (wal_needs_recovery(path)) {
		wal_discard(path, WAL_INDEX_LOST);
		int status = relink(path, WAL_SPARE_SUFFIX, LOG_SUFFIX);

		if (status < 0)
			return error_set(err, status, "cannot put back %s" LOG_SUFFIX, path);
		log_put_back(path);
	} else if (spare.st_ino != stat_file(path, LOG_SUFFIX).st_ino) {
		if (spare.st_size > 0 && differs_from_spare(path, &spare))
			log_warning("the write-ahead log %s" LOG_SUFFIX " was deleted or replaced; "
				    "it is not put back, since the database has been written or "
				    "replaced after it",
				    path);
		wal_remove_spare(path);
	}
	return 0;
}
