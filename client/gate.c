/* The held child's side of the gate. */
#include "client/gate.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

_Noreturn void gate_wait_and_exec(int gate, char *const *argv)
{
	pid_t pid = getpid(), parent = getppid();
	struct gate_release release;

	if (fcntl(gate, F_SETFD, FD_CLOEXEC) < 0 ||
	    send(gate, &pid, sizeof(pid), MSG_NOSIGNAL) != sizeof(pid) ||
	    recv(gate, &release, sizeof(release), MSG_WAITALL) != sizeof(release))
		_exit(126);
	prctl(PR_SET_PDEATHSIG, release.death_signal);
	if (getppid() != parent)
		_exit(126);
	sigprocmask(SIG_SETMASK, &release.mask, NULL);
	execvp(argv[0], argv);

	int cause = errno;

	send(gate, &cause, sizeof(cause), MSG_NOSIGNAL);
	_exit(cause == ENOENT ? 127 : 126);
}
