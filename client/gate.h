/* The socket on which a held child waits before its exec. */
#pragma once

#include <signal.h>
#include <sys/types.h>

/* The message that releases the child. */
struct gate_release {
	sigset_t mask;	  /* the signals that the command is to have blocked */
	int death_signal; /* sent to the command when its parent dies, or 0 */
};

/*
 * In the child: sends the child's pid, and waits for the release. A successful exec then closes
 * the socket, and a failed exec sends its errno.
 */
_Noreturn void gate_wait_and_exec(int gate, char *const *argv);
