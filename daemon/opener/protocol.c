/* What the daemon and its opener say to each other. */
#include "daemon/opener/protocol.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(OPENER_MAX_FDS * sizeof(int))];
};

void opener_counter_to_attr(const struct opener_counter *counter, struct perf_event_attr *attr)
{
	memset(attr, 0, sizeof(*attr));
	attr->size = sizeof(*attr);
	attr->type = counter->type;
	attr->config = counter->config[0];
	attr->config1 = counter->config[1];
	attr->config2 = counter->config[2];
	attr->exclude_user = (counter->flags & OPENER_EXCLUDE_USER) != 0;
	attr->exclude_kernel = (counter->flags & OPENER_EXCLUDE_KERNEL) != 0;
	attr->disabled = (counter->flags & OPENER_DISABLED) != 0;
	attr->inherit = (counter->flags & OPENER_INHERIT) != 0;
	attr->pinned = (counter->flags & OPENER_PINNED) != 0;
	attr->read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
}

int opener_send(int socket, const void *message, size_t size, const int fds[OPENER_MAX_FDS])
{
	union control control = { .bytes = { 0 } };
	struct iovec part = { (void *)message, size };
	struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1 };
	size_t n = 0;

	while (n < OPENER_MAX_FDS && fds[n] >= 0)
		n++;
	if (n) {
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(n * sizeof(int));
		control.header.cmsg_len = CMSG_LEN(n * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), fds, n * sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int opener_receive(int socket, void *message, size_t size, int fds[OPENER_MAX_FDS])
{
	union control control;
	struct iovec part = { message, size };
	struct msghdr header = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(OPENER_MAX_FDS * sizeof(int)) };
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));

	memset(fds, -1, OPENER_MAX_FDS * sizeof(int));
	if (got < 0)
		return -errno;
	if (CMSG_FIRSTHDR(&header) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, control.bytes + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
	if ((size_t)got == size && !(header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return 0;
	opener_close_fds(fds);
	if (header.msg_flags & MSG_CTRUNC)
		return -EMFILE;
	return got ? -EPROTO : -EPIPE;
}

void opener_close_fds(int fds[OPENER_MAX_FDS])
{
	for (size_t i = OPENER_MAX_FDS; i-- > 0; fds[i] = -1)
		if (fds[i] >= 0)
			close(fds[i]);
}
