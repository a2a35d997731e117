/* /v1/jobs: reports from memory and from the database, and commands for the main thread. */
#include "base/command.h"
#include "base/timestamp.h"
#include "daemon/http/db_request.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "daemon/jobs/job_commands.h"
#include "daemon/thread.h"
#include "job/findings.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#define MAX_COMMAND 4096
#define MIN_INTERVAL_NS (10 * MS_NS)

static int resolve(struct request *request, char id[static JOB_ID_SIZE], struct error *err)
{
	return jobs_resolve(request->server->daemon->jobs, request->segment,
			    request->connection->peer.pid, false, id, err);
}

static int ask(struct request *request, struct db_query *db_query, struct error *err)
{
	struct daemon_state *daemon = request->server->daemon;
	struct job_filter *filter = &db_query->filter;
	struct job_words words = {
		.state = request_parameter(request, "state"),
		.kind = request_parameter(request, "kind"),
		.user = request_parameter(request, "user"),
		.from = request_parameter(request, "from"),
		.to = request_parameter(request, "to"),
		.sort = request_parameter(request, "sort"),
		.limit = *request->segment ? "1" : request_parameter(request, "limit"),
	};
	int status = request_resolve_jobs(request, NULL, err);

	if (status == 0)
		status = job_filter_parse(filter, &words, host_now(host_linux(), CLOCK_REALTIME),
					  err);
	if (status == 0 && *request->segment)
		status = resolve(request, filter->id, err);
	if (status < 0)
		return status;
	filter->viewer = request_viewer(request);
	jobs_list(daemon->jobs, filter, &db_query->jobs);
	db_query->done = !daemon->recorder || filter->running || (*filter->id && db_query->jobs.n);
	status = db_query->done ? 0 : request_hold(request, err);
	if (status == 0 && !db_query->done)
		db_request_submit(request, db_query);
	return status;
}

/* The findings follow from the rows, so they are not stored. */
static void add_report(const struct job_record *report, const char *metrics, struct text *body)
{
	struct strset findings = { 0 };

	findings_of_report(report, &findings);
	job_record_start_json(report, metrics, NULL, body);
	json_add_strings(body, "findings", findings.list, findings.n);
	text_add(body, "}");
	strset_free(&findings);
}

static void add_list(struct request *request, const struct job_list *list, struct text *body)
{
	struct daemon_state *daemon = request->server->daemon;
	char *report_dir = jobs_report_dir(daemon->jobs);

	reply_start_object(body, daemon);
	json_add_string(body, "report_dir", report_dir);
	json_add_number(body, "untracked", (double)jobs_stats(daemon->jobs).untracked);
	text_add(body, ",\"jobs\":[");
	for (size_t i = 0; i < list->n; i++) {
		text_add(body, i ? "," : "");
		job_record_add_json(list->records[i], request_parameter(request, "metrics"), body);
	}
	text_add(body, "]}");
	free(report_dir);
}

int route_get_jobs(struct request *request, struct error *err)
{
	int status =
		request->state ? 0 : ask(request, db_request_start(request, DB_QUERY_JOBS), err);
	const struct db_query *db_query = request->state;
	struct text body = { 0 };

	if (status == 0)
		status = db_request_await(request, err);
	if (status <= 0)
		return status;
	if (!*request->segment)
		add_list(request, &db_query->jobs, &body);
	else if (db_query->jobs.n)
		add_report(*db_query->jobs.records, request_parameter(request, "metrics"), &body);
	else
		return job_unknown(db_query->filter.id, err);
	return reply_json(request, MHD_HTTP_OK, &body);
}

/* Leaves the number alone if the parameter is absent. */
static int read_bounded(struct request *request, const char *name, uint64_t most, int64_t *out,
			struct error *err)
{
	uint64_t number = 0;
	int status = request_number(request, name, &number, err);

	if (status == 0 && number > most)
		return error_mistake(err, "bad_value", "%s: it is at most %" PRIu64, name, most);
	if (status == 0 && request_parameter(request, name))
		*out = (int64_t)number;
	return status;
}

static int read_registration(struct request *request, struct job_command *command,
			     struct error *err)
{
	const char *events = request_parameter(request, "events");
	const char *until = request_parameter(request, "until");
	int64_t pid = 0;

	if (until && timestamp_parse(until, host_now(host_linux(), CLOCK_REALTIME),
				     TIMESTAMP_ZONE_REQUIRED, &command->until_ns, err) < 0) {
		error_prefix(err, "until");
		return -EINVAL;
	}
	if (read_bounded(request, "pid", INT32_MAX, &pid, err) < 0 ||
	    request_duration(request, "interval", MIN_INTERVAL_NS, MINUTE_NS, &command->interval_ns,
			     err) < 0 ||
	    (events && job_command_add_events(command, events, err) < 0))
		return -EINVAL;
	if (!pid)
		return error_mistake(err, "bad_value", "pid: give that of your waiting child");
	if (command->caller.uid < 0)
		return error_say(err, -EACCES,
				 "only the Unix socket can tell whose process that is");
	command->pid = (pid_t)pid;
	return command->interval_ns && command->interval_ns < GRAIN_TENTH_NS
		       ? request_require(request, RIGHT_FAST, err)
		       : 0;
}

