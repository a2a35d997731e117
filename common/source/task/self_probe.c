/* Trials of events on the calling thread, which need no privilege. */
#include "source/task/self_probe.h"

#include "base/process.h"

#include <linux/perf_event.h>

static struct host *inner_of(struct host *host)
{
	return ((struct self_probe *)host)->inner;
}

static int own_perf_open(struct host *host, const struct perf_event_attr *attr, int cpu, int leader)
{
	struct perf_event_attr allowed = *attr;

	allowed.exclude_kernel = 1;
	return host_perf_attach(inner_of(host), &allowed, &(struct perf_subject){ 0 }, -1, leader);
}

static ssize_t own_read(struct host *host, int fd, void *buffer, size_t size)
{
	return host_read(inner_of(host), fd, buffer, size);
}

static int own_ioctl(struct host *host, int fd, unsigned long request, void *argument)
{
	return host_ioctl(inner_of(host), fd, request, argument);
}

static void own_close(struct host *host, int fd)
{
	host_close(inner_of(host), fd);
}

static void own_sleep(struct host *host, int64_t ns)
{
	host_sleep(inner_of(host), ns);
}

/* The limit stays as it is, since the command that is measured would inherit a new one. */
static uint64_t own_fd_limit(struct host *host)
{
	return UINT32_MAX;
}

/* These counters follow the thread, so it need not stay on one CPU. */
static int own_run_pinned(struct host *host, int (*function)(void *context, int cpu), void *context)
{
	return function(context, 0);
}

void self_probe_init(struct self_probe *own, struct host *inner)
{
	static const struct host_ops ops = {
		.perf_open = own_perf_open,
		.read = own_read,
		.ioctl = own_ioctl,
		.close = own_close,
		.sleep = own_sleep,
		.raise_fd_limit = own_fd_limit,
		.run_pinned = own_run_pinned,
	};

	*own = (struct self_probe){ { &ops }, inner };
}
