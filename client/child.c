/* Runs a command in the foreground. */
#include "client/child.h"

#include "base/host.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/paths.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* All but the client's own faults, and those of job control, which must stop the client too. */
static sigset_t passed_signals(void)
{
	static const int kept[] = { SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,	SIGTRAP, SIGSYS,
				    SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH };
	sigset_t signals;

	sigfillset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		sigdelset(&signals, kept[i]);
	return signals;
}

/*
 * Returns the pid, or -1 if hwtally-starter is not installed. A fork would copy the client's page
 * tables for nothing, and posix_spawn() would leave glibc's own signals ignored in the command.
 */
static pid_t spawn_starter(const char *path, int gate, char *const *argv, sighandler_t on_child)
{
	volatile bool failed = false;
	size_t n = 0;

	while (argv[n])
		n++;
	char **words = xcalloc(n + 3, sizeof(*words));

	words[0] = (char *)path;
	words[1] = xasprintf("%d", gate);
	memcpy(words + 2, argv, n * sizeof(*words));
	// NOLINTBEGIN(clang-analyzer-*fork): the child has descriptors and dispositions of its own
	pid_t pid = vfork();

	if (pid == 0) {
		signal(SIGCHLD, on_child);
		fcntl(gate, F_SETFD, 0);
		execv(path, words);
		failed = true;
		_exit(127);
	}
	// NOLINTEND(clang-analyzer-*fork)
	if (failed)
		waitpid(pid, NULL, 0);
	free(words[1]);
	free(words);
	return failed ? -1 : pid;
}

/* starter is the path of hwtally-starter, or NULL. */
static int fork_and_hold(struct child *child, char *const *argv, const char *starter,
			 struct error *err)
{
	sigset_t signals = passed_signals();
	/* If SIGCHLD were ignored, the exit status would be lost. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	int gate[2];

	*child = (struct child){ .name = argv[0], .wake_fd = -1, .status = W_EXITCODE(126, 0) };
	sigprocmask(SIG_BLOCK, &signals, &child->release.mask);
	child->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (child->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return error_set(err, -errno, "cannot run %s", argv[0]);
	pid_t forked = starter ? spawn_starter(starter, gate[1], argv, on_child) : -1, held = 0;

	if (forked < 0)
		forked = fork();
	if (forked < 0)
		return error_set(err, -errno, "cannot run %s", argv[0]);
	if (forked == 0) {
		close(gate[0]);
		signal(SIGCHLD, on_child);
		gate_wait_and_exec(gate[1], argv);
	}
	close(gate[1]);
	child->gate = gate[0];
	bool waits = recv(child->gate, &held, sizeof(held), MSG_WAITALL) == sizeof(held);

	if (held != forked)
		waitpid(forked, NULL, 0);
	if (!waits)
		return error_say(err, -ECHILD, "cannot run %s: its process ended at once", argv[0]);
	child->pid = held;
	return 0;
}

int child_hold(struct child *child, char *const *argv, struct error *err)
{
	char *starter = paths_helper("hwtally-starter");

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	int status = fork_and_hold(child, argv, starter, err);

	child->release.death_signal = SIGKILL;
	free(starter);
	return status;
}

void child_abandon(struct child *child)
{
	close(child->gate);
	waitpid(child->pid, &child->status, 0);
	child->pid = 0;
}

/*
 * A terminal signals the whole process group, so the command already has its Ctrl-C. And a write of
 * the client's own can cause SIGPIPE or SIGXFSZ.
 */
static bool is_for_command(const struct signalfd_siginfo *info)
{
	bool keyboard = info->ssi_code == SI_KERNEL &&
			(info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT);

	return info->ssi_signo != SIGCHLD && !keyboard && (pid_t)info->ssi_pid != getpid();
}

static void pass_signals(struct child *child)
{
	struct signalfd_siginfo info;

	while (read(child->signals, &info, sizeof(info)) == sizeof(info))
		if (is_for_command(&info))
			kill(child->pid, (int)info.ssi_signo);
}

bool child_release(struct child *child)
{
	int cause = 0;

	pass_signals(child); /* a fatal signal then keeps the command from starting */
	send(child->gate, &child->release, sizeof(child->release), MSG_NOSIGNAL);
	if (read(child->gate, &cause, sizeof(cause)) != sizeof(cause)) {
		close(child->gate);
		return true;
	}
	log_error("cannot run %s: %s", child->name, strerror(cause));
	child_abandon(child);
	return false;
}

void child_start(struct child *child, char *const *argv)
{
	struct error err;

	if (fork_and_hold(child, argv, NULL, &err) < 0)
		log_error("%s", err.text);
	else
		child_release(child);
}

/* Reaps every child that has ended. Returns whether the command has. */
static bool reap(struct child *child)
{
	struct rusage usage;
	pid_t pid;
	int status;

	while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
		if (child->on_reaping)
			child->on_reaping(child->context, pid, &usage);
		if (pid == child->pid) {
			child->status = status;
			child->pid = 0;
		}
	}
	return !child->pid || pid < 0;
}

bool child_wait(struct child *child, int64_t timeout_ns)
{
	int64_t end_ns = host_now(host_linux(), CLOCK_MONOTONIC) + timeout_ns;
	bool over = false;

	while (!reap(child)) {
		int64_t left_ns = end_ns - host_now(host_linux(), CLOCK_MONOTONIC);
		const struct timespec left = { .tv_sec = MAX(left_ns, 0) / SECOND_NS,
					       .tv_nsec = MAX(left_ns, 0) % SECOND_NS };
		struct pollfd fds[] = { { child->signals, POLLIN }, { child->wake_fd, POLLIN } };

		if (over)
			return false;
		over = ppoll(fds, ARRAY_SIZE(fds), &left, NULL) == 0 || fds[1].revents ||
		       left_ns <= 0;
		if (fds[0].revents)
			pass_signals(child);
	}
	child->pid = 0;
	return true;
}

int child_shell_status(const struct child *child)
{
	return WIFSIGNALED(child->status) ? 128 + WTERMSIG(child->status)
					  : WEXITSTATUS(child->status);
}

int child_exit_status(const struct child *child)
{
	if (WIFSIGNALED(child->status)) {
		int fatal = WTERMSIG(child->status);
		sigset_t just_that;

		prctl(PR_SET_DUMPABLE, 0); /* the client's core must not replace the command's */
		sigemptyset(&just_that);
		sigaddset(&just_that, fatal);
		signal(fatal, SIG_DFL);
		raise(fatal);
		sigprocmask(SIG_UNBLOCK, &just_that, NULL);
	}
	return child_shell_status(child);
}
