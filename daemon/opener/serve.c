/* The opener's side: what it agrees to open, and the loop that takes requests. */
#include "daemon/opener/serve.h"

#include "base/text.h"
#include "source/perf/tracing.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"
#define KNOWN_FLAGS (OPENER_EXCLUDE_USER | OPENER_EXCLUDE_KERNEL | OPENER_DISABLED)

static bool only_counts(struct host *host, uint32_t type)
{
	if (type < PERF_TYPE_MAX)
		return type != PERF_TYPE_TRACEPOINT && type != PERF_TYPE_BREAKPOINT;

	char **names = NULL;
	int n = host_list(host, PMU_FOLDER, &names);
	bool counts = n >= 0;

	for (int i = 0; i < n; i++)
		if (perf_pmu_is_for_tracing(names[i]) &&
		    host_read_int(host, type, PMU_FOLDER "/%s/type", names[i]) == type)
			counts = false;
	host_list_free(names, n);
	return counts;
}

static int make_attr(struct host *host, const struct opener_counter *counter, uint32_t known_flags,
		     struct perf_event_attr *attr)
{
	if (counter->flags & ~known_flags)
		return -EINVAL;
	opener_counter_to_attr(counter, attr);
	return only_counts(host, counter->type) ? 0 : -EOPNOTSUPP;
}

static int open_counter(struct host *host, const struct opener_request *request, int leader)
{
	struct perf_event_attr attr;
	int status = request->target < 0 ? -EINVAL
					 : make_attr(host, &request->counter, KNOWN_FLAGS, &attr);

	return status < 0 ? status : host_perf_open(host, &attr, request->target, leader);
}

static int attach_counter(struct host *host, const struct opener_request *request, int leader)
{
	const struct perf_subject *subject = &request->subject;
	bool cgroup = *subject->cgroup;
	struct perf_event_attr attr;

	if (!memchr(subject->cgroup, '\0', sizeof(subject->cgroup)) ||
	    (cgroup ? subject->process.pid || request->target < 0
		    : subject->process.pid <= 0 || request->target != -1))
		return -EINVAL;
	if (perf_counts_siblings(host, request->counter.type, request->counter.config[0]))
		return -EACCES;
	int status = make_attr(host, &request->counter,
			       KNOWN_FLAGS | (cgroup ? 0 : OPENER_INHERIT | OPENER_PINNED), &attr);

	return status < 0 ? status
			  : perf_subject_open(host, &attr, subject, request->target, leader);
}

/* To another driver, the number of one of Intel's ioctls means something else. */
static bool is_driven_by(struct host *host, int32_t node, enum oa_driver_id driver)
{
	char *link = xasprintf("/sys/class/drm/renderD%d/device/driver", node);
	char *target = NULL;
	const char *name = host_readlink(host, link, &target) == 0 ? strrchr(target, '/') : NULL;
	bool driven = name && strcmp(name + 1, driver == OA_DRIVER_XE ? "xe" : "i915") == 0;

	free(target);
	free(link);
	return driven;
}

static int open_render_node(struct host *host, const struct opener_request *request, int fd)
{
	if (!is_driven_by(host, request->target, OA_DRIVER_I915) &&
	    !is_driven_by(host, request->target, OA_DRIVER_XE))
		return -ENODEV;

	char *path = xasprintf(OPENER_RENDER_PREFIX "%d", request->target);
	int node = host_open(host, path, O_RDWR);

	free(path);
	return node;
}

/* It opens the node itself, so that no descriptor of the daemon's choice gets an ioctl. */
static int open_oa_stream(struct host *host, const struct opener_request *request, int fd)
{
	if (!is_driven_by(host, request->target, (enum oa_driver_id)request->oa.driver))
		return -ENODEV;

	int node = open_render_node(host, request, fd);

	if (node < 0)
		return node;
	int stream = oa_open(host, node, &request->oa);

	host_close(host, node);
	return stream;
}

static int (*const handlers[])(struct host *host, const struct opener_request *request, int fd) = {
	[OPENER_PERF] = open_counter,
	[OPENER_RENDER] = open_render_node,
	[OPENER_OA] = open_oa_stream,
	[OPENER_ATTACH] = attach_counter,
};

int opener_handle(struct host *host, const struct opener_request *request, int fd)
{
	if (request->kind >= ARRAY_SIZE(handlers))
		return -EINVAL;
	return handlers[request->kind](host, request, fd);
}

/* The daemon has one request open for each of its threads, of which each GPU has one. */
#define MAX_CALLS 256

struct opener_call {
	struct host *host;
	struct opener_request request;
	int fds[OPENER_MAX_FDS]; /* the socket for the reply, and what came with the request */
	atomic_int *n_calls;
};

static void finish(struct opener_call *call, int result)
{
	struct opener_reply reply = { .status = result < 0 ? result : 0 };
	int fds[OPENER_MAX_FDS] = { result, -1 };

	/* If it cannot be sent, the daemon sees the socket close. */
	(void)!opener_send(call->fds[0], &reply, sizeof(reply), fds);
	if (result >= 0)
		host_close(call->host, result);
	--*call->n_calls;
	opener_close_fds(call->fds);
	free(call);
}

static void *run(void *argument)
{
	struct opener_call *call = argument;

	finish(call, opener_handle(call->host, &call->request, call->fds[1]));
	return NULL;
}

int opener_serve(struct host *host, int socket)
{
	static atomic_int n_calls; /* outlives the call, as the threads may */

	for (;;) {
		struct opener_call next = { .host = host, .n_calls = &n_calls };
		int status = opener_receive(socket, &next.request, sizeof(next.request), next.fds);
		pthread_t thread;

		if (status < 0)
			return status == -EPIPE || status == -ECONNRESET ? 0 : status;
		if (next.fds[0] < 0)
			return -EPROTO;

		struct opener_call *call = xmemdup(&next, 1, sizeof(next));

		if (++n_calls <= MAX_CALLS && pthread_create(&thread, NULL, run, call) == 0)
			pthread_detach(thread);
		else
			finish(call, -EAGAIN);
	}
}
