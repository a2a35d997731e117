/* Requests to the daemon, over a Unix socket or TCP. No descriptor stays open between them. */
#pragma once

#include "client/args.h"
#include "client/fetch/reply.h"
#include "client/fetch/sse.h"
#include "client/lazy/curl.h"

#include <signal.h>

#define API_MAX_PARAMETERS 12

/*
 * Besides mistakes (error.h), which are what the daemon answers with 400, a request fails with
 * these or with another errno.
 */
#define API_NO_DAEMON (-ECONNREFUSED)
#define API_DENIED (-EACCES)
#define API_BUSY (-EAGAIN)     /* too many of this user's requests are waiting */
#define API_JOB_ENDED (-ESRCH) /* which is how a job's stream ends */

struct api;

struct api_parameter {
	const char *name, *value; /* one whose value is NULL is not sent */
};

struct api_request {
	const char *route;
	struct api_parameter parameters[API_MAX_PARAMETERS];
	const char *method; /* NULL for GET */
	int64_t wait_ns;    /* how long the daemon may take, beyond the usual limit */

	/* If not 0, replaces wait_ns: the request times out at this CLOCK_MONOTONIC time. */
	int64_t deadline_ns;

	/* NULL, or called with a stream's context once the daemon has accepted the stream. */
	void (*opened)(void *context);

	/* NULL, or takes a successful reply piece by piece, in place of the body. */
	int (*take_piece)(void *context, const char *bytes, size_t n, struct error *err);
	void *context; /* for take_piece */
};

/* The parameters for QUERY_OPTIONS. */
#define API_QUERY(args)                                                                            \
	{ "metrics", args_value(args, &option_metrics) }, { "by", args_value(args, &option_by) },  \
	{                                                                                          \
		"scope", args_value(args, &option_scope)                                           \
	}

/* For the verbs that run a command, which a daemon must not hold up for long. */
extern const struct option_spec option_wait;

/* Reads --wait or HWTALLY_WAIT. Leaves *wait_ns alone without either. */
MUST_CHECK int api_read_wait(const struct args *args, int64_t *wait_ns, struct error *err);

/* From the global options and the environment. It does not connect yet. */
MUST_CHECK int api_open(const struct args *args, struct api **out, struct error *err);
void api_close(struct api *api); /* accepts NULL */

/* An api for each URL, with the credentials of api_open(). Close them even after a failure. */
MUST_CHECK int api_open_each(const struct args *args, char *const *urls, size_t n, struct api **out,
			     struct error *err);

/* For the server that an option names, which is no daemon and so never gets HWTALLY_TOKEN_FILE. */
MUST_CHECK int api_open_other(const struct args *args, const struct option_spec *option,
			      struct api **out, struct error *err);

/* The endpoint that is tried first, without a password. */
const char *api_name(const struct api *api);

/* Whether the last answer came over a Unix socket, where the daemon knows who is calling. */
bool api_on_socket(const struct api *api);

/* Replaces body with that of a successful reply, whose media type must be the one given. */
MUST_CHECK int api_fetch(struct api *api, const struct api_request *request, const char *type,
			 struct text *body, struct error *err);

/* The same for JSON, which it parses. The caller owns *json, which is NULL after a failure. */
MUST_CHECK int api_fetch_json(struct api *api, const struct api_request *request, json_t **json,
			      struct error *err);

/*
 * api_fetch() in two halves, for an api with just one endpoint. The caller runs the handle under
 * its own time limit. body and err must live until api_end(), which frees the handle.
 */
struct api_call;
struct api_call *api_begin(struct api *api, const struct api_request *request, const char *type,
			   struct text *body, struct error *err);
CURL *api_handle(const struct api_call *call);
int api_end(struct api_call *call, CURLcode result);

/*
 * Passes each nameless event of a stream to take. Returns 0 once take has returned a positive
 * number or a signal handler has set *stop. Any other end is a failure.
 */
MUST_CHECK int api_stream(struct api *api, const struct api_request *request, sse_event_fn *take,
			  void *context, const volatile sig_atomic_t *stop, struct error *err);

/* Opens, fetches and closes, for a verb that has just one request. */
MUST_CHECK int api_ask(const struct args *args, const struct api_request *request, const char *type,
		       struct text *body, struct error *err);

/* Checks a reply and, unless the format is JSON, adds what to print for it. */
typedef int api_render_fn(struct text *out, const struct args *args, json_t *json,
			  struct error *err);

/* Fetches a reply, and prints it through render, or verbatim if the format is JSON. */
MUST_CHECK int api_show(const struct args *args, const struct api_request *request,
			api_render_fn *render, struct error *err);
