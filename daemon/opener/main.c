/* hwtally-opener: holds the capabilities of hwtallyd, and opens counters for it. */
#include "base/log.h"
#include "daemon/capabilities.h"
#include "daemon/opener/protocol.h"
#include "daemon/opener/serve.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static int prepare(struct error *err)
{
	struct opener_greeting greeting = { .version = PACKAGE_VERSION };
	const int no_fds[OPENER_MAX_FDS] = { -1, -1 };
	int status = capabilities_keep_only(CAPABILITIES_FOR_COUNTING, err);

	if (status < 0)
		return status;
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || chdir("/") < 0)
		return error_set(err, -errno, "cannot shield the opener");
	closefrom(STDERR_FILENO + 1);
	signal(SIGHUP, SIG_IGN); /* meant for the daemon */
	mallopt(M_ARENA_MAX, 1);
	host_raise_fd_limit(host_linux());
	greeting.capabilities = host_capabilities(host_linux());
	status = opener_send(STDIN_FILENO, &greeting, sizeof(greeting), no_fds);
	if (status == -ENOTSOCK)
		return error_say(err, status, "this is a part of hwtallyd, which starts it");
	return status < 0 ? error_set(err, status, "cannot greet the daemon") : 0;
}

/*
 * It ends with the daemon because the socket closes. A parent-death signal would not do: the
 * kernel drops one from a parent that has become another user.
 */
int main(void)
{
	struct error err;
	int status = prepare(&err);

	if (status == 0 && (status = opener_serve(host_linux(), STDIN_FILENO)) < 0)
		error_format(&err, NULL, -status, "cannot read a request");
	if (status < 0)
		log_error("%s", err.text);
	return status < 0;
}
