/* One HTTP request: its route, its caller, its parameters, and its waits. */
#include "daemon/http/request.h"

#include "base/suggest.h"
#include "daemon/thread.h"

#include <poll.h>
#include <string.h>
#include <sys/param.h>

#define REFUSAL_DELAY_NS (50 * MS_NS)

struct parameter_walk {
	struct request *request;
	struct error *err;
	int status;
};

static int parameter_index(const struct route *route, const char *name)
{
	for (int i = 0; i < REQUEST_MAX_PARAMETERS && route->parameters[i]; i++)
		if (strcmp(route->parameters[i], name) == 0)
			return i;
	return -1;
}

const char *request_parameter(const struct request *request, const char *name)
{
	int index = parameter_index(request->route, name);
	const char *value = index < 0 ? NULL : request->values[index];

	return value && *value ? value : NULL;
}

int request_duration(const struct request *request, const char *name, int64_t min_ns,
		     int64_t max_ns, int64_t *ns, struct error *err)
{
	const char *text = request_parameter(request, name);
	int status = text ? parse_duration_within(text, min_ns, max_ns, ns, err) : 0;

	if (status < 0)
		error_prefix(err, "%s", name);
	return status;
}

int request_number(const struct request *request, const char *name, uint64_t *number,
		   struct error *err)
{
	const char *text = request_parameter(request, name);
	int status = text ? parse_u64(text, number, err) : 0;

	if (status < 0)
		error_prefix(err, "%s", name);
	return status;
}

static int unknown_parameter(const struct route *route, const char *name, struct error *err)
{
	struct suggestion suggestion = { .typed = name };
	struct text known = { 0 };

	for (size_t i = 0; i < REQUEST_MAX_PARAMETERS && route->parameters[i]; i++) {
		suggestion_offer(&suggestion, route->parameters[i]);
		text_printf(&known, "%s %s", i ? "," : "; this route takes", route->parameters[i]);
	}
	int status = error_mistake(err, "unknown_parameter", "unknown parameter '%.80s'%s", name,
				   *suggestion.text || !known.data ? suggestion.text : known.data);

	text_free(&known);
	return status;
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
				      size_t name_size, const char *value, size_t value_size)
{
	struct parameter_walk *walk = context;
	struct request *request = walk->request;
	int index = parameter_index(request->route, name);

	if (strlen(name) != name_size || (value && strlen(value) != value_size))
		walk->status =
			error_mistake(walk->err, "bad_value", "'%.80s' holds a NUL byte", name);
	else if (index < 0 && (*name || value))
		walk->status = unknown_parameter(request->route, name, walk->err);
	else if (index >= 0 && request->values[index])
		walk->status = error_mistake(walk->err, "bad_value", "'%s' is given twice", name);
	else if (index >= 0)
		request->values[index] = value ? value : "";
	return walk->status < 0 ? MHD_NO : MHD_YES;
}

const char *request_header(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->mhd, MHD_HEADER_KIND, name);
}

int request_require(struct request *request, enum right right, struct error *err)
{
	const struct policy *policy = request->server->policy;
	int role = access_role(policy, &request->connection->peer,
			       request_header(request, "Authorization"), err);

	if (role < 0)
		return role;
	request->role = (enum role)role;
	return request_may(request, right) ? 0 : access_require(policy, request->role, right, err);
}

static bool may_as_owner(const struct request *request, enum right right)
{
	return request->role == ROLE_ANYONE && request->connection->peer.uid >= 0 &&
	       access_allows_owner(request->server->policy, right);
}

bool request_may(const struct request *request, enum right right)
{
	/* The routes of pauses check whose job it is. */
	bool own = right == RIGHT_PAUSE || (right == RIGHT_FAST && request->of_own_jobs);

	return access_allows(request->server->policy, request->role, right) ||
	       (own && may_as_owner(request, right));
}

struct job_viewer request_viewer(const struct request *request)
{
	return (struct job_viewer){ .all = request_may(request, RIGHT_JOBS),
				    .uid = may_as_owner(request, RIGHT_JOBS)
						   ? request->connection->peer.uid
						   : JOB_NO_UID };
}

int request_resolve_jobs(struct request *request, struct query *query, struct error *err)
{
	int status =
		request_viewer(request).uid >= 0 ? 0 : request_require(request, RIGHT_JOBS, err);
	char id[JOB_ID_SIZE];

	request->of_own_jobs = true;
	for (size_t i = 0; query && i < query->n_jobs && status == 0; i++) {
		status = jobs_resolve(request->server->daemon->jobs, query->jobs[i],
				      request->connection->peer.pid, false, id, err);
		string_replace(&query->jobs[i], xstrdup(id));
	}
	return status;
}

