/* /v1/history: stored series, by way of the librarian. */
#include "daemon/http/asking.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes.h"

static int ask(struct request *request, struct error *err)
{
	struct site *site = request->site;
	struct inquiry *inquiry = asking_start(request);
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
	asking_submit(request, inquiry);
	return 0;
}

int route_history(struct request *request, struct error *err)
{
	int status = request->state ? 0 : ask(request, err);
	struct inquiry *inquiry = request->state;

	if (status == 0)
		status = asking_await(request, err);
	if (status <= 0)
		return status;
	return reply_body(request, MHD_HTTP_OK,
			  inquiry->request.csv ? "text/csv; charset=utf-8; header=present"
					       : TYPE_JSON,
			  &inquiry->answer);
}
