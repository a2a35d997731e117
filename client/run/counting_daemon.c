/* Registers a command with the daemon, tells it the usage, and follows its stream for a timeline.
 */
#include "base/command.h"
#include "base/host.h"
#include "base/timestamp.h"
#include "client/fetch/api.h"
#include "client/run/counting.h"
#include "client/run/run_report.h"
#include "format/json.h"
#include "job/report_reader.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LONGEST_COMMAND 1000	     /* so that the URL fits */
#define STREAM_WAIT_NS (100 * MS_NS) /* beyond the deadline of the registration */
#define REPLY_MARGIN_NS (50 * MS_NS) /* in which a reply must get from the daemon to here */

/* The usage is told each second, and sooner if the memory has changed. */
#define EARLIEST_TELL_NS (20 * MS_NS)
#define MIN_TELL_GAP_NS (50 * MS_NS)
#define MEMORY_CHANGE 0.03

struct registered {
	struct counting counting;
	const struct counting_request *request;
	struct api *api;
	char id[JOB_ID_SIZE];

	/* A thread tells the usage, so that a slow daemon does not delay seeing the command end. */
	pthread_t teller;
	bool telling;
	struct api *teller_api;
	struct run_usage told;
	int64_t start_ns, tell_from_ns, told_ns;

	/* The thread that writes the timeline has these to itself until it is joined. */
	pthread_t thread;
	bool following, late; /* the stream was not yet open when the command started */
	struct api *stream_api;
	sem_t opened;
	volatile sig_atomic_t stop;
	int stream_status;
	struct error stream_err;
};

static int take_interval(void *context, const char *name, const struct text *data,
			 struct error *err)
{
	struct registered *job = context;
	struct series_set snapshot = { 0 };
	int status = series_set_from_json(&snapshot, SERIES_SNAPSHOT, data, err);

	if (status == 0)
		output_file_write_interval(job->request->timeline, &snapshot);
	series_set_free(&snapshot);
	return status;
}

static void note_opening(void *context)
{
	sem_post(&((struct registered *)context)->opened);
}

static void *follow(void *context)
{
	struct registered *job = context;
	char *scope = xasprintf("job:%s", job->id);
	const struct api_request request = { "/v1/stream",
					     { { "scope", scope } },
					     .wait_ns = job->request->interval_ns + MINUTE_NS,
					     .opened = note_opening };

	job->stream_status = api_stream(job->stream_api, &request, take_interval, job, &job->stop,
					&job->stream_err);
	note_opening(job);
	free(scope);
	return NULL;
}

static int64_t now(void)
{
	return host_now(host_linux(), CLOCK_MONOTONIC);
}

/* The calls that wait for a thread take a wall time. */
static int64_t to_wall_time(int64_t deadline_ns)
{
	return host_now(host_linux(), CLOCK_REALTIME) + deadline_ns - now();
}

static struct timespec to_timespec(int64_t deadline_ns)
{
	int64_t wall_ns = to_wall_time(deadline_ns);

	return (struct timespec){ wall_ns / SECOND_NS, wall_ns % SECOND_NS };
}

/* A short command could otherwise end before the stream has begun. */
static int start_following(struct registered *job, struct error *err)
{
	struct timespec limit = to_timespec(job->request->start_deadline_ns + STREAM_WAIT_NS);
	int status = api_open(job->request->args, &job->stream_api, err);

	if (status < 0)
		return status;
	status = pthread_create(&job->thread, NULL, follow, job);
	if (status)
		return error_set(err, -status, "cannot start a thread for the timeline");
	job->following = true;
	job->late = sem_timedwait(&job->opened, &limit) < 0;
	return 0;
}

static bool join_by(pthread_t thread, int64_t deadline_ns)
{
	struct timespec limit = to_timespec(deadline_ns);

	return pthread_timedjoin_np(thread, NULL, &limit) == 0;
}

static void interrupt(int signal)
{
}

/* The daemon closes the stream after the job's last interval. Returns whether it got that far. */
static bool stop_following(struct registered *job, int64_t deadline_ns)
{
	if (!job->following)
		return true;
	job->following = false;
	if (join_by(job->thread, deadline_ns))
		return job->stream_status == API_JOB_ENDED;
	/* libcurl would see the flag only after a second. This signal is not blocked, and harmless.
	 */
	job->stop = 1;
	signal(SIGWINCH, interrupt);
	do
		pthread_kill(job->thread, SIGWINCH);
	while (!join_by(job->thread, now() + 10 * MS_NS));
	error_format(&job->stream_err, NULL, 0, "the daemon did not send its last interval");
	return false;
}

static int post(struct api *api, const struct api_request *request, struct job_record **out,
		struct error *err)
{
	/* A node's ranks all ask at once. Their pids spread the next tries. */
	int64_t pause_ns = (20 + getpid() % 64) * MS_NS;
	struct text body = { 0 };
	int status;

	while ((status = api_fetch(api, request, REPLY_JSON, &body, err)) == API_BUSY &&
	       now() + pause_ns < request->deadline_ns)
		host_sleep(host_linux(), pause_ns);
	if (status == 0 && out && !(*out = job_record_from_json(body.data ?: "")))
		status = reply_reject("it is not a report", err);
	text_free(&body);
	return status;
}

/*
 * With the record of a command that has ended, this ends the job. A daemon that answers too late
 * still carries the request out, and so stores these figures.
 */
