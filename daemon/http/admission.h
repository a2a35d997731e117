/*
 * The limits on connections and on requests that wait. Operators on the Unix socket have a share
 * of their own, so nobody else can lock them out. It belongs to the HTTP thread.
 */
#pragma once

#include "daemon/http/access.h"

#include <sys/queue.h>

#define ADMISSION_MAX_CONNECTIONS 384 /* all shares together */

struct connection {
	TAILQ_ENTRY(connection) link;
	int fd;
	struct peer peer;
	bool busy;    /* its request has arrived whole, and is not yet answered */
	bool holding; /* it is a stream, or waits for something */
	bool trusted; /* that request is an operator's or has the read-only token */
	bool evicted;
	size_t owed; /* the size of a reply that it has not taken whole yet */
};

/* The least recently used comes first. */
TAILQ_HEAD(admission, connection);

/* Makes room by shutting down an idle connection of the same share. NULL if all are busy. */
struct connection *admission_admit(struct admission *admission, int fd, struct peer peer);
struct connection *admission_find(struct admission *admission, int fd); /* or NULL */
void admission_touch(struct admission *admission, struct connection *connection);
void admission_forget(struct admission *admission, struct connection *connection);

/* Sets owed, and makes room by shutting down those that are slowest to take their own replies. */
void admission_owe(struct admission *admission, struct connection *connection, size_t bytes);

/* Sets holding, or gives -EBUSY with the limit. */
MUST_CHECK int admission_hold(struct admission *admission, struct connection *connection,
			      struct error *err);
