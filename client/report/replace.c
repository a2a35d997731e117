/* Replaces a file by renaming a temporary file, or in place where a rename would not do. */
#include "client/report/replace.h"

#include "base/host.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as in path_resolution(7) */

/* That name in the folder of path. For free(). */
static char *beside(const char *path, const char *name)
{
	return xasprintf("%.*s%s", (int)(basename(path) - path), path, name);
}

static bool is_in_proc(const char *path)
{
	char *folder = beside(path, ".");
	struct statfs system;
	bool inside = statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;

	free(folder);
	return inside;
}

/* Unlike realpath(), this follows a link to a file that does not exist yet. For free(). */
static char *follow_links(const char *path)
{
	char *end = xstrdup(path), *target;

	for (int i = 0; i < MAX_LINKS && !is_in_proc(end); i++) {
		if (host_readlink(host_linux(), end, &target) < 0)
			break;
		string_replace(&end, *target == '/' ? xstrdup(target) : beside(end, target));
		free(target);
	}
	return end;
}

bool path_is_descriptor(const char *path)
{
	char *end = follow_links(path);
	bool inside = is_in_proc(end);

	free(end);
	return inside;
}

bool files_are_one(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool file_has_changed(const struct stat *before, const struct stat *now)
{
	return !files_are_one(now, before) || now->st_size != before->st_size ||
	       now->st_mtim.tv_sec != before->st_mtim.tv_sec ||
	       now->st_mtim.tv_nsec != before->st_mtim.tv_nsec;
}

bool file_is_open_as(const struct stat *file, int fd)
{
	struct stat opened;

	return fstat(fd, &opened) == 0 && files_are_one(file, &opened);
}

static bool exist_as_one(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && files_are_one(&first, &second);
}

bool paths_are_one(const char *a, const char *b)
{
	char *ends[] = { follow_links(a), follow_links(b) };
	char *folders[] = { beside(ends[0], "."), beside(ends[1], ".") };
	bool one = exist_as_one(a, b) || (strcmp(basename(ends[0]), basename(ends[1])) == 0 &&
					  exist_as_one(folders[0], folders[1]));

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		free(ends[i]);
		free(folders[i]);
	}
	return one;
}

int replace_check(const char *path)
{
	if (access(path, W_OK) == 0)
		return 0;
	if (errno != ENOENT || !*basename(path))
		return -errno;
	char *end = follow_links(path), *folder = beside(end, ".");
	int status = access(folder, W_OK | X_OK) < 0 ? -errno : 0;

	free(folder);
	free(end);
	return status;
}

static int write_from_start(int fd, const char *data, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t n = pwrite(fd, data + done, length - done, (off_t)done);

		if (n <= 0)
			return n < 0 ? -errno : -EIO;
		done += (size_t)n;
	}
	return 0;
}

/* The old bytes keep their blocks until the end, so there is room to put them back. */
static int overwrite(const char *path, const struct stat *old, const struct text *text)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	char *kept = xzalloc(text->length + 1);
	ssize_t n_kept = pread(fd, kept, text->length, 0);
	int status = n_kept < 0 ? -errno : write_from_start(fd, text->data, text->length);

	if (status == 0 && (fdatasync(fd) < 0 || ftruncate(fd, (off_t)text->length) < 0))
		status = -errno;
	if (status < 0 && n_kept >= 0 && ftruncate(fd, old->st_size) == 0)
		write_from_start(fd, kept, (size_t)n_kept);
	free(kept);
	close(fd);
	return status;
}

/* old is NULL for a new file. The temporary file is hidden, so that "report" skips it. */
static int write_and_rename(const char *path, const struct stat *old, const struct text *text)
{
	char *name =
		xasprintf(".hwtally-%d-%" PRId64, getpid(), host_now(host_linux(), CLOCK_REALTIME));
	char *temporary = beside(path, name);
	int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
	int status = fd < 0 ? -errno : write_from_start(fd, text->data, text->length);

	if (status == 0 && old &&
	    (fchown(fd, old->st_uid, old->st_gid) < 0 || fchmod(fd, old->st_mode & 0777) < 0))
		status = -EPERM;
	/* Otherwise a crash could leave neither the old text nor the new. */
	if (status == 0 && old && old->st_size && fdatasync(fd) < 0)
		status = -errno;
	if (fd >= 0 && close(fd) < 0 && status == 0)
		status = -errno;
	if (status == 0 && rename(temporary, path) < 0)
		status = -errno;
	if (status < 0 && fd >= 0)
		unlink(temporary);
	free(temporary);
	free(name);
	return status;
}

/* The folder is closed or sticky, the file is another user's, or the file is a mount point. */
static bool forbids_rename(int status)
{
	return status == -EACCES || status == -EPERM || status == -EROFS || status == -EBUSY;
}

int replace_file(const char *path, const struct text *text)
{
	char *end = follow_links(path);
	struct stat old;
	int status;

	if (stat(path, &old) < 0)
		status = errno == ENOENT ? write_and_rename(end, NULL, text) : -errno;
	else if (!S_ISREG(old.st_mode))
		status = -EEXIST;
	else if (old.st_nlink > 1 || getxattr(end, "system.posix_acl_access", NULL, 0) > 0 ||
		 forbids_rename(status = write_and_rename(end, &old, text)))
		status = overwrite(end, &old, text);
	free(end);
	return status;
}
