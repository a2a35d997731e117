/* /v1/history: stored series, by way of the database worker. */
#include "daemon/http/db_request.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"

static int ask(struct request *request, struct error *err)
{
	struct server_state *server = request->server;
	struct db_query *db_query = db_request_start(request, DB_QUERY_HISTORY);
	struct history_words words = {
		.metrics = request_parameter(request, "metrics"),
		.by = request_parameter(request, "by"),
		.scope = request_parameter(request, "scope"),
		.from = request_parameter(request, "from"),
		.to = request_parameter(request, "to"),
		.step = request_parameter(request, "step"),
		.total = request_parameter(request, "total"),
		.stat = request_parameter(request, "stat"),
	};

	if (!server->daemon->recorder)
		return ERROR_FILL(err, "no_history", -ENOENT, 0,
				  "this daemon keeps no history, since [store] path is none");
	int status = history_request_parse(&db_query->request, &words,
					   host_now(host_linux(), CLOCK_REALTIME),
					   TIMESTAMP_ZONE_REQUIRED, err);

	if (status == 0)
		status =
			format_choice_parse(&db_query->format, request_parameter(request, "format"),
					    request_parameter(request, "layout"), err);
	if (status == 0 && db_query->request.query.of_jobs)
		status = request_resolve_jobs(request, &db_query->request.query, err);
	if (status == 0)
		status = request_hold(request, err);
	if (status < 0)
		return status;
	db_query->request.own_jobs_only = !request_viewer(request).all;
	db_query->request.uid = request_viewer(request).uid;
	if (!access_allows(server->policy, request->role, RIGHT_FAST)) {
		db_query->request.min_step_ns = GRAIN_TENTH_NS;
		db_query->request.min_energy_step_ns = GRAIN_SECOND_NS;
	}
	db_request_submit(request, db_query);
	return 0;
}

int route_history(struct request *request, struct error *err)
{
	int status = request->state ? 0 : ask(request, err);
	struct db_query *db_query = request->state;

	if (status == 0)
		status = db_request_await(request, err);
	if (status <= 0)
		return status;
	return reply_body(request, MHD_HTTP_OK, db_query->format.format->media_type,
			  &db_query->answer);
}