int request_admit(struct request *request, struct error *err)
{
	struct provenance provenance = { .host = request_header(request, "Host"),
					 .origin = request_header(request, "Origin"),
					 .fetch_site = request_header(request, "Sec-Fetch-Site") };
	struct parameter_walk walk = { .request = request, .err = err };
	int status = request_require(request, request->route->right, err);

	if (status == 0 && request->route->right != RIGHT_PAGE)
		status = access_check_site(&request->connection->peer, request->role, &provenance,
					   request->server->daemon->identity.host, err);
	if (status < 0)
		return status;
	admission_begin(request->server->admission, request->connection,
			request->role >= ROLE_READER);
	MHD_get_connection_values_n(request->mhd, MHD_GET_ARGUMENT_KIND, take_parameter, &walk);
	return walk.status;
}

struct request *request_new(struct server_state *shared, struct MHD_Connection *mhd)
{
	struct request *request = xzalloc(sizeof(*request));

	request->server = shared;
	request->mhd = mhd;
	request->connection =
		MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
	shared->n_requests++;
	return request;
}

static bool only_reads(const struct request *request)
{
	return strcmp(request->route->method, "GET") == 0;
}

static void free_state(struct request *request)
{
	if (request->free_state)
		request->free_state(request->state);
	request->free_state = NULL;
	request->state = NULL;
}

static bool is_never_ready(struct request *request)
{
	return false;
}

/* Callers who are refused at once ask again at once, at the cost of those within the limit. */
static void put_off_refusal(struct request *request, const struct error *err)
{
	free_state(request); /* which may hold a fast sampler */
	request->refusal = xmemdup(err, 1, sizeof(*err));
	request_wait(request, is_never_ready,
		     (thread_now() / REFUSAL_DELAY_NS + 1) * REFUSAL_DELAY_NS);
}

int request_answer(struct request *request, struct error *err)
{
	if (request->refusal) {
		*err = *request->refusal;
		return -EBUSY;
	}
	int status = request->route->handle(request, err);

	if (status != -EBUSY || !only_reads(request))
		return status;
	put_off_refusal(request, err);
	return 0;
}

static void stop_waiting(struct request *request)
{
	LIST_REMOVE(request, link);
	request->waiting = false;
	request->server->daemon->n_waiting--;
}

void request_finish(void *context, struct MHD_Connection *mhd, void **slot,
		    enum MHD_RequestTerminationCode code)
{
	struct request *request = *slot;

	if (!request)
		return;
	if (request->waiting)
		stop_waiting(request);
	free_state(request);
	admission_finish(request->server->admission, request->connection);
	request->server->n_requests--;
	free(request->refusal);
	free(request);
	*slot = NULL;
}

/* A suspended connection is not seen to close. Returns whether any of the user's has. */
static bool end_closed_requests(struct server_state *shared, int64_t uid)
{
	bool any = false;

	for (struct request *request = LIST_FIRST(&shared->waiting); request;
	     request = LIST_NEXT(request, link)) {
		if (request->connection->peer.uid == uid &&
		    admission_evict_if_closed(shared->admission, request->connection)) {
			request->deadline_ns = shared->wake_ns = 0;
			any = true;
		}
	}
	return any;
}

int request_hold(struct request *request, struct error *err)
{
	struct connection *connection = request->connection;

	if (request->server->stopping)
		return ERROR_FILL(err, "stopping", -EAGAIN, 0, "the daemon is stopping");
	if (connection->stage == STAGE_CLOSING)
		return error_say(err, -EPIPE, "the connection is closed");
	if (!only_reads(request))
		return 0;
	int status = admission_hold(request->server->admission, connection, err);

	/* Over TCP, a close looks like a caller who has only finished sending. */
	if (status == -EBUSY && connection->peer.uid >= 0 &&
	    end_closed_requests(request->server, connection->peer.uid))
		status = admission_hold(request->server->admission, connection, err);
	return status;
}

bool request_is_abandoned(const struct request *request)
{
	return poll(&(struct pollfd){ request->connection->fd, POLLRDHUP }, 1, 0) > 0;
}

void request_wait(struct request *request, bool (*ready)(struct request *request),
		  int64_t deadline_ns)
{
	request->ready = ready;
	request->deadline_ns = deadline_ns;
	request->server->wake_ns = MIN(request->server->wake_ns, deadline_ns);
	if (request->waiting)
		return;
	request->waiting = true;
	request->checked = false;
	request->server->daemon->n_waiting++;
	LIST_INSERT_HEAD(&request->server->waiting, request, link);
	MHD_suspend_connection(request->mhd);
}

int64_t request_wake(struct server_state *shared, bool woken)
{
	int64_t now_ns = thread_now();
	bool check_all = woken || shared->stopping || now_ns >= shared->wake_ns, resumed = false;

	if (check_all)
		shared->wake_ns = INT64_MAX;
	/* The newest come first. They may have become ready just before they began to wait. */
	for (struct request *request = LIST_FIRST(&shared->waiting), *next;
	     request && (check_all || !request->checked); request = next) {
		next = LIST_NEXT(request, link);
		request->checked = true;
		if (shared->stopping || now_ns >= request->deadline_ns || request->ready(request)) {
			stop_waiting(request);
			MHD_resume_connection(request->mhd);
			resumed = true;
		} else {
			shared->wake_ns = MIN(shared->wake_ns, request->deadline_ns);
		}
	}
	return resumed ? 0 : shared->wake_ns;
}
