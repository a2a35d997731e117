/* One HTTP request and its reply, as http_direct.h and http_curl.h both carry it out. */
#pragma once

#include "base/parse.h"
#include "client/fetch/endpoint.h"
#include "client/fetch/http_parser.h"

#define HTTP_CONNECT_LIMIT_NS (5 * SECOND_NS)
#define HTTP_USER_AGENT PACKAGE "/" VERSION
#define HTTP_QUEUE_FULL "it takes no more connections, so it may hang"

enum http_outcome {
	HTTP_COMPLETE,	    /* with whatever status */
	HTTP_NO_ADDRESS,    /* for the host's name */
	HTTP_NO_CONNECTION, /* nothing took it */
	HTTP_DROPPED,	    /* the server closed the connection before it had sent a reply's head */
	HTTP_MALFORMED,
	HTTP_UNTRUSTED,
	HTTP_TIMED_OUT,
	HTTP_FAILED, /* in another way, or a callback ended the exchange */
};

struct http_exchange {
	const struct endpoint *endpoint;
	const char *method;	     /* no request has a body */
	const char *target;	     /* the route and the query, percent-encoded */
	const char *token, *ca_file; /* each may be NULL */
	int64_t deadline_ns;	     /* of CLOCK_MONOTONIC, or 0 for none */

	/* Either ends the exchange by returning false. */
	http_body_fn *receive;
	bool (*proceed)(void *context); /* called at least once a second, and after a signal */
	void *context;

	/* The results. */
	struct http_head head;
	char problem[256]; /* the cause, unless the outcome is HTTP_COMPLETE */
};
