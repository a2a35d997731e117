/* The floor for serving: libmicrohttpd's own epoll thread and one prebuilt body, on loopback. */
#include "bench/bench.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

static enum MHD_Result answer(void *response, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **slot)
{
	/* A reply in the first call would close the connection. */
	if (*slot)
		return MHD_queue_response(connection, MHD_HTTP_OK, response);
	*slot = response;
	return MHD_YES;
}

int main(int argc, char **argv)
{
	static char body[2048];

	if (argc != 2)
		errx(2, "usage: http_floor PORT");

	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)bench_number(argv[1])),
		.sin_addr = { htonl(INADDR_LOOPBACK) },
	};

	memset(body, 'x', sizeof(body));
	if (!MHD_start_daemon(
		    MHD_USE_EPOLL_INTERNAL_THREAD, 0, NULL, NULL, answer,
		    MHD_create_response_from_buffer(sizeof(body), body, MHD_RESPMEM_PERSISTENT),
		    MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END))
		err(1, "cannot listen on port %s", argv[1]);
	return pause();
}
