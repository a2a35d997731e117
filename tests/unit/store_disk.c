/* A disk that a test controls. */
#include "tests/unit/store_disk.h"

#include "tests/support/check.h"

#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

static disk_hook_fn *disk_hook;
static void *disk_context;
static ino_t spoilt_file;
static off_t spoilt_byte;

static int judge(enum disk_call call)
{
	return disk_hook ? disk_hook(disk_context, call) : 0;
}

static int refuse(int verdict)
{
	if (verdict == DISK_KILL)
		raise(SIGKILL);
	errno = verdict;
	return -1;
}

static ssize_t disk_pread(int fd, void *buffer, size_t size, off_t offset)
{
	int verdict = judge(DISK_READ);
	struct stat info;

	if (spoilt_file && spoilt_byte >= offset && spoilt_byte < offset + (off_t)size &&
	    fstat(fd, &info) == 0 && info.st_ino == spoilt_file)
		verdict = EIO;
	return verdict ? refuse(verdict) : pread(fd, buffer, size, offset);
}

static ssize_t disk_pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
	int verdict = judge(DISK_WRITE);
	ssize_t written = pwrite(fd, buffer, verdict ? size / 2 : size, offset);

	return verdict ? refuse(verdict) : written;
}

static int disk_open(const char *path, int flags, int mode)
{
	int verdict = flags & O_CREAT ? judge(DISK_OTHER) : 0;

	return verdict ? refuse(verdict) : open(path, flags, mode);
}

static int disk_ftruncate(int fd, off_t size)
{
	int verdict = judge(DISK_OTHER);

	return verdict ? refuse(verdict) : ftruncate(fd, size);
}

static int disk_unlink(const char *path)
{
	int verdict = judge(DISK_OTHER);

	return verdict ? refuse(verdict) : unlink(path);
}

/* The VFS has no slot for these two, so they take the place of the C library's. */
int fsync(int fd)
{
	int verdict = judge(DISK_SYNC);

	return verdict ? refuse(verdict) : 0;
}

int fdatasync(int fildes)
{
	return fsync(fildes);
}

void disk_control(disk_hook_fn *hook, void *context)
{
	const struct {
		const char *name;
		sqlite3_syscall_ptr call;
	} calls[] = {
		{ "pread", (sqlite3_syscall_ptr)disk_pread },
		{ "pread64", (sqlite3_syscall_ptr)disk_pread },
		{ "pwrite", (sqlite3_syscall_ptr)disk_pwrite },
		{ "pwrite64", (sqlite3_syscall_ptr)disk_pwrite },
		{ "open", (sqlite3_syscall_ptr)disk_open },
		{ "ftruncate", (sqlite3_syscall_ptr)disk_ftruncate },
		{ "unlink", (sqlite3_syscall_ptr)disk_unlink },
	};
	sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		assert_int_equal(vfs->xSetSystemCall(vfs, calls[i].name, calls[i].call), SQLITE_OK);
	disk_hook = hook;
	disk_context = context;
	spoilt_file = 0;
}

void disk_spoil(const char *path, off_t byte)
{
	struct stat info;

	assert_int_equal(stat(path, &info), 0);
	spoilt_file = info.st_ino;
	spoilt_byte = byte;
}
