/* Registers a command with the daemon as a job, and follows its stream for a timeline. */
#include "base/host.h"
#include "base/parse.h"
#include "client/api.h"
#include "client/run/counting.h"
#include "client/run/outcome.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_COMMAND 1000 /* so that the URL fits */
#define STREAM_PATIENCE_S 5
#define MOST_TRIES 200

struct registered {
	struct counting counting;
	const struct counting_request *request;
	struct api *api;
	char id[JOB_ID_SIZE];
	bool ended;

	/* The thread that writes the timeline has these to itself until it is joined. */
	pthread_t thread;
	bool following;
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
	struct snapshot snapshot;
	int status = snapshot_parse(&snapshot, data, err);

	if (status == 0)
		sink_write_interval(job->request->timeline, &snapshot);
	snapshot_free(&snapshot);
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

static struct timespec patience(void)
{
	return (struct timespec){ time(NULL) + STREAM_PATIENCE_S };
}

/* A short command could otherwise end before the stream has begun. */
static int start_following(struct registered *job, struct error *err)
{
	struct timespec limit = patience();
	int status = api_open(job->request->args, &job->stream_api, err);

	if (status < 0)
		return status;
	status = pthread_create(&job->thread, NULL, follow, job);
	if (status)
		return error_set(err, -status, "cannot start a thread for the timeline");
	job->following = true;
	sem_timedwait(&job->opened, &limit);
	return 0;
}

/* The daemon closes the stream after the job's last interval. Returns whether it got that far. */
static bool stop_following(struct registered *job)
{
	struct timespec limit = patience();

	if (!job->following)
		return true;
	job->following = false;
	if (pthread_timedjoin_np(job->thread, NULL, &limit) == 0)
		return job->stream_status == API_JOB_ENDED;
	job->stop = 1;
	pthread_join(job->thread, NULL);
	error_format(&job->stream_err, NULL, 0, "the daemon did not send its last interval");
	return false;
}

static int post(struct registered *job, const struct api_request *request, struct summary **out,
		struct error *err)
{
	struct text body = { 0 };
	int status = API_BUSY;

	/* A node's ranks all ask at once. Their pids spread the next tries. */
	for (int i = 0; i < MOST_TRIES && status == API_BUSY; i++) {
		if (i)
			host_sleep(host_linux(), (20 + getpid() % 64) * MS_NS);
		status = api_fetch(job->api, request, REPLY_JSON, &body, err);
	}
	if (status == 0)
		status = summary_parse_reply(&body, out, err);
	text_free(&body);
	return status;
}

/* own is NULL if the command never ran. */
static int end(struct registered *job, const struct summary *own, struct summary **out,
	       struct error *err)
{
	char *route = xasprintf("/v1/jobs/%s", job->id);
	char exit_status[16], user[32], system[32], peak[32];
	struct api_request request = { route, { { "end", "yes" } }, "POST" };

	if (own) {
		snprintf(exit_status, sizeof(exit_status), "%d", own->record->exit_status);
		snprintf(user, sizeof(user), "%.0fus", summary_total(own, ROW_USER) * 1e6);
		snprintf(system, sizeof(system), "%.0fus", summary_total(own, ROW_SYSTEM) * 1e6);
		snprintf(peak, sizeof(peak), "%.0f", summary_total(own, ROW_PEAK));
		request.parameters[1] = (struct api_parameter){ "exit_status", exit_status };
		request.parameters[2] = (struct api_parameter){ "user_time", user };
		request.parameters[3] = (struct api_parameter){ "system_time", system };
		request.parameters[4] = (struct api_parameter){ "peak_memory", peak };
	}
	int status = post(job, &request, out, err);

	job->ended = true;
	free(route);
	return status;
}

static int64_t work(struct counting *counting)
{
	return INT64_MAX;
}

static double finish(struct counting *counting, struct summary *summary)
{
	struct registered *job = (struct registered *)counting;
	double seconds = summary->record->wallclock;
	struct summary *counted = NULL;
	struct error err;

	memcpy(summary->record->id, job->id, sizeof(job->id));
	if (end(job, summary, &counted, &err) != 0) {
		error_prefix(&err, "the daemon that counted the run gave no report");
		outcome_add_uncounted(summary, &job->request->events, REASON_LOST, err.text);
	} else {
		for (size_t i = 0; i < counted->record->n_rows; i++)
			if (!job_record_find(summary->record, counted->record->rows[i].metric))
				summary_set(summary, &counted->record->rows[i],
					    counted->spreads[i]);
		summary->record->attribution = counted->record->attribution;
		seconds = counted->record->wallclock;
	}
	if (!stop_following(job))
		summary_note(summary, "the timeline ends early: %s", job->stream_err.text);
	summary_free(counted);
	return seconds;
}

static void close_registered(struct counting *counting)
{
	struct registered *job = (struct registered *)counting;
	struct summary *unwanted = NULL;
	struct error ignored; /* the daemon ends a run whose process is gone */

	if (*job->id && !job->ended && end(job, NULL, &unwanted, &ignored) == 0)
		summary_free(unwanted);
	stop_following(job);
	sem_destroy(&job->opened);
	api_close(job->stream_api);
	api_close(job->api);
	free(job);
}

static int begin(struct registered *job, struct error *err)
{
	const struct counting_request *request = job->request;
	struct duration_text interval = duration_format(request->interval_ns);
	char *command = xstrndup(request->command, LONGEST_COMMAND);
	char *pid = xasprintf("%d", request->child->pid);
	struct summary *reply = NULL;
	struct text events = { 0 };

	for (size_t i = 0; i < request->events.n; i++)
		text_printf(&events, "%s%s=%s", i ? "\n" : "", request->events.items[i].name,
			    request->events.items[i].text);

	const struct api_request call = {
		"/v1/jobs",
		{ { "pid", pid },
		  { "command", command },
		  { "events", events.data },
		  { "interval", request->interval_ns ? interval.text : NULL } },
		"POST",
		.wait_ns = MINUTE_NS, /* the first run waits for the trials of its events */
	};
	int status = post(job, &call, &reply, err);

	if (status == 0)
		memcpy(job->id, reply->record->id, sizeof(job->id));
	summary_free(reply);
	text_free(&events);
	free(command);
	free(pid);
	return status;
}

int counting_open_daemon(const struct counting_request *request, struct counting **out,
			 struct error *err)
{
	struct registered *job = xzalloc(sizeof(*job));

	*job = (struct registered){ { work, finish, close_registered }, request };
	sem_init(&job->opened, 0, 0);
	int status = api_open(request->args, &job->api, err);

	if (status == 0)
		status = begin(job, err);
	if (status == 0 && request->timeline)
		status = start_following(job, err);
	if (status < 0)
		close_registered(&job->counting);
	else
		*out = &job->counting;
	return status;
}
