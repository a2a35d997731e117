/* The questions that the view of one node asks, and when. */
#include "client/top/poller.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define RETRY_NS SECOND_NS
#define SURVEY_NS (30 * SECOND_NS)
#define ENDED_JOBS_NS (3 * SECOND_NS)
#define JOB_METRICS 12
#define TOPIC_DONE N_TOPICS

/* What the worker for details is to ask. */
struct wish {
	char metric[256], job_metrics[4096];
	enum level level;
	int64_t step_ns;
	bool survey; /* also for what seldom changes */
};

/* A worker's side of things. */
struct errand {
	const struct poller *feed;
	int fd;
	struct text body;
	struct error err;
};

static int fetch(struct errand *errand, struct api_request request)
{
	return api_fetch(errand->feed->api, &request, REPLY_JSON, &errand->body, &errand->err);
}

static int relay(struct errand *errand, enum topic topic, struct api_request request)
{
	int status = fetch(errand, request);

	worker_send(errand->fd, topic, status, &errand->body, &errand->err);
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
	worker_send(((struct errand *)context)->fd, TOPIC_NODE, 0, data, err);
	return 0;
}

static void follow_pulse(int fd, void *context)
{
	struct errand errand = { context, fd };
	const struct poller *feed = context;
	json_t *json = NULL;
	int status = relay(&errand, TOPIC_STATUS, (struct api_request){ "/v1/status" });

	if (status == 0)
		status = reply_parse(&errand.body, &json, &errand.err);
	int64_t step_ns = node_state_step(json, feed->node_state->asked_ns);
	struct duration_text step = duration_format(step_ns);
	const struct api_request stream = { "/v1/stream",
					    { { "metrics", feed->metrics },
					      { "interval", step.text } },
					    .wait_ns = step_ns };

	/* The snapshot only bridges the wait for the stream. A daemon that is starting has none. */
	if (status == 0)
		status = api_fetch(feed->api, &(struct api_request){ "/healthz" }, "text/plain",
				   &errand.body, &errand.err);
	if (status == 0)
		status = fetch(&errand, snapshot_of(feed->metrics, NULL, step.text));
	if (status == 0) {
		worker_send(fd, TOPIC_NODE, 0, &errand.body, NULL);
		status = api_stream(feed->api, &stream, relay_event, &errand, NULL, &errand.err);
	}
	worker_send(fd, TOPIC_NODE, status, &errand.body, &errand.err);
	json_decref(json);
	text_free(&errand.body);
}

/* Adds the numbers of the things at a level that are within a scope. */
static int list_ids(struct errand *errand, const char *level, const char *scope, struct idset *ids)
{
	struct snapshot snapshot = { 0 };
	int status = fetch(errand, (struct api_request){ "/v1/snapshot",
							 { { "metrics", "cpu.busy" },
							   { "by", level },
							   { "scope", scope } } });

	if (status == 0)
		status = snapshot_parse(&snapshot, &errand->body, &errand->err);
	for (size_t i = 0; status == 0 && i < snapshot.n_readings; i++)
		status = idset_parse(ids, string_after(snapshot.readings[i].scope, level) ?: "",
				     &errand->err);
	snapshot_free(&snapshot);
	return status;
}

/* No route gives the topology, but a query narrowed to a socket names that socket's CPUs. */
static void relay_members(struct errand *errand)
{
	struct idset sockets = { 0 };
	struct text json = { 0 };
	int status = list_ids(errand, "socket", NULL, &sockets);

	text_add(&json, "{");
	for (int id = -1; status == 0 && (id = idset_next(&sockets, id + 1)) >= 0;) {
		char *name = xasprintf("socket%d", id);
		struct idset cpus = { 0 };

		status = list_ids(errand, "cpu", name, &cpus);
		text_printf(&json, "%s\"%s\":\"", json.length > 1 ? "," : "", name);
		idset_format(&cpus, "", &json);
		text_add(&json, "\"");
		idset_free(&cpus);
		free(name);
	}
	text_add(&json, "}");
	worker_send(errand->fd, TOPIC_MEMBERS, status, &json, &errand->err);
	text_free(&json);
	idset_free(&sockets);
}

static void fetch_details(int fd, void *context)
{
	const struct api_request jobs = { "/v1/jobs",
					  { { "state", "running" },
					    { "metrics", "time.wall,memory.peak" },
					    { "limit", "10000" } } };
	struct errand errand = { context, fd };
	struct wish wish;

	while (recv(fd, &wish, sizeof(wish), MSG_WAITALL) == sizeof(wish)) {
		struct duration_text step = duration_format(wish.step_ns);

		if (wish.survey) {
			relay(&errand, TOPIC_STATUS, (struct api_request){ "/v1/status" });
			relay(&errand, TOPIC_CATALOG, (struct api_request){ "/v1/metrics" });
			relay_members(&errand);
		}
		if (*wish.metric)
			relay(&errand, TOPIC_MAP,
			      snapshot_of(wish.metric, level_name(wish.level), step.text));
		relay(&errand, TOPIC_PARTS, snapshot_of(errand.feed->metrics, "socket", step.text));
		if (*wish.job_metrics)
			relay(&errand, TOPIC_JOB_VALUES,
			      snapshot_of(wish.job_metrics, "job", step.text));
		relay(&errand, TOPIC_JOBS, jobs);
		worker_send(fd, TOPIC_DONE, 0, &(struct text){ 0 }, NULL);
	}
	text_free(&errand.body);
}

