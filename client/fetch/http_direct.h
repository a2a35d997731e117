/*
 * HTTP to this node's own daemon, without libcurl. To load and start libcurl and its TLS library
 * takes longer than all the rest of "hwtally run -- true", which each rank of a job pays for.
 */
#pragma once

#include "client/fetch/http.h"

/* The endpoint must have an address. */
enum http_outcome http_direct_perform(struct http_exchange *exchange);
