/* The socket on which a held child waits before its exec. */
#pragma once

#include <signal.h>
#include <sys/types.h>

/* What releases the child. */
struct gate_order {
	sigset_t mask;	  /* the signals that the command is to have blocked */
	int death_signal; /* that it gets when its parent dies, or 0 */
};

/*
 * In the child: sends its pid, and waits for the order. The gate then closes with the exec, or
 * carries the errno of its failure.
 */
_Noreturn void gate_wait_and_exec(int gate, char *const *argv);
