/* The opener as the daemon sees it. */
#include "daemon/opener/remote.h"

#include "base/paths.h"
#include "base/text.h"
#include "daemon/capabilities.h"
#include "daemon/opener/protocol.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "hwtally-opener"
#define EXIT_WAIT_MS 1000

static int await_reply(int socket)
{
	struct opener_reply reply, none;
	int fds[OPENER_MAX_FDS];
	int status = opener_receive(socket, &reply, sizeof(reply), fds);

	/* Wait for the opener to close its copies, so that a close() of ours frees the counter. */
	TEMP_FAILURE_RETRY(recv(socket, &none, sizeof(none), 0));
	if (status < 0)
		return status;
	return reply.status < 0 ? reply.status : fds[0];
}

int opener_ask(struct opener *opener, const struct opener_request *request, int fd)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	int status = opener_send(opener->socket, request, sizeof(*request),
				 (int[OPENER_MAX_FDS]){ pair[1], fd });

	close(pair[1]);
	if (status == 0)
		status = await_reply(pair[0]);
	close(pair[0]);
	return status;
}

static struct opener *opener_of(struct host *host)
{
	return (struct opener *)host;
}

/* Whole, so that no byte of this process's stack goes with it. */
static void start_request(struct opener_request *request, enum opener_kind kind, int target)
{
	memset(request, 0, sizeof(*request));
	request->kind = kind;
	request->target = target;
}

/* Without a subject, it counts the whole CPU. */
static int remote_perf_attach(struct host *host, const struct perf_event_attr *attr,
			      const struct perf_subject *subject, int cpu, int leader)
{
	struct opener_request request;
	struct perf_event_attr understood;

	start_request(&request, subject ? OPENER_ATTACH : OPENER_PERF, cpu);
	if (subject)
		request.subject = *subject;
	request.counter = (struct opener_counter){
		.type = attr->type,
		.flags = (attr->exclude_user ? OPENER_EXCLUDE_USER : 0U) |
			 (attr->exclude_kernel ? OPENER_EXCLUDE_KERNEL : 0U) |
			 (attr->disabled ? OPENER_DISABLED : 0U) |
			 (attr->inherit ? OPENER_INHERIT : 0U) |
			 (attr->pinned ? OPENER_PINNED : 0U),
		.config = { attr->config, attr->config1, attr->config2 },
	};
	opener_counter_to_attr(&request.counter, &understood);
	/* A field that a request cannot carry must fail, and not be dropped. It has no padding. */
	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
	if (memcmp(attr, &understood, sizeof(understood)) != 0)
		return -EINVAL;
	return opener_ask(opener_of(host), &request, leader);
}

static int remote_perf_open(struct host *host, const struct perf_event_attr *attr, int cpu,
			    int leader)
{
	return remote_perf_attach(host, attr, NULL, cpu, leader);
}

static int remote_open(struct host *host, const char *path, int flags)
{
	const char *number = string_after(path, OPENER_RENDER_PREFIX);
	struct opener_request request;

	if (!number)
		return host_open(host_linux(), path, flags);
	start_request(&request, OPENER_RENDER, (int)strtol(number, NULL, 10));
	return opener_ask(opener_of(host), &request, -1);
}

static int remote_oa_open(struct host *host, int render_fd, const struct oa_request *oa)
{
	struct opener_request request;
	struct stat node;

	if (fstat(render_fd, &node) < 0)
		return -errno;
	start_request(&request, OPENER_OA, (int)minor(node.st_rdev));
	request.oa = *oa;
	return opener_ask(opener_of(host), &request, -1);
}

static uint64_t remote_capabilities(struct host *host)
{
	return opener_of(host)->capabilities;
}

void opener_init(struct opener *opener)
{
	*opener = (struct opener){ .host = *host_linux(), .socket = -1 };
}

void opener_attach(struct opener *opener, int socket, uint64_t capabilities)
{
	opener->ops = *host_linux()->ops;
	opener->ops.perf_open = remote_perf_open;
	opener->ops.perf_attach = remote_perf_attach;
	opener->ops.open = remote_open;
	opener->ops.oa_open = remote_oa_open;
	opener->ops.capabilities = remote_capabilities;
	opener->host.ops = &opener->ops;
	opener->socket = socket;
	opener->capabilities = capabilities;
}

/* In a session of its own, so that Ctrl-C reaches only the daemon. */
static int spawn(const char *path, int socket, pid_t *pid)
{
	char *arguments[] = { (char *)PROGRAM, NULL }, *environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	int error = posix_spawn(pid, path, &actions, &attributes, arguments, environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -error;
}

static int launch(struct opener *opener, const char *path, struct error *err)
{
	struct opener_greeting greeting;
	int pair[2], fds[OPENER_MAX_FDS];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return error_set(err, -errno, "cannot create a socket for %s", path);
	int status = spawn(path, pair[1], &opener->pid);

	close(pair[1]);
	opener->socket = pair[0];
	if (status < 0)
		return error_set(err, status, "cannot start %s", path);
	status = opener_receive(pair[0], &greeting, sizeof(greeting), fds);
	if (status == -EPIPE)
		return opener_explain_end(opener, err);
	if (status < 0 || strncmp(greeting.version, PACKAGE_VERSION, sizeof(greeting.version)) != 0)
		return error_say(err, -EPROTO, "%s is not of version " PACKAGE_VERSION, path);
	opener_attach(opener, pair[0], greeting.capabilities);
	return 0;
}

int opener_start(struct opener *opener, struct error *err)
{
	uint64_t capabilities = capabilities_permitted() & CAPABILITIES_FOR_COUNTING;

	if (!capabilities)
		return 0;

	char *path = paths_helper(PROGRAM);
	int status = geteuid() == 0 ? 0 : capabilities_make_ambient(capabilities, err);

	if (status == 0)
		status = launch(opener, path, err);
	free(path);
	return status;
}

int opener_explain_end(struct opener *opener, struct error *err)
{
	int how = 0;

	waitpid(opener->pid, &how, 0);
	opener->pid = 0;
	if (WIFSIGNALED(how))
		return error_say(err, -ECHILD,
				 PROGRAM " has ended (%s), so no counter can be opened",
				 strsignal(WTERMSIG(how)));
	return error_say(err, -ECHILD,
			 PROGRAM " has ended with status %d, so no counter can be opened",
			 WEXITSTATUS(how));
}

void opener_stop(struct opener *opener)
{
	struct pollfd end = { opener->socket };

	if (opener->pid <= 0)
		return;
	/* It is not waited for while a driver keeps one of its threads. */
	shutdown(opener->socket, SHUT_WR);
	if (poll(&end, 1, EXIT_WAIT_MS) > 0)
		waitpid(opener->pid, NULL, 0);
}
