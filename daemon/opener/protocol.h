/*
 * What the daemon and its opener say to each other. Both come from one build.
 *
 * The opener's standard input is a SOCK_SEQPACKET socket. It first sends a greeting. Each request
 * then brings a socket of its own for the reply, so that none waits for another, and at most one
 * more descriptor. The opener closes that socket last: after that, it holds nothing of the request.
 */
#pragma once

#include "base/process.h"
#include "source/gpu/oa_open.h"

#define OPENER_MAX_FDS 2
#define OPENER_RENDER_PREFIX "/dev/dri/renderD"

struct opener_greeting {
	uint64_t capabilities;
	char version[24];
};

/* A new kind is a value here, a member of the union, and a row in serve.c. */
enum opener_kind {
	OPENER_PERF,   /* a counter on one CPU; the further descriptor is its group's leader */
	OPENER_RENDER, /* a render node */
	OPENER_OA,     /* an OA stream on a render node */
	OPENER_ATTACH, /* like OPENER_PERF, on a cgroup or on a process of the user that it names */
};

enum {
	OPENER_EXCLUDE_USER = 1,
	OPENER_EXCLUDE_KERNEL = 2,
	OPENER_DISABLED = 4,
	OPENER_INHERIT = 8,
	OPENER_PINNED = 16,
};

/* All that a request can say about a counter. It has no way to ask for samples. */
struct opener_counter {
	uint32_t type, flags;
	uint64_t config[3];
};

struct opener_request {
	uint32_t kind;
	int32_t target; /* the CPU, or the N of /dev/dri/renderDN */
	union {
		struct opener_counter counter;
		struct oa_request oa;
	};
	struct perf_subject subject;
};

/* With 0 comes the descriptor. */
struct opener_reply {
	int32_t status;
};

/* The one perf_event_attr that a counter stands for. */
void opener_counter_to_attr(const struct opener_counter *counter, struct perf_event_attr *attr);

/* Sends one message, with the descriptors that come before the first -1. 0 or a negative errno. */
MUST_CHECK int opener_send(int socket, const void *message, size_t size,
			   const int fds[OPENER_MAX_FDS]);

/*
 * Receives a message of exactly that size. Descriptors that did not come are -1, as are all after
 * a failure: -EPIPE at the end, -EMFILE if some were lost, -EPROTO for another size.
 */
MUST_CHECK int opener_receive(int socket, void *message, size_t size, int fds[OPENER_MAX_FDS]);

/* Closes those that are not -1, the first one last. */
void opener_close_fds(int fds[OPENER_MAX_FDS]);
