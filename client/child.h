/* A command that the client runs in the foreground, and whose exit status the client passes on. */
#pragma once

#include "base/error.h"
#include "client/gate.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

struct child {
	pid_t pid;
	const char *name;
	int gate; /* a socket to the child while it is held */
	struct gate_release release;
	int signals; /* a signalfd; signals are blocked from child_hold() on */
	int wake_fd; /* -1, or a descriptor that ends child_wait() when it is readable */

	int status; /* as from wait4(), once the command has ended */

	/* NULL, or called for the command and for each orphan that this process reaps. */
	void (*on_reaping)(void *context, pid_t pid, const struct rusage *usage);
	void *context;
};

/*
 * Forks a child that waits before its exec, and that is killed if the client is. Call it before
 * any thread is started, and then child_release() or child_abandon(). The client becomes the
 * subreaper of the command's orphans.
 */
MUST_CHECK int child_hold(struct child *child, char *const *argv, struct error *err);

/* Searches PATH. A command that cannot be run is logged, ends with 126 or 127, and gives false. */
bool child_release(struct child *child);
void child_abandon(struct child *child);

/* Holds and releases in one, but this command outlives a client that is killed. */
void child_start(struct child *child, char *const *argv);

/* Passes signals on until the command ends, which gives true, or until the time has passed. */
bool child_wait(struct child *child, int64_t timeout_ns);

/* The command's own status, or 128 plus the signal that killed it. */
int child_shell_status(const struct child *child);

/*
 * The status to exit with. If a signal killed the command, the client dies of that too: a shell
 * leaves its loop after SIGINT, and a launcher names the signal.
 */
int child_exit_status(const struct child *child);
