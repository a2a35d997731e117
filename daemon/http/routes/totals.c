/* /v1/totals: the stored counts from a cursor on, by way of the db_worker. */
#include "daemon/http/db_request.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/prometheus.h"
#include "daemon/http/routes/table.h"

static int ask(struct request *request, struct error *err)
{
	struct db_query *db_query = db_request_start(request, DB_QUERY_TOTALS);
	struct totals_words words = {
		.after = request_parameter(request, "after"),
		.from = request_parameter(request, "from"),
		.step = request_parameter(request, "step"),
		.limit = request_parameter(request, "limit"),
	};

	if (!request->server->daemon->recorder)
		return ERROR_FILL(err, "no_history", -ENOENT, 0,
				  "this daemon stores no totals, since [store] path is none");
	int status = totals_request_parse(&db_query->totals, &words,
					  host_now(host_linux(), CLOCK_REALTIME), err);

	if (status == 0)
		status = request_hold(request, err);
	if (status < 0)
		return status;
	db_query->totals.viewer = request_viewer(request);
	db_query->totals.coarse_only = !request_may(request, RIGHT_FAST);
	db_request_submit(request, db_query);
	return 0;
}

int route_totals(struct request *request, struct error *err)
{
	int status = request->state ? 0 : ask(request, err);
	const struct db_query *db_query = request->state;
	struct totals_labels labels = { 0 };
	struct totals_members daemon = { .labels = &labels };
	struct text body = { 0 };

	if (status == 0)
		status = db_request_await(request, err);
	if (status <= 0)
		return status;
	reply_start_object(&body, request->server->daemon);
	json_add_time(&body, "now", host_now(host_linux(), CLOCK_REALTIME));
	expose_daemon(&(struct prom_sink){ totals_members_take, &daemon }, request->server->daemon);
	totals_members_write(&daemon, "daemon_totals", "daemon_values", &body);
	totals_labels_write(&labels, "daemon_labels", &body);
	text_add(&body, db_query->answer.data);
	text_add(&body, "}");
	return reply_json(request, MHD_HTTP_OK, &body);
}
