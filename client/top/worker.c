/* A child process that waits for daemons so that the screen never blocks. */
#include "client/top/worker.h"

#include "base/host.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A limit, so that a worker with much output does not hold up the keyboard. */
#define READS_AT_ONCE 16

struct message_header {
	size_t topic, length;
	int64_t status, at_ns;
};

int64_t worker_now(void)
{
	return host_now(host_linux(), CLOCK_BOOTTIME);
}

/* The handlers of curses would write to the terminal from here too. */
static void reset_signal_handlers(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			signal(number, SIG_DFL);
	}
}

int worker_start(struct worker *worker, worker_fn *run, void *context, struct error *err)
{
	pid_t parent = getpid();
	sigset_t all, before;
	int fds[2];

	worker_stop(worker);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
		return error_set(err, -errno, "cannot make a socket");
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();
	int status = pid < 0 ? error_set(err, -errno, "cannot start a process") : 0;

	if (pid == 0)
		reset_signal_handlers();
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(fds[pid == 0 ? 0 : 1]);
	if (pid == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
			run(fds[1], context);
		_exit(0);
	}
	if (pid < 0)
		close(fds[0]);
	else
		*worker = (struct worker){ .pid = pid, .fd = fds[0] };
	return status;
}

void worker_stop(struct worker *worker)
{
	if (!worker->pid)
		return;
	kill(worker->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
	close(worker->fd);
	text_free(&worker->pending);
	worker->pid = 0;
}

static void deliver(struct text *pending, message_fn *take, void *context)
{
	struct message_header header;
	size_t used = 0;

	while (pending->length - used >= sizeof(header)) {
		memcpy(&header, pending->data + used, sizeof(header));
		if (pending->length - used - sizeof(header) <= header.length)
			break;
		used += sizeof(header);
		take(context, &(struct message){ .topic = header.topic,
						 .status = (int)header.status,
						 .at_ns = header.at_ns,
						 .body = { pending->data + used, header.length } });
		used += header.length + 1;
	}
	pending->length -= used;
	memmove(pending->data, pending->data + used, pending->length);
}

void worker_read(struct worker *worker, message_fn *take, void *context)
{
	char bytes[65536];

	for (int i = 0; i < READS_AT_ONCE && worker->pid; i++) {
		ssize_t n = recv(worker->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

		if (n < 0 && errno == EAGAIN)
			return;
		if (n <= 0) {
			worker_stop(worker);
			return;
		}
		text_add_bytes(&worker->pending, bytes, (size_t)n);
		deliver(&worker->pending, take, context);
	}
}

void worker_send(int fd, size_t topic, int status, const struct text *body, const struct error *err)
{
	const char *bytes = status < 0 ? err->text : body->length ? body->data : "";
	struct message_header header = { .topic = topic,
					 .length = status < 0 ? strlen(bytes) : body->length,
					 .status = status,
					 .at_ns = worker_now() };
	struct text all = { 0 };

	text_add_bytes(&all, &header, sizeof(header));
	text_add_bytes(&all, bytes, header.length + 1);
	for (size_t sent = 0; sent < all.length;) {
		ssize_t n = send(fd, all.data + sent, all.length - sent, MSG_NOSIGNAL);

		if (n < 0)
			_exit(1);
		sent += (size_t)n;
	}
	text_free(&all);
}
