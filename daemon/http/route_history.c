/* /v1/history: stored series, by way of the librarian. */
#include "daemon/http/librarian.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes.h"
#include "daemon/thread.h"

#include <sys/param.h>

static void release_inquiry(void *state)
{
	inquiry_release(state);
}

static bool is_done(struct request *request)
{
	return ((struct inquiry *)request->state)->done;
}

struct inquiry *route_start_inquiry(struct request *request)
{
	request->free_state = release_inquiry;
	return request->state = inquiry_new();
}

void route_ask_librarian(struct request *request, struct inquiry *inquiry)
{
	struct site *site = request->site;

	if (!site->librarian)
		site->librarian = librarian_start(site->hub);
	librarian_ask(site->librarian, inquiry, request->role >= ROLE_READER);
}

static int ask(struct request *request, struct error *err)
{
	struct site *site = request->site;
	struct inquiry *inquiry = route_start_inquiry(request);
	struct history_words words = {
		.metrics = request_parameter(request, "metrics"),
		.by = request_parameter(request, "by"),
		.scope = request_parameter(request, "scope"),
		.from = request_parameter(request, "from"),
		.to = request_parameter(request, "to"),
		.step = request_parameter(request, "step"),
		.total = request_parameter(request, "total"),
		.format = request_parameter(request, "format"),
		.layout = request_parameter(request, "layout"),
	};

	if (!site->hub->recorder)
		return ERROR_FILL(err, "no_history", -ENOENT, 0,
				  "this daemon keeps no history, since [store] path is none");
	int status = history_request_parse(&inquiry->request, &words,
					   host_now(host_linux(), CLOCK_REALTIME),
					   TIMESTAMP_ZONE_REQUIRED, err);

	if (status == 0 && inquiry->request.query.of_jobs)
		status = request_resolve_jobs(request, &inquiry->request.query, err);
	if (status == 0)
		status = request_hold(request, err);
	if (status < 0)
		return status;
	inquiry->request.own_jobs_only = !request_viewer(request).all;
	inquiry->request.uid = request_viewer(request).uid;
	if (!access_allows(site->policy, request->role, RIGHT_FAST)) {
		inquiry->request.min_step_ns = GRAIN_TENTH_NS;
		inquiry->request.min_energy_step_ns = GRAIN_SECOND_NS;
	}
	route_ask_librarian(request, inquiry);
	return 0;
}

int route_await_inquiry(struct request *request, struct error *err)
{
	const struct inquiry *inquiry = request->state;

	if (inquiry->done) {
		*err = inquiry->err;
		return inquiry->status < 0 ? inquiry->status : 1;
	}
	if (thread_now() >= inquiry->deadline_ns)
		return error_say(err, -ETIMEDOUT,
				 "the query took more than %s; ask for less, or read the database "
				 "with hwtally history --db",
				 duration_format(LIBRARIAN_DEADLINE_NS).text);
	if (request->ready && request_is_abandoned(request))
		return error_say(err, -ETIMEDOUT, "the caller closed its side of the connection");
	int status = request_hold(request, err);

	if (status == 0)
		request_wait(request, is_done,
			     MIN(inquiry->deadline_ns, thread_now() + REQUEST_LOOK_NS));
	return status;
}

int route_history(struct request *request, struct error *err)
{
	int status = request->state ? 0 : ask(request, err);
	struct inquiry *inquiry = request->state;

	if (status == 0)
		status = route_await_inquiry(request, err);
	if (status <= 0)
		return status;
	return reply_body(request, MHD_HTTP_OK,
			  inquiry->request.csv ? "text/csv; charset=utf-8; header=present"
					       : TYPE_JSON,
			  &inquiry->answer);
}
