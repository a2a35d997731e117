/* The opener's loop. */
#pragma once

#include "base/host.h"

/*
 * Answers each request on a thread of its own, until the other end closes the socket or sends
 * something that is no request. Gives 0 or a negative errno. Threads may still be using the host.
 */
MUST_CHECK int opener_serve(struct host *host, int socket);