static int read_outcome(struct request *request, struct job_command *command, struct error *err)
{
	const char *outcome = request_parameter(request, "outcome");
	int64_t exit_status = JOB_NO_STATUS, signal = 0;

	if (read_bounded(request, "exit_status", UINT8_MAX, &exit_status, err) < 0 ||
	    read_bounded(request, "signal", NSIG - 1, &signal, err) < 0)
		return -EINVAL;
	command->exit_status = (int)exit_status;
	command->signal = (int)signal;
	if (!outcome)
		return 0;
	command->outcome = parse_choice(outcome, job_outcome_names, N_OUTCOMES, err);
	if (command->outcome >= 0)
		return 0;
	error_prefix(err, "outcome");
	return -EINVAL;
}

static int read_amendment(struct request *request, struct job_command *command, struct error *err)
{
	const char *end = request_parameter(request, "end");
	const char *gpus = request_parameter(request, "gpus");
	const char *usage = request_parameter(request, "usage");
	int64_t user_ns = -1, system_ns = -1, peak = -1;

	if (end && parse_bool(end, &command->end, err) < 0) {
		error_prefix(err, "end");
		return -EINVAL;
	}
	if (read_bounded(request, "uid", UINT32_MAX - 1, &command->uid, err) < 0 ||
	    read_outcome(request, command, err) < 0 ||
	    read_bounded(request, "peak_memory", INT64_MAX, &peak, err) < 0 ||
	    request_duration(request, "user_time", 0, DURATION_MAX_NS, &user_ns, err) < 0 ||
	    request_duration(request, "system_time", 0, DURATION_MAX_NS, &system_ns, err) < 0 ||
	    (usage && run_usage_from_json(&command->usage, usage, err) < 0) ||
	    (gpus && job_gpus_parse(&command->gpus, gpus, err) < 0))
		return -EINVAL;
	if (!command->end && command->uid < 0 && !usage)
		return error_mistake(err, "bad_value",
				     "give uid to announce a job, usage for a run, or end=yes");
	if (command->end && command->gpus.n)
		return error_mistake(err, "bad_value", "gpus: name them when you announce the job");
	command->hosts = xstrdup(request_parameter(request, "hosts"));
	if (user_ns >= 0)
		command->usage.user_seconds = (double)user_ns / 1e9;
	if (system_ns >= 0)
		command->usage.system_seconds = (double)system_ns / 1e9;
	if (peak >= 0)
		command->usage.peak_bytes = (double)peak;
	return resolve(request, command->id, err);
}

static void release_command(void *state)
{
	job_command_release(state);
}

static int submit_command(struct request *request, struct error *err)
{
	struct daemon_state *daemon = request->server->daemon;
	const struct peer *peer = &request->connection->peer;
	const char *command_line = request_parameter(request, "command");
	struct job_command *command = request->state = job_command_new();
	int status = request_resolve_jobs(request, NULL, err);

	request->free_state = release_command;
	command->caller =
		(struct job_viewer){ .all = request->role == ROLE_OPERATOR, .uid = peer->uid };
	command->caller_pid = peer->pid;
	command->command = command_line ? command_cut(command_line, MAX_COMMAND) : NULL;
	if (request->role == ROLE_READER)
		return access_require(request->server->policy, request->role, RIGHT_PAUSE, err);
	if (status == 0)
		status = (*request->segment ? read_amendment : read_registration)(request, command,
										  err);
	/* Each run tells this every second, so it does not wake the main thread. */
	if (status == 0 && !command->pid && !command->end && command->uid < 0) {
		command->done = true;
		return jobs_take_usage(daemon->jobs, command->id, command->caller, &command->usage,
				       err);
	}
	if (status == 0)
		status = request_hold(request, err);
	if (status == 0) {
		jobs_submit(daemon->jobs, command);
		wakeup_ring(daemon->main_wakeup);
	}
	return status;
}

static bool is_carried_out(struct request *request)
{
	return ((struct job_command *)request->state)->done;
}

int route_post_job(struct request *request, struct error *err)
{
	int status = request->state ? 0 : submit_command(request, err);
	const struct job_command *command = request->state;
	struct text body = { 0 };

	if (status < 0)
		return status;
	if (!command->done) {
		status = request_hold(request, err);
		if (status == 0)
			request_wait(request, is_carried_out, INT64_MAX);
		return status;
	}
	if (command->status < 0) {
		*err = command->err;
		return command->status;
	}
	if (command->report)
		add_report(command->report, NULL, &body);
	else
		text_add(&body, "{}");
	return reply_json(request, command->pid ? MHD_HTTP_CREATED : MHD_HTTP_OK, &body);
}
