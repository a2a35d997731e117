/* The requests that the screen of one node needs, and when each is sent. */
#include "client/top/poller.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define RETRY_NS SECOND_NS
#define METADATA_NS (30 * SECOND_NS)
#define ENDED_JOBS_NS (3 * SECOND_NS)
#define JOB_METRICS 12
#define JOB_GPU_METRICS 2 /* of those */
#define TOPIC_DONE N_TOPICS

/* What the details worker is to fetch next. */
struct details_request {
	char metric[256], job_metrics[4096];
	enum level level;
	int64_t step_ns;
	bool metadata; /* also fetch the status, the catalog and the topology */
};

/* The state of a worker process. */
struct fetcher {
	const struct poller *poller;
	int fd;
	struct text body;
	struct error err;
};

void poller_init(struct poller *poller, struct api *api, const char *metrics,
		 struct node_state *node_state)
{
	*poller = (struct poller){ .api = api, .metrics = metrics, .node_state = node_state };
}

static int fetch(struct fetcher *fetcher, struct api_request request)
{
	return api_fetch(fetcher->poller->api, &request, REPLY_JSON, &fetcher->body, &fetcher->err);
}

static int relay(struct fetcher *fetcher, enum topic topic, struct api_request request)
{
	int status = fetch(fetcher, request);

	worker_send(fetcher->fd, topic, status, &fetcher->body, &fetcher->err);
	return status;
}

static struct api_request snapshot_of(const char *metrics, const char *by, const char *window)
{
	return (struct api_request){
		"/v1/snapshot", { { "metrics", metrics }, { "by", by }, { "window", window } }
	};
}

static int relay_event(void *context, const char *name, const struct text *data, struct error *err)
{
	worker_send(((struct fetcher *)context)->fd, TOPIC_NODE, 0, data, err);
	return 0;
}

static void follow_stream(int fd, void *context)
{
	struct fetcher fetcher = { context, fd };
	const struct poller *poller = context;
	json_t *json = NULL;
	int status = relay(&fetcher, TOPIC_STATUS, (struct api_request){ "/v1/status" });

	if (status == 0)
		status = reply_parse(&fetcher.body, &json, &fetcher.err);
	int64_t step_ns = node_state_step(json, poller->node_state->asked_ns);
	struct duration_text step = duration_format(step_ns);
	const struct api_request stream = { "/v1/stream",
					    { { "metrics", poller->metrics },
					      { "interval", step.text } },
					    .wait_ns = step_ns };

	/* The snapshot only bridges the wait for the stream. A daemon that is starting has none. */
	if (status == 0)
		status = api_fetch(poller->api, &(struct api_request){ "/healthz" }, "text/plain",
				   &fetcher.body, &fetcher.err);
	if (status == 0)
		status = fetch(&fetcher, snapshot_of(poller->metrics, NULL, step.text));
	if (status == 0) {
		worker_send(fd, TOPIC_NODE, 0, &fetcher.body, NULL);
		status =
			api_stream(poller->api, &stream, relay_event, &fetcher, NULL, &fetcher.err);
	}
	worker_send(fd, TOPIC_NODE, status, &fetcher.body, &fetcher.err);
	json_decref(json);
	text_free(&fetcher.body);
}

static void fetch_details(int fd, void *context)
{
	const struct api_request jobs = { "/v1/jobs",
					  { { "state", "running" },
					    { "metrics", "time.wall,memory.peak" },
					    { "limit", "10000" } } };
	struct fetcher fetcher = { context, fd };
	struct details_request details;

	while (recv(fd, &details, sizeof(details), MSG_WAITALL) == sizeof(details)) {
		struct duration_text step = duration_format(details.step_ns);

		if (details.metadata) {
			relay(&fetcher, TOPIC_STATUS, (struct api_request){ "/v1/status" });
			relay(&fetcher, TOPIC_CATALOG, (struct api_request){ "/v1/metrics" });
			relay(&fetcher, TOPIC_TOPOLOGY, (struct api_request){ "/v1/topology" });
		}
		if (*details.metric)
			relay(&fetcher, TOPIC_MAP,
			      snapshot_of(details.metric, level_name(details.level), step.text));
		relay(&fetcher, TOPIC_PARTS,
		      snapshot_of(fetcher.poller->metrics, "socket", step.text));
		if (*details.job_metrics)
			relay(&fetcher, TOPIC_JOB_VALUES,
			      snapshot_of(details.job_metrics, "job", step.text));
		relay(&fetcher, TOPIC_JOBS, jobs);
		worker_send(fd, TOPIC_DONE, 0, &(struct text){ 0 }, NULL);
	}
	text_free(&fetcher.body);
}

static void fetch_history(int fd, void *context)
{
	struct fetcher fetcher = { context, fd };
	const struct node_state *node_state = fetcher.poller->node_state;
	struct duration_text step = duration_format(node_state->step_ns);
	char *from = xasprintf("-%s", duration_format(TREND_SLOTS * node_state->step_ns).text);
	struct text metrics = { 0 };

	for (size_t i = 0; i < node_state->n_metrics; i++)
		text_printf(&metrics, "%s%s", i ? "," : "", node_state->metrics[i]->metric);
	relay(&fetcher, TOPIC_HISTORY,
	      (struct api_request){
		      "/v1/history",
		      { { "metrics", metrics.data }, { "from", from }, { "step", step.text } },
		      .wait_ns = MINUTE_NS });
	text_free(&metrics);
	text_free(&fetcher.body);
	free(from);
}

static void fetch_ended_jobs(int fd, void *context)
{
	struct fetcher fetcher = { context, fd };

	relay(&fetcher, TOPIC_ENDED_JOBS,
	      (struct api_request){ "/v1/jobs",
				    { { "state", "finished" },
				      { "from", "-60s" },
				      { "sort", "-stop" },
				      { "limit", "20" },
				      { "metrics", "none" } },
				    .wait_ns = MINUTE_NS });
	text_free(&fetcher.body);
}

