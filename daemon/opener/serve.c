/* The opener's loop. */
#include "daemon/opener/serve.h"

#include "daemon/opener/handlers.h"

#include <pthread.h>
#include <stdatomic.h>

/* The daemon has one request open for each of its threads, of which each GPU has one. */
#define MAX_ERRANDS 256

struct errand {
	struct host *host;
	struct opener_request request;
	int fds[OPENER_MAX_FDS]; /* the socket for the reply, and what came with the request */
	atomic_int *n_errands;
};

static void finish(struct errand *errand, int result)
{
	struct opener_reply reply = { result < 0 ? result : 0 };
	int fds[OPENER_MAX_FDS] = { result, -1 };

	/* If it cannot be sent, the daemon sees the socket close. */
	(void)!opener_send(errand->fds[0], &reply, sizeof(reply), fds);
	if (result >= 0)
		host_close(errand->host, result);
	--*errand->n_errands;
	opener_close_fds(errand->fds);
	free(errand);
}

static void *run(void *argument)
{
	struct errand *errand = argument;

	finish(errand, opener_handle(errand->host, &errand->request, errand->fds[1]));
	return NULL;
}

int opener_serve(struct host *host, int socket)
{
	static atomic_int n_errands; /* outlives the call, as the threads may */

	for (;;) {
		struct errand next = { host, .n_errands = &n_errands };
		int status = opener_receive(socket, &next.request, sizeof(next.request), next.fds);
		pthread_t thread;

		if (status < 0)
			return status == -EPIPE || status == -ECONNRESET ? 0 : status;
		if (next.fds[0] < 0)
			return -EPROTO;

		struct errand *errand = xmemdup(&next, 1, sizeof(next));

		if (++n_errands <= MAX_ERRANDS && pthread_create(&thread, NULL, run, errand) == 0)
			pthread_detach(thread);
		else
			finish(errand, -EAGAIN);
	}
}
