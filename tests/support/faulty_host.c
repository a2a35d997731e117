/* A host whose calls fail on demand. */
#include "tests/support/faulty_host.h"

#include <stdio.h>

static struct host *inner(struct host *host)
{
	return ((struct faulty_host *)host)->inner;
}

static int fault(struct host *host, const char *call, const char *object)
{
	struct faulty_host *faulty = (struct faulty_host *)host;
	long number = ++faulty->n_calls;

	if (number < faulty->first || number > faulty->last)
		return 0;
	if (faulty->n_failed++ == 0)
		snprintf(faulty->culprit, sizeof(faulty->culprit), "%s %s", call, object);
	return faulty->status;
}

#define PASS_ON(call, object, ...)                                                                 \
	(fault(host, #call, object) ?: inner(host)->ops->call(inner(host), __VA_ARGS__))

static int faulty_perf_open(struct host *host, const struct perf_event_attr *attr, int cpu,
			    int leader)
{
	return PASS_ON(perf_open, "", attr, cpu, leader);
}

static int faulty_perf_attach(struct host *host, const struct perf_event_attr *attr,
			      const struct perf_subject *subject, int cpu, int leader)
{
	return PASS_ON(perf_attach, "", attr, subject, cpu, leader);
}

static int faulty_open(struct host *host, const char *path, int flags)
{
	return PASS_ON(open, path, path, flags);
}

static ssize_t faulty_read(struct host *host, int fd, void *buffer, size_t size)
{
	return PASS_ON(read, "", fd, buffer, size);
}

static ssize_t faulty_pread(struct host *host, int fd, void *buffer, size_t size, off_t offset)
{
	return PASS_ON(pread, "", fd, buffer, size, offset);
}

static int faulty_ioctl(struct host *host, int fd, unsigned long request, void *argument)
{
	return PASS_ON(ioctl, "", fd, request, argument);
}

static int faulty_list(struct host *host, const char *path, char ***names)
{
	return PASS_ON(list, path, path, names);
}

static int faulty_readlink(struct host *host, const char *path, char **target)
{
	return PASS_ON(readlink, path, path, target);
}

static int faulty_stat(struct host *host, const char *path, struct stat *info)
{
	return PASS_ON(stat, path, path, info);
}

static void plain_close(struct host *host, int fd)
{
	host_close(inner(host), fd);
}

static int64_t plain_now(struct host *host, clockid_t clock)
{
	return host_now(inner(host), clock);
}

static void plain_sleep(struct host *host, int64_t ns)
{
	host_sleep(inner(host), ns);
}

static uint64_t plain_raise_fd_limit(struct host *host)
{
	return host_raise_fd_limit(inner(host));
}

static uint64_t plain_capabilities(struct host *host)
{
	return host_capabilities(inner(host));
}

void faulty_host_init(struct faulty_host *faulty, struct host *inner_host)
{
	static const struct host_ops ops = {
		.perf_open = faulty_perf_open,
		.perf_attach = faulty_perf_attach,
		.open = faulty_open,
		.read = faulty_read,
		.pread = faulty_pread,
		.ioctl = faulty_ioctl,
		.list = faulty_list,
		.readlink = faulty_readlink,
		.stat = faulty_stat,
		.close = plain_close,
		.now = plain_now,
		.sleep = plain_sleep,
		.raise_fd_limit = plain_raise_fd_limit,
		.capabilities = plain_capabilities,
	};

	*faulty = (struct faulty_host){ { &ops }, inner_host };
}

void faulty_host_arm(struct faulty_host *faulty, long first, long last, int status)
{
	faulty->last = faulty->n_calls = faulty->n_failed = 0;
	faulty->culprit[0] = '\0';
	faulty->status = status;
	faulty->first = first;
	faulty->last = last;
}

bool faulty_host_disarm(struct faulty_host *faulty)
{
	faulty->last = 0;
	return faulty->n_failed > 0;
}
