/* /v1/pauses: lending the counters out. A reply comes only once the main thread has acted. */
#include "daemon/http/reply.h"
#include "daemon/http/routes.h"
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
	reply_add_number(out, "uid", pause->uid < 0 ? NAN : (double)pause->uid);
	reply_add_time(out, "from", pause->from_ns);
	reply_add_time(out, "until", pause->until_ns);
	text_add(out, "}");
}

void route_add_pauses_json(struct text *out, struct hub *hub)
{
	struct pause *pauses;

	text_add(out, "[");
	for (size_t i = 0, n = pauses_list(hub->pauses, &pauses); i < n; i++) {
		text_add(out, i ? "," : "");
		add_pause(out, &pauses[i]);
	}
	text_add(out, "]");
	free(pauses);
}

int route_list_pauses(struct request *request, struct error *err)
{
	struct text body = { 0 };

	text_add(&body, "{\"pauses\":");
	route_add_pauses_json(&body, request->site->hub);
	text_add(&body, "}");
	return reply_json(request, MHD_HTTP_OK, &body);
}

static bool is_settled(struct request *request)
{
	return pauses_settled(request->site->hub->pauses,
			      ((struct change *)request->state)->ticket);
}

static int64_t caller(const struct request *request)
{
	int64_t uid = request->connection->peer.uid;

	return uid == PAUSE_NO_UID && request->role == ROLE_OPERATOR ? PAUSE_TOKEN_UID : uid;
}

static int begin(struct request *request, struct change *change, struct error *err)
{
	int64_t duration_ns = DEFAULT_PAUSE_NS;
	int status = request_duration(request, "for", MS_NS, PAUSES_MAX_NS, &duration_ns, err);

	if (status < 0)
		return status;
	return pauses_add(request->site->hub->pauses, caller(request), duration_ns, &change->pause,
			  &change->ticket, err);
}

static int end(struct request *request, struct change *change, struct error *err)
{
	struct pauses *pauses = request->site->hub->pauses;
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
		bell_ring(request->site->hub->main_bell);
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
