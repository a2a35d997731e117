/* The real machine, as a host. */
#include "base/host.h"
#include "base/parse.h"
#include "base/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

static long or_errno(long result)
{
	return result < 0 ? -errno : result;
}

static int linux_perf_open(struct host *host, const struct perf_event_attr *attr, int cpu,
			   int leader)
{
	struct perf_event_attr copy = *attr; /* the kernel may write its own size back */

	return (int)or_errno(
		syscall(SYS_perf_event_open, &copy, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC));
}

static int linux_open(struct host *host, const char *path, int flags)
{
	return (int)or_errno(open(path, flags | O_CLOEXEC | O_NOCTTY));
}

static int linux_perf_attach(struct host *host, const struct perf_event_attr *attr,
			     const struct perf_subject *subject, int cpu, int leader)
{
	struct perf_event_attr copy = *attr;
	bool cgroup = *subject->cgroup;
	int target = cgroup ? linux_open(host, subject->cgroup, O_RDONLY | O_DIRECTORY)
			    : subject->process.pid;

	if (target < 0)
		return cgroup ? target : -ESRCH;
	int fd = (int)or_errno(syscall(SYS_perf_event_open, &copy, target, cpu, leader,
				       PERF_FLAG_FD_CLOEXEC | (cgroup ? PERF_FLAG_PID_CGROUP : 0)));

	if (cgroup)
		close(target);
	return fd;
}

static int linux_stat(struct host *host, const char *path, struct stat *info)
{
	return (int)or_errno(stat(path, info));
}

/* statfs() would mount what autofs has there, and O_PATH does not. */
static int linux_space(struct host *host, const char *path, struct host_space *space)
{
	int fd = linux_open(host, path, O_PATH);
	struct statfs sizes;
	struct stat info;

	if (fd < 0)
		return fd;
	int status = 0;

	if (fstat(fd, &info) < 0 || fstatfs(fd, &sizes) < 0)
		status = -errno;
	else
		*space =
			(struct host_space){ info.st_dev, sizes.f_blocks * (uint64_t)sizes.f_frsize,
					     sizes.f_bfree * (uint64_t)sizes.f_frsize,
					     sizes.f_files, sizes.f_ffree };
	close(fd);
	return status;
}

static bool linux_mounts_changed(struct host *host, int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLPRI }, 1, 0) != 0;
}

static ssize_t linux_read(struct host *host, int fd, void *buffer, size_t size)
{
	return or_errno(TEMP_FAILURE_RETRY(read(fd, buffer, size)));
}

static ssize_t linux_pread(struct host *host, int fd, void *buffer, size_t size, off_t offset)
{
	return or_errno(TEMP_FAILURE_RETRY(pread(fd, buffer, size, offset)));
}

static int linux_ioctl(struct host *host, int fd, unsigned long request, void *argument)
{
	return (int)or_errno(TEMP_FAILURE_RETRY(ioctl(fd, request, argument)));
}

static void linux_close(struct host *host, int fd)
{
	close(fd);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int linux_list(struct host *host, const char *path, char ***names)
{
	struct dirent **entries;
	int n = scandir(path, &entries, is_visible, versionsort);

	if (n < 0)
		return -errno;
	*names = xcalloc((size_t)n, sizeof(char *));
	for (int i = 0; i < n; i++) {
		(*names)[i] = xstrdup(entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return n;
}

static int linux_readlink(struct host *host, const char *path, char **target)
{
	char buffer[PATH_MAX];
	ssize_t n = readlink(path, buffer, sizeof(buffer));

	if (n < 0)
		return -errno;
	*target = xstrndup(buffer, (size_t)n);
	return 0;
}

static int64_t linux_now(struct host *host, clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now) < 0)
		return -errno;
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static void linux_sleep(struct host *host, int64_t ns)
{
	struct timespec left = { .tv_sec = ns / SECOND_NS, .tv_nsec = ns % SECOND_NS };

	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		continue;
}

static uint64_t linux_raise_fd_limit(struct host *host)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	struct rlimit raised = { .rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max };

	return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

static uint64_t linux_capabilities(struct host *host)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = { 0 };

	syscall(SYS_capget, &header, data);
	return (uint64_t)data[1].effective << 32 | data[0].effective;
}

static int linux_run_pinned(struct host *host, int (*function)(void *context, int cpu),
			    void *context)
{
	cpu_set_t before[(IDSET_MAX_ID + 1) / CPU_SETSIZE], only[ARRAY_SIZE(before)] = { 0 };
	int cpu = sched_getcpu();

	if (cpu < 0 || sched_getaffinity(0, sizeof(before), before) < 0)
		return -errno;
	CPU_SET_S((size_t)cpu, sizeof(only), only);
	if (sched_setaffinity(0, sizeof(only), only) < 0)
		return -errno;
	int result = function(context, cpu);

	sched_setaffinity(0, sizeof(before), before);
	return result;
}

struct host *host_linux(void)
{
	static const struct host_ops ops = {
		.perf_open = linux_perf_open,
		.open = linux_open,
		.read = linux_read,
		.pread = linux_pread,
		.ioctl = linux_ioctl,
		.close = linux_close,
		.list = linux_list,
		.readlink = linux_readlink,
		.now = linux_now,
		.sleep = linux_sleep,
		.raise_fd_limit = linux_raise_fd_limit,
		.capabilities = linux_capabilities,
		.perf_attach = linux_perf_attach,
		.stat = linux_stat,
		.mounts_changed = linux_mounts_changed,
		.space = linux_space,
		.run_pinned = linux_run_pinned,
	};
	static struct host host = { &ops };

	return &host;
}
