/* /v1/pauses: lending the counters out. A reply comes only once the main thread has acted. */
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "daemon/thread.h"

#include <math.h>
#include <string.h>

#define DEFAULT_PAUSE_NS HOUR_NS

struct change {
	struct pause pause;
	uint64_t ticket;
};

static void add_pause(struct text *out, const struct pause *pause)
{
	text_add(out, "{\"id\":");
	text_add_json(out, pause->id);
	json_add_number(out, "uid", pause->uid < 0 ? NAN : (double)pause->uid);
	if (*pause->job)
		json_add_string(out, "job", pause->job);
	json_add_time(out, "from", pause->from_ns);
	json_add_time(out, "until", pause->until_ns);
	text_add(out, "}");
}

void route_add_pauses_json(struct text *out, const struct request *request)
{
	const char *comma = "";
	struct pause *pauses;

	text_add(out, "[");
	for (size_t i = 0, n = pauses_list(request->server->daemon->pauses, &pauses); i < n; i++) {
		if (*pauses[i].job && !job_viewer_sees(request_viewer(request), pauses[i].uid))
			continue;
		text_add(out, comma);
		add_pause(out, &pauses[i]);
		comma = ",";
	}
	text_add(out, "]");
	free(pauses);
}

int route_list_pauses(struct request *request, struct error *err)
{
	struct text body = { 0 };

	text_add(&body, "{\"pauses\":");
	route_add_pauses_json(&body, request);
	text_add(&body, "}");
	return reply_json(request, MHD_HTTP_OK, &body);
}

static bool is_settled(struct request *request)
{
	return pauses_settled(request->server->daemon->pauses,
			      ((struct change *)request->state)->ticket);
}

static int64_t caller(const struct request *request)
{
	int64_t uid = request->connection->peer.uid;

	return uid == PAUSE_NO_UID && request->role == ROLE_OPERATOR ? PAUSE_TOKEN_UID : uid;
}

/* Leaves job empty for the whole node. A caller who may not pause the node gets their own job. */
static int choose_job(struct request *request, char job[static JOB_ID_SIZE], struct error *err)
{
	const struct peer *peer = &request->connection->peer;
	const struct policy *policy = request->server->policy;
	const char *scope = request_parameter(request, "scope");
	const char *id = scope ? string_after(scope, "job:") : "self";
	struct jobs *jobs = request->server->daemon->jobs;
	bool operates = request->role == ROLE_OPERATOR;

	if (scope ? strcmp(scope, "node") == 0 : access_allows(policy, request->role, RIGHT_PAUSE))
		return access_require(policy, request->role, RIGHT_PAUSE, err);
	if (!id)
		return error_mistake(err, "bad_scope",
				     "scope: a pause is of the node, or of one job:ID");
	int status = jobs_resolve(jobs, id, peer->pid, true, job, err);

	if (status < 0)
		return scope ? status : access_require(policy, request->role, RIGHT_PAUSE, err);
	return jobs_check_pause(jobs, job, (struct job_viewer){ operates, peer->uid }, operates,
				err);
}

static int begin(struct request *request, struct change *change, struct error *err)
{
	int64_t duration_ns = DEFAULT_PAUSE_NS;
	char job[JOB_ID_SIZE] = "";
	int status = request_duration(request, "for", MS_NS, PAUSES_MAX_NS, &duration_ns, err);

	if (status == 0)
		status = choose_job(request, job, err);
	if (status < 0)
		return status;
	return pauses_add(request->server->daemon->pauses, caller(request), job, duration_ns,
			  &change->pause, &change->ticket, err);
}

static int end(struct request *request, struct change *change, struct error *err)
{
	struct pauses *pauses = request->server->daemon->pauses;
	struct pause *all;
	bool foreign = false;

	for (size_t i = 0, n = pauses_list(pauses, &all); i < n; i++)
		foreign |=
			strcmp(all[i].id, request->segment) == 0 && all[i].uid != caller(request);
	free(all);
	if (foreign && request->role != ROLE_OPERATOR)
		return error_say(err, -EACCES, "that pause is somebody else's");
	return pauses_remove(pauses, request->segment, &change->pause, &change->ticket, err);
}

static int apply(struct request *request,
		 int (*make)(struct request *request, struct change *change, struct error *err),
		 unsigned int code, struct error *err)
{
	struct text body = { 0 };
	int status = request->state && is_settled(request) ? 0 : request_hold(request, err);

	if (status == 0 && !request->state) {
		request->state = xzalloc(sizeof(struct change));
		request->free_state = free;
		status = make(request, request->state, err);
		wakeup_ring(request->server->daemon->main_wakeup);
	}
	if (status < 0)
		return status;
	if (!is_settled(request)) {
		request_wait(request, is_settled, INT64_MAX);
		return 0;
	}
	add_pause(&body, &((struct change *)request->state)->pause);
	return reply_json(request, code, &body);
}

int route_add_pause(struct request *request, struct error *err)
{
	return apply(request, begin, MHD_HTTP_CREATED, err);
}

int route_end_pause(struct request *request, struct error *err)
{
	return apply(request, end, MHD_HTTP_OK, err);
}