static void fetch_processes(int fd, void *context)
{
	struct fetcher fetcher = { context, fd };

	relay(&fetcher, TOPIC_PROCESSES,
	      (struct api_request){ "/v1/processes", { { "limit", "200" } } });
	text_free(&fetcher.body);
}

static void take(void *context, const struct message *message)
{
	struct poller *poller = context;
	const struct latest_snapshot *node = &poller->node_state->latest[TOPIC_NODE];

	if (message->topic == TOPIC_DONE) {
		poller->details_awaited = false;
		poller->changed = true;
		return;
	}
	if (message->topic == TOPIC_NODE && !node->at_ns && !node->problem &&
	    (message->status == -EINVAL || message->status == API_DENIED))
		poller->refusal = message->status;
	if (message->topic == TOPIC_NODE && !node->fresh)
		poller->history_due = true;
	node_state_take(poller->node_state, message);
	poller->details_due |= message->topic == TOPIC_NODE;
	poller->changed |= message->topic == TOPIC_NODE || message->topic == TOPIC_HISTORY ||
			   message->topic == TOPIC_PROCESSES;
}

/* What is measured for the whole node would be the same in every job's row. */
static void list_job_metrics(const struct poller *poller, struct details_request *details)
{
	const struct node_state *node_state = poller->node_state;
	size_t length = 0, n = 0, n_of_gpus = 0;

	for (size_t i = 0; i < node_state->n_metrics; i++) {
		const char *metric = node_state->metrics[i]->metric;
		enum level finest = node_state_finest(node_state, metric);
		bool selected = strcmp(metric, details->metric) == 0;

		if (finest == LEVEL_NODE || finest == LEVEL_DEVICE || !node_state->catalog ||
		    (!selected && ((finest == LEVEL_GPU && n_of_gpus++ >= JOB_GPU_METRICS) ||
				   n >= JOB_METRICS)) ||
		    length + strlen(metric) + 2 > sizeof(details->job_metrics))
			continue;
		length += (size_t)sprintf(details->job_metrics + length, "%s%s", n++ ? "," : "",
					  metric);
	}
}

static int ask_details(struct poller *poller, int64_t now_ns, struct error *err)
{
	struct worker *worker = &poller->workers[WORKER_DETAILS];
	struct details_request details = { .level = poller->level,
					   .step_ns = poller->node_state->step_ns,
					   .metadata = now_ns >= poller->metadata_ns };
	int status = worker->pid ? 0 : worker_start(worker, fetch_details, poller, err);

	if (status < 0)
		return status;
	snprintf(details.metric, sizeof(details.metric), "%s", poller->map_metric ?: "");
	list_job_metrics(poller, &details);
	if (details.metadata)
		poller->metadata_ns = now_ns + METADATA_NS;
	/* The jobs' metrics are chosen from the catalog, so ask again once it has come. */
	poller->details_due = details.metadata && !poller->node_state->catalog;
	poller->details_awaited = true;
	if (send(worker->fd, &details, sizeof(details), MSG_NOSIGNAL | MSG_DONTWAIT) !=
	    sizeof(details))
		worker_stop(worker);
	return 0;
}

static void stop_workers(struct poller *poller)
{
	for (size_t i = 0; i < N_POLLER_WORKERS; i++)
		worker_stop(&poller->workers[i]);
}

int poller_update(struct poller *poller, const char *metric, enum level level, struct error *err)
{
	struct worker *workers = poller->workers;
	int status = 0;

	/* metric points into node_state, so it is copied before worker_read() can free it. */
	if (metric && (!poller->map_metric || strcmp(metric, poller->map_metric) != 0 ||
		       level != poller->level)) {
		string_replace(&poller->map_metric, xstrdup(metric));
		poller->level = level;
		poller->details_due = true;
	}
	for (size_t i = 0; i < N_POLLER_WORKERS; i++)
		worker_read(&workers[i], take, poller);
	int64_t now_ns = worker_now();

	node_state_age(poller->node_state, now_ns);
	if (!workers[WORKER_STREAM].pid) {
		stop_workers(poller);
		if (now_ns < poller->connect_ns)
			return 0;
		poller->connect_ns = now_ns + RETRY_NS;
		poller->metadata_ns = 0;
		return worker_start(&workers[WORKER_STREAM], follow_stream, poller, err);
	}
	if (!poller->node_state->latest[TOPIC_NODE].fresh)
		return 0;
	if (poller->details_due && !(poller->details_awaited && workers[WORKER_DETAILS].pid))
		status = ask_details(poller, now_ns, err);
	if (status == 0 && poller->history_due && poller->node_state->n_metrics) {
		poller->history_due = false;
		status = worker_start(&workers[WORKER_HISTORY], fetch_history, poller, err);
	}
	if (status == 0 && now_ns >= poller->ended_jobs_ns && poller->node_state->jobs_fresh &&
	    !workers[WORKER_ENDED_JOBS].pid) {
		poller->ended_jobs_ns = now_ns + ENDED_JOBS_NS;
		status = worker_start(&workers[WORKER_ENDED_JOBS], fetch_ended_jobs, poller, err);
	}
	if (status == 0 && now_ns >= poller->processes_ns && !workers[WORKER_PROCESSES].pid) {
		poller->processes_ns = now_ns + PROCESS_PANE_PACE_NS;
		status = worker_start(&workers[WORKER_PROCESSES], fetch_processes, poller, err);
	}
	return status;
}

void poller_stop(struct poller *poller)
{
	stop_workers(poller);
	string_replace(&poller->map_metric, NULL);
}
