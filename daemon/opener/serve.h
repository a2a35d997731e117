/* The opener's side: what it agrees to open, and the loop that takes requests. */
#pragma once

#include "daemon/opener/protocol.h"

/*
 * Trusts nothing in the request. fd came with it, or is -1, and stays the caller's. Returns a new
 * descriptor or a negative errno. Any thread may call it, and it can wait for seconds.
 */
MUST_CHECK int opener_handle(struct host *host, const struct opener_request *request, int fd);

/*
 * Answers each request on a thread of its own, until the other end closes the socket or sends
 * something that is no request. Gives 0 or a negative errno. Threads may still be using the host.
 */
MUST_CHECK int opener_serve(struct host *host, int socket);
