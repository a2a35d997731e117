/*
 * hwtally-starter GATE CMD [ARG]...: gives "hwtally run" a held child that is small.
 *
 * The kernel's record of a process's peak memory lasts through an exec, but not through a fork. A
 * child of the client itself would have the client's 3 MiB as the peak of any smaller command.
 */
#include "client/gate.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 3) {
		fputs("hwtally-starter is for 'hwtally run' alone\n", stderr);
		return 2;
	}
	/* A fork whose child is the client's. Where that is refused, this process will do. */
	if (syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) > 0)
		_exit(0);
	gate_wait_and_exec((int)strtol(argv[1], NULL, 10), argv + 2);
}
