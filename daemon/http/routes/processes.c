/* /v1/processes: the top processes of now from the watcher, and of a period from the database. */
#include "daemon/http/db_request.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "daemon/thread.h"

#include <string.h>

#define LOOK_WAIT_NS (3 * SECOND_NS) /* after that, the answer is of the looks before */

static bool is_of_period(const struct request *request)
{
	return request_parameter(request, "from") || request_parameter(request, "to");
}

static bool has_looked(struct request *request)
{
	return !watcher_is_asked(request->server->daemon->watcher);
}

static int begin(struct request *request, struct error *err)
{
	struct daemon_state *daemon = request->server->daemon;
	struct db_query *db_query = db_request_start(request, DB_QUERY_PROCESSES);
	struct process_request *question = &db_query->processes;
	const struct process_words words = { .from = request_parameter(request, "from"),
					     .to = request_parameter(request, "to"),
					     .sort = request_parameter(request, "sort"),
					     .limit = request_parameter(request, "limit") };
	int64_t wall_ns = host_now(host_linux(), CLOCK_REALTIME);
	int status = request_resolve_jobs(request, NULL, err);

	if (status < 0 || (status = process_request_parse(question, &words, wall_ns, err)) < 0)
		return status;
	if (is_of_period(request) && !daemon->recorder)
		return ERROR_FILL(err, "no_history", -ENOENT, 0,
				  "this daemon keeps no history, since [store] path is none");
	if (!is_of_period(request) && !watcher_is_on(daemon->watcher))
		return error_say(
			err, -ENOENT,
			"this daemon does not look at processes, since [processes] top is 0");
	question->viewer = request_viewer(request);
	if (question->to_ns > wall_ns - MINUTE_NS)
		watcher_ask(daemon->watcher);
	return 0;
}

/* The right to see all jobs is no right to the secrets in a daemon's or a login shell's arguments.
 */
static void hide_arguments(const struct request *request, struct process_report *report)
{
	if (request->role == ROLE_OPERATOR)
		return;
	ARRAY_FOR_EACH(row, report->rows, report->n_rows)
		if (row->command && row->uid != request->connection->peer.uid)
			row->command[strcspn(row->command, " ")] = '\0';
}

static int reply(struct request *request, struct process_report *report)
{
	struct text body = { 0 };

	hide_arguments(request, report);
	reply_start_object(&body, request->server->daemon);
	process_report_add_json(report, &body);
	text_add(&body, "}");
	return reply_json(request, MHD_HTTP_OK, &body);
}

static int reply_latest(struct request *request, struct db_query *db_query)
{
	struct process_list list = { 0 };

	watcher_add_latest(request->server->daemon->watcher, db_query->processes.viewer, &list);
	process_report_init(&db_query->process_report, &list);
	process_report_sort(&db_query->process_report, db_query->processes.order);
	process_list_free(&list);
	return reply(request, &db_query->process_report);
}

int route_processes(struct request *request, struct error *err)
{
	bool is_new = !request->state;
	int status = is_new ? begin(request, err) : 0;
	struct db_query *db_query = request->state;

	if (status < 0)
		return status;
	if (is_new && !has_looked(request)) {
		status = request_hold(request, err);
		if (status == 0)
			request_wait(request, has_looked, thread_now() + LOOK_WAIT_NS);
		return status;
	}
	if (!is_of_period(request))
		return reply_latest(request, db_query);
	if (!db_query->is_submitted) {
		if ((status = request_hold(request, err)) < 0)
			return status;
		watcher_add_recent(request->server->daemon->watcher, &db_query->processes);
		db_request_submit(request, db_query);
	}
	status = db_request_await(request, err);
	return status <= 0 ? status : reply(request, &db_query->process_report);
}
