/* /v1/history: stored series, by way of the librarian. */
#include "daemon/http/librarian.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes.h"
#include "daemon/thread.h"

static void release_inquiry(void *state)
{
	inquiry_release(state);
}

static bool is_done(struct request *request)
{
	return ((struct inquiry *)request->state)->done;
}

static int ask(struct request *request, struct error *err)
{
	struct site *site = request->site;
	struct inquiry *inquiry = inquiry_new();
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

	request->state = inquiry;
	request->free_state = release_inquiry;
	if (!site->hub->recorder)
		return ERROR_FILL(err, "no_history", -ENOENT, 0,
				  "this daemon keeps no history, since [store] path is none");
	int status = history_request_parse(&inquiry->request, &words,
					   host_now(host_linux(), CLOCK_REALTIME),
					   TIMESTAMP_ZONE_REQUIRED, err);

	if (status == 0)
		status = request_hold(request, err);
	if (status < 0)
		return status;
	if (!request_may(request, RIGHT_FAST)) {
		inquiry->request.min_step_ns = GRAIN_TENTH_NS;
		inquiry->request.min_energy_step_ns = GRAIN_SECOND_NS;
	}
	if (!site->librarian)
		site->librarian = librarian_start(site->hub);
	librarian_ask(site->librarian, inquiry, request->role >= ROLE_READER);
	return 0;
}

int route_history(struct request *request, struct error *err)
{
	int status = request->state ? 0 : ask(request, err);
	struct inquiry *inquiry = request->state;

	if (status < 0)
		return status;
	if (inquiry->done && inquiry->status < 0) {
		*err = inquiry->err;
		return inquiry->status;
	}
	if (inquiry->done)
		return reply_send(request, MHD_HTTP_OK,
				  reply_prepare(inquiry->request.csv
							? "text/csv; charset=utf-8; header=present"
							: TYPE_JSON,
						&inquiry->answer));
	if (thread_now() >= inquiry->deadline_ns)
		return error_say(err, -ETIMEDOUT,
				 "the query took more than %s; ask for less, or read the database "
				 "with hwtally history --db",
				 duration_format(LIBRARIAN_DEADLINE_NS).text);
	status = request_hold(request, err);
	if (status == 0)
		request_wait(request, is_done, inquiry->deadline_ns);
	return status;
}
