/* Asks the daemons of --hosts all at once, on the caller's thread, so that none holds up another.
 */
#pragma once

#include "client/fetch/api.h"
#include "client/fetch/hosts/hostlist.h"

#include <sys/queue.h>

extern const struct option_spec option_hosts, option_timeout;
#define FLEET_OPTIONS &option_hosts, &option_timeout

struct fanout_node {
	const char *name; /* as in the list */
	bool busy;	  /* asked, and not yet returned by fanout_poll() */

	/* The outcome of its last request, unless it is busy. */
	int status;	  /* as from api_fetch(), or -ETIMEDOUT */
	struct error err; /* the sentence need not name the node */
	struct text body;

	/* Private. */
	struct api_call *call;
	CURLcode result;
	STAILQ_ENTRY(fanout_node) link;
};

struct fanout {
	struct fanout_node *nodes;
	struct api **apis; /* for each node; api_fetch() and api_stream() may use them too */
	size_t n, n_busy;
	int64_t timeout_ns; /* of each request from now on */

	/* Private. */
	struct hostlist hosts;
	CURLM *multi;
	STAILQ_HEAD(, fanout_node) finished; /* and still busy */
};

/* hostlist_parse() for --hosts, which must be given. */
MUST_CHECK int fanout_list(struct hostlist *hosts, const struct args *args, struct error *err);

/*
 * From --hosts, which must be given, and --timeout, whose default is timeout_ns. It does not
 * connect yet. Call fanout_close() even after a failure. That gives up what is still under way.
 */
MUST_CHECK int fanout_open(struct fanout *fleet, const struct args *args, int64_t timeout_ns,
			   struct error *err);
void fanout_close(struct fanout *fleet);

/*
 * Starts a request for JSON to each node that is not busy, and never blocks. The request need not
 * outlive the call. Connections stay open for the next one.
 */
void fanout_ask_all(struct fanout *fleet, const struct api_request *request);
void fanout_ask(struct fanout *fleet, struct fanout_node *node, const struct api_request *request);

/*
 * Moves every request on, and returns a node whose request has ended, well or badly. If there is
 * none, it waits at most wait_ns, which may be 0, and returns NULL. It may return early, and does
 * so when fd, unless that is -1, has input.
 */
struct fanout_node *fanout_poll(struct fanout *fleet, int64_t wait_ns, int fd);

/* The same, but it waits, and NULL means that no node is busy. */
struct fanout_node *fanout_next(struct fanout *fleet);

/* One word for a node's failure: "timeout", "unreachable", "denied", "refused" or "failed". */
const char *fanout_reason(int status);
