/* All access to perf, DRM, /sys, /proc and clocks. Unit tests pass a fake. */
#pragma once

#include "base/error.h"
#include "base/idset.h"

#include <sys/types.h>
#include <time.h>

#define HOST_MAX_FILE_SIZE (16 << 20)

struct oa_request;
struct perf_event_attr;
struct perf_subject;
struct stat;
struct host;

/* A mounted file system. */
struct host_space {
	dev_t device;
	uint64_t bytes, free_bytes, inodes, free_inodes;
};

/*
 * Any thread may call these. A failure is a negative errno. Descriptors are close-on-exec, and
 * mean something only to the host that gave them.
 */
struct host_ops {
	/* Counts everything on one CPU. leader is -1 or the descriptor of the group's leader. */
	int (*perf_open)(struct host *host, const struct perf_event_attr *attr, int cpu,
			 int leader);
	int (*open)(struct host *host, const char *path, int flags);
	ssize_t (*read)(struct host *host, int fd, void *buffer, size_t size);
	ssize_t (*pread)(struct host *host, int fd, void *buffer, size_t size, off_t offset);
	int (*ioctl)(struct host *host, int fd, unsigned long request, void *argument);
	void (*close)(struct host *host, int fd);
	/* The entries of a folder in version order, for host_list_free(); returns their number. */
	int (*list)(struct host *host, const char *path, char ***names);
	/* A link's target, for free(). */
	int (*readlink)(struct host *host, const char *path, char **target);
	int64_t (*now)(struct host *host, clockid_t clock);
	void (*sleep)(struct host *host, int64_t ns);
	/* Raises the limit on open files as far as allowed, and returns it. */
	uint64_t (*raise_fd_limit)(struct host *host);
	/* The effective capabilities, as a bit mask, of the process that opens counters. */
	uint64_t (*capabilities)(struct host *host);
	/* Has a privileged process do oa_open(). NULL where this process does it, through ioctl. */
	int (*oa_open)(struct host *host, int render_fd, const struct oa_request *request);
	/* Counts a cgroup on one CPU, or with cpu -1 a process. See perf_subject_open(). */
	int (*perf_attach)(struct host *host, const struct perf_event_attr *attr,
			   const struct perf_subject *subject, int cpu, int leader);
	int (*stat)(struct host *host, const char *path, struct stat *info);
	/* Calls a function while this thread is kept on its present CPU. The member may be NULL. */
	int (*run_pinned)(struct host *host, int (*function)(void *context, int cpu),
			  void *context);
	/* Of the file system at a path, which is never automounted. It may wait. May be NULL. */
	int (*space)(struct host *host, const char *path, struct host_space *space);
	/* Whether the mounts have changed since the last call, for an open mountinfo. May be NULL.
	 */
	bool (*mounts_changed)(struct host *host, int fd);

	/* No read waits for a device, as on a fake, so sources need no threads. */
	bool never_waits;
};

struct host {
	const struct host_ops *ops;
};

/* The real machine. It has no state and is never freed. */
struct host *host_linux(void);

/*
 * Most callers treat a file that they cannot read as absent. That is wrong if the system was only
 * short of memory or descriptors. So the calls below record each thread's first transient error,
 * and a caller that draws conclusions from many reads checks for one afterwards.
 */
void host_clear_transient_error(void);

/* 0, or -EAGAIN with the cause. err may be NULL. */
MUST_CHECK int host_transient_error(struct error *err);

/* Records result if it is a transient error, and returns it. */
int host_note_failure(int result, const char *verb, const char *object);

#define host_perf_open(host, ...) (host)->ops->perf_open(host, __VA_ARGS__)
#define host_perf_attach(host, ...)                                                                \
	host_note_failure((host)->ops->perf_attach(host, __VA_ARGS__), "open", "a counter")
#define host_read(host, ...) (host)->ops->read(host, __VA_ARGS__)
#define host_pread(host, ...) (host)->ops->pread(host, __VA_ARGS__)
#define host_ioctl(host, ...) (host)->ops->ioctl(host, __VA_ARGS__)
#define host_close(host, fd) (host)->ops->close(host, fd)
#define host_now(host, clock) (host)->ops->now(host, clock)
#define host_sleep(host, ns) (host)->ops->sleep(host, ns)
#define host_raise_fd_limit(host) (host)->ops->raise_fd_limit(host)
#define host_capabilities(host) (host)->ops->capabilities(host)

int host_open(struct host *host, const char *path, int flags);
int host_list(struct host *host, const char *path, char ***names);
void host_list_free(char **names, int n); /* accepts NULL, and a negative n */
int host_readlink(struct host *host, const char *path, char **target);
int host_stat(struct host *host, const char *path, struct stat *info);

/* One read from the start of a file. Returns the number of bytes. */
int host_read_start(struct host *host, const char *path, void *buffer, size_t size);

/* Replaces out with a whole text file. One that is too large or holds a NUL byte is a mistake. */
MUST_CHECK int host_read_file(struct host *host, const char *path, struct text *out,
			      struct error *err);

/* The kernel's boot id, or ""; for free(). It retries after transient errors. */
char *host_boot_id(struct host *host);

/* These read one value from a file such as sysfs has. The path is a printf format. */
PRINTF_LIKE(2, 3) char *host_read_string(struct host *host, const char *path, ...); /* or NULL */
PRINTF_LIKE(3, 4) int64_t host_read_int(struct host *host, int64_t fallback, const char *path, ...);
PRINTF_LIKE(3, 4) bool host_read_idset(struct host *host, struct idset *set, const char *path, ...);
