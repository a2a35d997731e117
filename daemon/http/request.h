/* One HTTP request, from its route to its reply. */
#pragma once

#include "daemon/http/admission.h"
#include "daemon/live/prom_counters.h"
#include "daemon/state.h"

#include <microhttpd.h>

#define REQUEST_MAX_PARAMETERS 12

#define TYPE_JSON "application/json"
#define TYPE_TEXT "text/plain; charset=utf-8"

struct request;

/* What the requests of one server share. Only the HTTP thread touches it. */
struct server_state {
	struct daemon_state *daemon;
	struct policy *policy;
	struct admission *admission;
	LIST_HEAD(, request) waiting;
	int64_t wake_ns; /* no waiting request has an earlier deadline */
	size_t n_requests, n_streams;
	bool stopping;

	struct cache *cache;
	struct prom_counters prom_counters;
	struct db_worker *db_worker; /* NULL until the first history query */
};

/*
 * Replies, or calls request_wait() and is called again later. A failure becomes the reply: -EINVAL
 * is 400, -EPERM 401, -EACCES 403, -ENOENT 404, -ESTALE 410, -EBUSY 429, -EAGAIN 503, -ETIMEDOUT
 * 504.
 */
typedef int route_fn(struct request *request, struct error *err);

struct route {
	const char *method;
	const char *path; /* one that ends in '/' takes one more segment */
	enum right right;
	route_fn *handle;
	const char *parameters[REQUEST_MAX_PARAMETERS];
};

struct request {
	struct server_state *server;
	struct MHD_Connection *mhd;
	struct connection *connection;
	const struct route *route;
	const char *segment; /* the rest of a path whose route ends in a slash */
	const char *values[REQUEST_MAX_PARAMETERS]; /* in the order of the route's parameters */
	struct error *refusal;			    /* at a limit, while the reply is put off */
	enum role role;
	bool of_own_jobs; /* it is only about jobs, so an owner's rights apply */

	/* What the route keeps between calls. */
	void *state;
	void (*free_state)(void *state);

	bool waiting;
	bool checked; /* ready has been asked since the wait began */
	LIST_ENTRY(request) link;
	bool (*ready)(struct request *request);
	int64_t deadline_ns;
};

/* NULL if it is absent or empty, or not a parameter of the route. */
const char *request_parameter(const struct request *request, const char *name);

const char *request_header(const struct request *request, const char *name); /* or NULL */

/* These leave the value alone if the parameter is absent. */
MUST_CHECK int request_duration(const struct request *request, const char *name, int64_t min_ns,
				int64_t max_ns, int64_t *ns, struct error *err);
MUST_CHECK int request_number(const struct request *request, const char *name, uint64_t *number,
			      struct error *err);

/* Checks the caller against the policy of this moment. */
MUST_CHECK int request_require(struct request *request, enum right right, struct error *err);
bool request_may(const struct request *request, enum right right);

/* Which jobs the caller may see. */
struct job_viewer request_viewer(const struct request *request);

/* Spells out "self" in the query, which may be NULL. Refuses a caller who may see no job at all. */
MUST_CHECK int request_resolve_jobs(struct request *request, struct query *query,
				    struct error *err);

/*
 * Counts it against the limit on requests that wait. Fails at that limit, and at shutdown. A POST
 * or DELETE waits only for the main thread, so it does not count and meets no limit.
 */
MUST_CHECK int request_hold(struct request *request, struct error *err);

/* A request that waits is not seen to close, so its route asks this now and then. */
#define REQUEST_LOOK_NS (2 * SECOND_NS)
bool request_is_abandoned(const struct request *request);

/*
 * After request_hold(): sleeps until ready says so, the deadline passes, or the daemon stops.
 * Whatever makes it ready must then call daemon_state_wake_http().
 */
void request_wait(struct request *request, bool (*ready)(struct request *request),
		  int64_t deadline_ns);

/* The rest is for server.c. */

struct request *request_new(struct server_state *shared, struct MHD_Connection *mhd);

/* Once the request has its route: checks the caller's rights, and reads the parameters. */
MUST_CHECK int request_admit(struct request *request, struct error *err);

/* Calls the route, again after each wait. The caller sends a failure as the reply. */
MUST_CHECK int request_answer(struct request *request, struct error *err);

/* libmicrohttpd's callback for the end of a request, which frees the request. */
void request_finish(void *context, struct MHD_Connection *mhd, void **slot,
		    enum MHD_RequestTerminationCode code);

/*
 * Resumes the requests whose wait is over. woken is whether http_wakeup was signalled since the
 * last call. Returns when to run libmicrohttpd next: 0 if it resumed any request.
 */
int64_t request_wake(struct server_state *shared, bool woken);
