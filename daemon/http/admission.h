/*
 * Decides when each connection is served, and how much room its caller may take. Operators on the
 * Unix socket, other users on it, and TCP each have a share of their own. A connection past a limit
 * waits for its turn and takes nothing from those within the limit. It belongs to the HTTP thread.
 */
#pragma once

#include "base/host.h"
#include "daemon/address.h"
#include "daemon/http/access.h"
#include "job/record.h"

#include <sys/queue.h>

struct admission;
struct user;

enum stage {
	/* In the queue, where a connection costs only its descriptor. */
	STAGE_SILENT, /* it has sent nothing yet */
	STAGE_QUEUED,
	STAGE_URGENT, /* its request changes a job or ends a pause */

	/* With libmicrohttpd. */
	STAGE_KEPT,	  /* for any number of requests */
	STAGE_SINGLE,	  /* for one request */
	STAGE_RUN_STREAM, /* it follows a registered run */
	STAGE_CLOSING,
	N_STAGES
};

/* Others may read the first four members. Only admission.c changes any. */
struct connection {
	int fd;
	struct peer peer;
	struct address from;
	enum stage stage;

	struct user *user;
	bool busy;	       /* its request has arrived whole, and is not yet answered */
	bool holding;	       /* that request counts as a stream or a waiting request */
	bool trusted;	       /* that request is an operator's or has the read-only token */
	size_t owed;	       /* the size of a reply that it has not taken whole yet */
	char run[JOB_ID_SIZE]; /* in STAGE_RUN_STREAM */
	int64_t since_ns;      /* its last change */
	TAILQ_ENTRY(connection) links[2], owed_link;
};

/* The host gives the time and the limit on open files. NULL, with errno, if there is no epoll. */
struct admission *admission_new(struct host *host);

/* Closes the connections in the queue. The others must be forgotten first. Accepts NULL. */
void admission_free(struct admission *admission);

/* A descriptor that polls as readable, and a time, at which to call admission_serve(). */
int admission_fd(const struct admission *admission);
int64_t admission_deadline(const struct admission *admission);

/* Takes over a socket that was just accepted. In a full queue, the busiest user loses one. */
void admission_enqueue(struct admission *admission, int fd, struct peer peer,
		       const struct address *from);

/* While this holds, further TCP connections must wait in the kernel's queue. */
bool admission_tcp_is_full(const struct admission *admission);

/*
 * Passes each connection whose turn has come to serve, which takes over the descriptor. Their
 * requests must be read before the next call, which may close them for being idle.
 */
void admission_serve(struct admission *admission,
		     void (*serve)(void *context, struct connection *connection), void *context);
void admission_forget(struct admission *admission, struct connection *connection);

/* While descriptors are scarce, no new connection lasts beyond one prompt reply. */
void admission_set_scarce(struct admission *admission, bool scarce);

/* Closes the connections that are making no use of their descriptors. */
void admission_shed_idle(struct admission *admission);

/* The life of a request. */
void admission_begin(struct admission *admission, struct connection *connection, bool trusted);
void admission_replied(struct admission *admission, struct connection *connection);
void admission_finish(struct admission *admission, struct connection *connection);

/* Makes room for a reply by shutting down those that are slowest to take their own. */
void admission_owe(struct admission *admission, struct connection *connection, size_t bytes);

/* Counts a stream or a waiting request. -EBUSY at a limit; -EAGAIN if descriptors are scarce. */
MUST_CHECK int admission_hold(struct admission *admission, struct connection *connection,
			      struct error *err);

/* Frees the place of a stream or waiting request whose caller has closed it, and says if it did. */
bool admission_evict_if_closed(struct admission *admission, struct connection *connection);

/* If it is the user's only stream of that run, admission_hold() will then let it pass. */
void admission_follow_run(struct admission *admission, struct connection *connection,
			  const char *id);
