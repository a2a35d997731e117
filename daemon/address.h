/* An address to listen on. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	socklen_t size;
};

/*
 * "unix:PATH" or "HOST:PORT", where HOST is localhost, an IPv4 address or a bracketed IPv6 one.
 * It looks up no name, since the daemon makes no outbound connection.
 */
MUST_CHECK int address_parse(const char *text, struct address *address, struct error *err);

/* Whether only this node can reach it. */
bool address_is_local(const struct address *address);

/* As address_parse() takes it. The caller frees it. */
char *address_format(const struct address *address);
