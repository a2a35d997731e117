/* What the opener agrees to open. */
#pragma once

#include "daemon/opener/protocol.h"

/*
 * Trusts nothing in the request. fd came with it, or is -1, and stays the caller's. Returns a new
 * descriptor or a negative errno. Any thread may call it, and it can wait for seconds.
 */
MUST_CHECK int opener_handle(struct host *host, const struct opener_request *request, int fd);
