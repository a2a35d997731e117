/* The opener as the daemon sees it: a host that sends it the opens that need privilege. */
#pragma once

#include "base/host.h"

struct opener_request;

/* Threads that are stuck in a driver use it until the process ends, so it is never freed. */
struct opener {
	struct host host;
	struct host_ops ops;
	int socket; /* hangs up when the opener dies; -1 without one */
	pid_t pid;
	uint64_t capabilities;
};

/* Until an opener is started, the host does everything itself. */
void opener_init(struct opener *opener);

/* Starts one if this process has a capability for counting. Call it before starting a thread. */
MUST_CHECK int opener_start(struct opener *opener, struct error *err);

/* Makes the host use an opener that is at the other end of the socket already. */
void opener_attach(struct opener *opener, int socket, uint64_t capabilities);

/* Returns a descriptor or a negative errno. fd goes with the request unless it is -1. */
MUST_CHECK int opener_ask(struct opener *opener, const struct opener_request *request, int fd);

/* After the socket has hung up: says how the opener ended, and returns a negative errno. */
int opener_explain_end(struct opener *opener, struct error *err);

void opener_stop(struct opener *opener);
