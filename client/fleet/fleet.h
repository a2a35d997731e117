/* Asks the daemons of --hosts all at once, on the caller's thread, so that none holds up another.
 */
#pragma once

#include "client/api.h"
#include "client/fleet/hostlist.h"

#include <sys/queue.h>

extern const struct option_spec option_hosts, option_timeout;
#define FLEET_OPTIONS &option_hosts, &option_timeout

struct fleet_node {
	const char *name; /* as in the list */
	bool busy;	  /* asked, and not yet returned by fleet_poll() */

	/* The outcome of its last request, unless it is busy. */
	int status;	  /* as from api_fetch(), or -ETIMEDOUT */
	struct error err; /* the sentence need not name the node */
	struct text body;

	/* Private. */
	struct api_call *call;
	CURLcode result;
	STAILQ_ENTRY(fleet_node) link;
};

struct fleet {
	struct fleet_node *nodes;
	struct api **apis; /* for each node; api_fetch() and api_stream() may use them too */
	size_t n, n_busy;
	int64_t timeout_ns; /* of each request from now on */

	/* Private. */
	struct hostlist hosts;
	CURLM *multi;
	STAILQ_HEAD(, fleet_node) finished; /* and still busy */
};

/* hostlist_parse() for --hosts, which must be given. */
MUST_CHECK int fleet_list(struct hostlist *hosts, const struct args *args, struct error *err);

/*
 * From --hosts, which must be given, and --timeout, whose default is timeout_ns. It does not
 * connect yet. Call fleet_close() even after a failure. That gives up what is still under way.
 */
MUST_CHECK int fleet_open(struct fleet *fleet, const struct args *args, int64_t timeout_ns,
			  struct error *err);
void fleet_close(struct fleet *fleet);

/*
 * Starts a request for JSON to each node that is not busy, and never blocks. The request need not
 * outlive the call. Connections stay open for the next one.
 */
void fleet_ask_all(struct fleet *fleet, const struct api_request *request);
void fleet_ask(struct fleet *fleet, struct fleet_node *node, const struct api_request *request);

/*
 * Moves every request on, and returns a node whose request has ended, well or badly. If there is
 * none, it waits at most wait_ns, which may be 0, and returns NULL. It may return early, and does
 * so when fd, unless that is -1, has input.
 */
struct fleet_node *fleet_poll(struct fleet *fleet, int64_t wait_ns, int fd);

/* The same, but it waits, and NULL means that no node is busy. */
struct fleet_node *fleet_next(struct fleet *fleet);

/* One word for a node's failure: "timeout", "unreachable", "denied", "refused" or "failed". */
const char *fleet_reason(int status);
