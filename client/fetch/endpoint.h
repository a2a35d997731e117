/* The addresses at which a daemon may listen. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/socket.h>

#define ENDPOINT_MAX 3

struct endpoint {
	char *name;   /* for messages; it holds no password */
	char *base;   /* the URL that a route is appended to */
	char *socket; /* the path of a Unix socket, or NULL */
	bool local;   /* a Unix socket or loopback */
	bool tls;

	/* Known for a Unix socket and the default port, which are reached without libcurl. */
	struct sockaddr_storage address;
	socklen_t address_size; /* 0 for any other endpoint */
};

struct endpoints {
	struct endpoint list[ENDPOINT_MAX];
	size_t n;
};

/*
 * Just url, which is "unix:PATH", "http(s)://HOST:PORT" or "HOST:PORT". If url is NULL, the default
 * endpoints in the order in which to try them. Call endpoints_free() even after a mistake.
 */
MUST_CHECK int endpoints_init(struct endpoints *endpoints, const char *url, struct error *err);
void endpoints_free(struct endpoints *endpoints);