static void fetch_history(int fd, void *context)
{
	struct errand errand = { context, fd };
	const struct node_state *node_state = errand.feed->node_state;
	struct duration_text step = duration_format(node_state->step_ns);
	char *from = xasprintf("-%s", duration_format(TREND_SLOTS * node_state->step_ns).text);
	struct text metrics = { 0 };

	for (size_t i = 0; i < node_state->n_metrics; i++)
		text_printf(&metrics, "%s%s", i ? "," : "", node_state->metrics[i]->metric);
	relay(&errand, TOPIC_HISTORY,
	      (struct api_request){
		      "/v1/history",
		      { { "metrics", metrics.data }, { "from", from }, { "step", step.text } },
		      .wait_ns = MINUTE_NS });
	text_free(&metrics);
	text_free(&errand.body);
	free(from);
}

static void fetch_ended_jobs(int fd, void *context)
{
	struct errand errand = { context, fd };

	relay(&errand, TOPIC_ENDED_JOBS,
	      (struct api_request){ "/v1/jobs",
				    { { "state", "finished" },
				      { "from", "-60s" },
				      { "sort", "-stop" },
				      { "limit", "20" },
				      { "metrics", "none" } },
				    .wait_ns = MINUTE_NS });
	text_free(&errand.body);
}

static void take(void *context, const struct message *message)
{
	struct poller *feed = context;
	const struct latest_snapshot *node = &feed->node_state->sightings[TOPIC_NODE];

	if (message->topic == TOPIC_DONE) {
		feed->details_awaited = false;
		feed->changed = true;
		return;
	}
	if (message->topic == TOPIC_NODE && !node->at_ns && !node->problem &&
	    (message->status == -EINVAL || message->status == API_DENIED))
		feed->refusal = message->status;
	if (message->topic == TOPIC_NODE && !node->fresh)
		feed->history_due = true;
	node_state_take(feed->node_state, message);
	feed->details_due |= message->topic == TOPIC_NODE;
	feed->changed |= message->topic == TOPIC_NODE || message->topic == TOPIC_HISTORY;
}

/* What is measured for the whole node, or for its GPUs, would be the same in every job's row. */
static void list_job_metrics(const struct poller *feed, struct wish *wish)
{
	const struct node_state *node_state = feed->node_state;
	size_t length = 0, n = 0;

	for (size_t i = 0; i < node_state->n_metrics; i++) {
		const char *metric = node_state->metrics[i]->metric;
		enum level finest = node_state_finest(node_state, metric);
		bool selected = strcmp(metric, wish->metric) == 0;

		if (finest == LEVEL_NODE || !node_state->catalog ||
		    (!selected && (finest == LEVEL_GPU || n >= JOB_METRICS)) ||
		    length + strlen(metric) + 2 > sizeof(wish->job_metrics))
			continue;
		length +=
			(size_t)sprintf(wish->job_metrics + length, "%s%s", n++ ? "," : "", metric);
	}
}

static int ask_details(struct poller *feed, int64_t now_ns, struct error *err)
{
	struct worker *worker = &feed->workers[FEED_DETAILS];
	struct wish wish = { .level = feed->level,
			     .step_ns = feed->node_state->step_ns,
			     .survey = now_ns >= feed->survey_ns };
	int status = worker->pid ? 0 : worker_start(worker, fetch_details, feed, err);

	if (status < 0)
		return status;
	snprintf(wish.metric, sizeof(wish.metric), "%s", feed->mapped ?: "");
	list_job_metrics(feed, &wish);
	if (wish.survey)
		feed->survey_ns = now_ns + SURVEY_NS;
	feed->details_due =
		wish.survey && !feed->node_state->catalog; /* then again, with jobs' values */
	feed->details_awaited = true;
	if (send(worker->fd, &wish, sizeof(wish), MSG_NOSIGNAL | MSG_DONTWAIT) != sizeof(wish))
		worker_stop(worker);
	return 0;
}

static void stop_workers(struct poller *feed)
{
	for (size_t i = 0; i < N_FEED_WORKERS; i++)
		worker_stop(&feed->workers[i]);
}

int poller_tend(struct poller *feed, const char *metric, enum level level, struct error *err)
{
	struct worker *workers = feed->workers;
	int status = 0;

	/* metric belongs to the node_state, so it is used before that changes. */
	if (metric &&
	    (!feed->mapped || strcmp(metric, feed->mapped) != 0 || level != feed->level)) {
		string_replace(&feed->mapped, xstrdup(metric));
		feed->level = level;
		feed->details_due = true;
	}
	for (size_t i = 0; i < N_FEED_WORKERS; i++)
		worker_read(&workers[i], take, feed);
	int64_t now_ns = worker_now();

	node_state_age(feed->node_state, now_ns);
	if (!workers[FEED_PULSE].pid) {
		stop_workers(feed);
		if (now_ns < feed->connect_ns)
			return 0;
		feed->connect_ns = now_ns + RETRY_NS;
		feed->survey_ns = 0;
		return worker_start(&workers[FEED_PULSE], follow_pulse, feed, err);
	}
	if (!feed->node_state->sightings[TOPIC_NODE].fresh)
		return 0;
	if (feed->details_due && !(feed->details_awaited && workers[FEED_DETAILS].pid))
		status = ask_details(feed, now_ns, err);
	if (status == 0 && feed->history_due && feed->node_state->n_metrics) {
		feed->history_due = false;
		status = worker_start(&workers[FEED_HISTORY], fetch_history, feed, err);
	}
	if (status == 0 && now_ns >= feed->ended_jobs_ns && feed->node_state->jobs_fresh &&
	    !workers[FEED_ENDED_JOBS].pid) {
		feed->ended_jobs_ns = now_ns + ENDED_JOBS_NS;
		status = worker_start(&workers[FEED_ENDED_JOBS], fetch_ended_jobs, feed, err);
	}
	return status;
}

void poller_stop(struct poller *feed)
{
	stop_workers(feed);
	string_replace(&feed->mapped, NULL);
}
