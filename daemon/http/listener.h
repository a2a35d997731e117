/* The sockets that the daemon listens on. */
#pragma once

#include "daemon/address.h"

struct listener {
	int fd;
	struct address address; /* with the port that it really has */
};

/* All zero is empty. */
struct listeners {
	struct listener *items;
	size_t n;
};

/* Adds one. It makes a Unix socket's folder, and replaces a socket that nothing answers on. */
MUST_CHECK int listeners_add(struct listeners *listeners, const char *text, struct error *err);
void listeners_close(struct listeners *listeners);
