/* Runs a command in the foreground. */
#include "client/child.h"

#include "base/host.h"
#include "base/log.h"
#include "base/parse.h"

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

/* In the child. The gate closes with the exec, or carries the cause of its failure. */
static _Noreturn void exec_when_told(int gate, char *const *argv, const sigset_t *mask)
{
	char go;

	if (read(gate, &go, 1) != 1)
		_exit(126);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);

	int cause = errno;

	send(gate, &cause, sizeof(cause), MSG_NOSIGNAL);
	_exit(cause == ENOENT ? 127 : 126);
}

static int fork_held(struct child *child, char *const *argv, int death_signal, struct error *err)
{
	sigset_t signals = passed_signals(), before;
	/* If it were ignored, the exit status would be lost. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	int gate[2];

	sigprocmask(SIG_BLOCK, &signals, &before);
	*child = (struct child){ .name = argv[0],
				 .signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
				 .wake_fd = -1,
				 .status = W_EXITCODE(126, 0) };
	if (child->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return error_set(err, -errno, "cannot run %s", argv[0]);
	pid_t pid = fork();

	if (pid < 0)
		return error_set(err, -errno, "cannot run %s", argv[0]);
	if (pid == 0) {
		close(gate[0]);
		signal(SIGCHLD, on_child);
		prctl(PR_SET_PDEATHSIG, death_signal);
		exec_when_told(gate[1], argv, &before);
	}
	close(gate[1]);
	child->pid = pid;
	child->gate = gate[0];
	return 0;
}

int child_hold(struct child *child, char *const *argv, struct error *err)
{
	return fork_held(child, argv, SIGKILL, err);
}

void child_abandon(struct child *child)
{
	close(child->gate);
	waitpid(child->pid, &child->status, 0);
	child->pid = 0;
}

bool child_release(struct child *child)
{
	int cause = 0;

	send(child->gate, "", 1, MSG_NOSIGNAL);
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

	if (fork_held(child, argv, 0, &err) < 0)
		log_error("%s", err.text);
	else
		child_release(child);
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

bool child_wait(struct child *child, int64_t timeout_ns)
{
	int64_t end_ns = host_now(host_linux(), CLOCK_MONOTONIC) + timeout_ns;
	bool over = false;

	while (child->pid && wait4(child->pid, &child->status, WNOHANG, &child->usage) == 0) {
		int64_t left_ns = end_ns - host_now(host_linux(), CLOCK_MONOTONIC);
		const struct timespec left = { MAX(left_ns, 0) / SECOND_NS,
					       MAX(left_ns, 0) % SECOND_NS };
		struct pollfd fds[] = { { child->signals, POLLIN }, { child->wake_fd, POLLIN } };
		struct signalfd_siginfo info;

		if (over)
			return false;
		over = ppoll(fds, ARRAY_SIZE(fds), &left, NULL) == 0 || fds[1].revents;
		while (fds[0].revents && read(child->signals, &info, sizeof(info)) == sizeof(info))
			if (is_for_command(&info))
				kill(child->pid, (int)info.ssi_signo);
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