static int post_usage(struct registered *job, const struct run_usage *usage,
		      const struct job_record *ended, int64_t deadline_ns, struct job_record **out,
		      struct error *err)
{
	char *route = xasprintf("/v1/jobs/%s", job->id), *rest = run_usage_to_json(usage);
	char exit_status[16], signal[16], user[32], system[32], peak[32];
	const struct api_request request = {
		route,
		{ { "user_time", user },
		  { "system_time", system },
		  { "peak_memory", peak },
		  { "usage", rest },
		  { "end", ended ? "yes" : NULL },
		  { "outcome", ended ? job_outcome_names[ended->outcome] : NULL },
		  { "exit_status", ended ? exit_status : NULL },
		  { "signal", ended ? signal : NULL } },
		"POST",
		.deadline_ns = deadline_ns,
	};

	snprintf(exit_status, sizeof(exit_status), "%d", ended ? ended->exit_status : 0);
	snprintf(signal, sizeof(signal), "%d", ended ? ended->signal : 0);
	snprintf(user, sizeof(user), "%.0fus", usage->user_seconds * 1e6);
	snprintf(system, sizeof(system), "%.0fus", usage->system_seconds * 1e6);
	snprintf(peak, sizeof(peak), "%.0f", usage->peak_bytes);
	int status = post(ended ? job->api : job->teller_api, &request, out, err);

	free(rest);
	free(route);
	return status;
}

/* If this fails, the daemon's values are missing until the next time. */
static void *tell(void *context)
{
	struct registered *job = context;
	struct error err;

	post_usage(job, &job->told, NULL, now() + MIN(job->request->end_wait_ns, SECOND_NS), NULL,
		   &err);
	return NULL;
}

static void take_usage(struct counting *counting, const struct run_usage *usage, int64_t now_ns)
{
	struct registered *job = (struct registered *)counting;
	bool same = fabs(usage->bytes - job->told.bytes) <= MEMORY_CHANGE * usage->bytes;
	struct error err;

	if (now_ns < job->tell_from_ns ||
	    (same && now_ns < usage_next_reading_ns(job->start_ns, job->told_ns)) ||
	    (job->telling && pthread_tryjoin_np(job->teller, NULL) != 0))
		return;
	job->told = *usage;
	job->told_ns = now_ns;
	job->tell_from_ns = now_ns + MIN_TELL_GAP_NS;
	job->telling =
		(job->teller_api || api_open(job->request->args, &job->teller_api, &err) == 0) &&
		pthread_create(&job->teller, NULL, tell, job) == 0;
}

static int64_t work(struct counting *counting)
{
	return INT64_MAX;
}

static void finish(struct counting *counting, const struct run_usage *usage,
		   struct summary *summary)
{
	struct registered *job = (struct registered *)counting;
	int64_t deadline_ns = now() + job->request->end_wait_ns;
	struct job_record *counted = NULL;
	struct error err;

	memcpy(summary->record->id, job->id, sizeof(job->id));
	if (post_usage(job, usage, summary->record, deadline_ns, &counted, &err) != 0) {
		error_prefix(&err, "the daemon that counted the run gave no report");
		run_report_add_uncounted(summary, usage, &job->request->events, REASON_LOST,
					 err.text);
	} else {
		ARRAY_FOR_EACH(row, counted->rows, counted->n_rows)
			job_record_put(summary->record, row);
		summary->record->attribution = counted->attribution;
		job_record_copy_gpus(summary->record, counted);
	}
	if (!stop_following(job, deadline_ns))
		job_record_note(summary->record, "the timeline ends early: %s",
				job->stream_err.text);
	if (job->late)
		job_record_note(summary->record,
				"the timeline may lack its first intervals, because the "
				"daemon was slow to open its stream");
	job_record_free(counted);
}

/* The daemon itself ends a run whose process is gone, with an unknown outcome. */
static void close_registered(struct counting *counting)
{
	struct registered *job = (struct registered *)counting;

	stop_following(job, now());
	if (job->telling)
		pthread_join(job->teller, NULL);
	api_close(job->teller_api);
	sem_destroy(&job->opened);
	api_close(job->stream_api);
	api_close(job->api);
	free(job);
}

static int begin(struct registered *job, struct error *err)
{
	const struct counting_request *request = job->request;
	struct duration_text interval = duration_format(request->interval_ns);
	char *command = command_cut(request->command, LONGEST_COMMAND);
	struct timestamp_text until =
		timestamp_format(to_wall_time(request->start_deadline_ns - REPLY_MARGIN_NS));
	char *pid = xasprintf("%d", request->child->pid);
	struct job_record *reply = NULL;
	struct text events = { 0 };

	for (size_t i = 0; i < request->events.n; i++)
		text_printf(&events, "%s%s=%s", i ? "\n" : "", request->events.items[i].name,
			    request->events.items[i].text);

	const struct api_request call = {
		"/v1/jobs",
		{ { "pid", pid },
		  { "command", command },
		  { "events", events.data },
		  { "interval", request->interval_ns ? interval.text : NULL },
		  { "until", until.text } },
		"POST",
		.deadline_ns = request->start_deadline_ns,
	};
	int status = post(job->api, &call, &reply, err);

	if (reply)
		memcpy(job->id, reply->id, sizeof(job->id));
	job_record_free(reply);
	text_free(&events);
	free(command);
	free(pid);
	return status;
}

int counting_open_daemon(const struct counting_request *request, struct counting **out,
			 struct error *err)
{
	struct registered *job = xzalloc(sizeof(*job));

	*job = (struct registered){ .counting = { .work = work,
						  .take_usage = take_usage,
						  .finish = finish,
						  .close = close_registered },
				    .request = request };
	sem_init(&job->opened, 0, 0);
	int status = api_open(request->args, &job->api, err);

	if (status == 0)
		status = begin(job, err);
	if (status == 0 && request->timeline)
		status = start_following(job, err);
	job->start_ns = now();
	job->tell_from_ns = job->start_ns + EARLIEST_TELL_NS;
	if (status < 0)
		close_registered(&job->counting);
	else
		*out = &job->counting;
	return status;
}
