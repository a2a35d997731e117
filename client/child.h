/* A command that the client runs in the foreground, and whose end it passes on. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct child {
	pid_t pid;
	sigset_t signals; /* blocked from child_start() on, so that child_wait() gets them */
	int status;	  /* as from waitpid(), once it has ended */
};

/* Searches PATH. A command that cannot be run is logged, and ends at once with 126 or 127. */
void child_start(struct child *child, char *const *argv);

/* Passes signals on until the command ends, which gives true, or until the time has passed. */
bool child_wait(struct child *child, int64_t timeout_ns);

/*
 * The status to exit with: the command's own, or 128 plus the signal that killed it. After SIGINT
 * the client dies of that too, which is what makes a shell leave its loop.
 */
int child_exit_status(const struct child *child);
