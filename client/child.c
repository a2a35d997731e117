/* Runs a command in the foreground. */
#include "client/child.h"

#include "base/host.h"
#include "base/log.h"
#include "base/parse.h"

#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void child_start(struct child *child, char *const *argv)
{
	static const int waited_for[] = { SIGCHLD, SIGHUP,  SIGINT, SIGQUIT,
					  SIGTERM, SIGUSR1, SIGUSR2 };
	posix_spawnattr_t attributes;
	sigset_t before;

	*child = (struct child){ 0 };
	sigemptyset(&child->signals);
	for (size_t i = 0; i < ARRAY_SIZE(waited_for); i++)
		sigaddset(&child->signals, waited_for[i]);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, the exit status would be lost */
	sigprocmask(SIG_BLOCK, &child->signals, &before);

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &before);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	int cause = posix_spawnp(&child->pid, argv[0], NULL, &attributes, argv, environ);

	posix_spawnattr_destroy(&attributes);
	if (cause) {
		log_error("cannot run %s: %s", argv[0], strerror(cause));
		child->pid = 0;
		child->status = W_EXITCODE(cause == ENOENT ? 127 : 126, 0);
	}
}

/* A terminal signals the whole process group, so the command already has its Ctrl-C. */
static bool came_from_keyboard(const siginfo_t *info)
{
	return info->si_code == SI_KERNEL &&
	       (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

bool child_wait(struct child *child, int64_t timeout_ns)
{
	int64_t end_ns = host_now(host_linux(), CLOCK_MONOTONIC) + timeout_ns;

	while (child->pid && waitpid(child->pid, &child->status, WNOHANG) == 0) {
		int64_t left_ns = end_ns - host_now(host_linux(), CLOCK_MONOTONIC);
		const struct timespec left = { left_ns / SECOND_NS, left_ns % SECOND_NS };
		siginfo_t info;

		if (left_ns <= 0)
			return false;
		if (sigtimedwait(&child->signals, &info, &left) > 0 && info.si_signo != SIGCHLD &&
		    !came_from_keyboard(&info))
			kill(child->pid, info.si_signo);
	}
	child->pid = 0;
	return true;
}

int child_exit_status(const struct child *child)
{
	if (!WIFSIGNALED(child->status))
		return WEXITSTATUS(child->status);
	if (WTERMSIG(child->status) == SIGINT) {
		sigset_t interrupt;

		sigemptyset(&interrupt);
		sigaddset(&interrupt, SIGINT);
		raise(SIGINT);
		sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
	}
	return 128 + WTERMSIG(child->status);
}
