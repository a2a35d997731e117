/* All that is known about one node. */
#include "client/top/node_state.h"

#include "client/fetch/job_reader.h"
#include "format/json.h"

#include <math.h>
#include <string.h>

void node_state_init(struct node_state *node, int64_t asked_ns, bool keep_order)
{
	*node = (struct node_state){ .asked_ns = asked_ns, .keep_order = keep_order };
}

int64_t node_state_step(const json_t *status, int64_t asked_ns)
{
	double interval_ns = round(reply_number_at(status, "interval") * SECOND_NS);

	if (!(interval_ns >= MS_NS && interval_ns <= MINUTE_NS))
		return asked_ns;
	double most = floor(MINUTE_NS / interval_ns); /* intervals in the longest window */

	return (int64_t)(fmin(fmax(round((double)asked_ns / interval_ns), 1), most) * interval_ns);
}

struct trend *node_state_trend(const struct node_state *node, const char *metric)
{
	size_t index = strset_find(&node->trend_names, metric);

	return index == SIZE_MAX ? NULL : &node->trends[index];
}

static void list_metric(struct node_state *node, const struct series *series)
{
	const struct series **slot = ARRAY_PUSH(node->metrics, node->n_metrics);
	int rank = builtin_find(series->metric)->headline;

	for (; !node->keep_order && slot > node->metrics &&
	       builtin_find(slot[-1]->metric)->headline > rank;
	     slot--)
		*slot = slot[-1];
	*slot = series;
}

static void take_node(struct node_state *node)
{
	const struct series_set *snapshot = &node->latest[TOPIC_NODE].snapshot;

	free(node->metrics);
	node->metrics = NULL;
	node->n_metrics = 0;
	for (size_t i = 0; i < snapshot->n_series; i++) {
		const struct series *series = &snapshot->series[i];
		size_t n = node->trend_names.n;

		if (series_is_unmeasurable(series))
			continue;
		list_metric(node, series);
		size_t index = strset_add(&node->trend_names, series->metric);

		if (index == n)
			(void)ARRAY_PUSH(node->trends, n);
		trend_add(&node->trends[index], node->step_ns, *snapshot->points,
			  series->results->value);
	}
}

/* Whether a step is empty only because a late interval covers it and ends in a later step. */
static bool is_within_next(const struct series_set *history, size_t step)
{
	return history->n_series && history->points[step].seconds == 0 &&
	       history->series->results[step].reason == REASON_WAITING;
}

static void take_history(struct node_state *node, const struct text *json)
{
	struct series_set history = { 0 };
	struct error ignored; /* the trends then start empty */

	if (series_set_from_json(&history, SERIES_HISTORY, json, &ignored) < 0)
		return;
	for (size_t step = history.n_points, from = step; step-- > 0;) {
		if (from == history.n_points || !is_within_next(&history, step))
			from = step;
		for (size_t i = 0; i < history.n_series; i++) {
			struct trend *trend = node_state_trend(node, history.series[i].metric);

			if (trend)
				trend_fill(trend, history.points[step].time_ns,
					   history.series[i].results[from].value);
		}
	}
	series_set_free(&history);
}

static void take_topology(struct node_state *node, const json_t *topology)
{
	const json_t *item;
	size_t index;

	for (size_t i = 0; i < node->n_sockets; i++) {
		free(node->sockets[i].name);
		idset_free(&node->sockets[i].cpus);
	}
	free(node->sockets);
	node->sockets = NULL;
	node->n_sockets = 0;
	json_array_foreach(json_object_get(topology, "sockets"), index, item) {
		struct socket_members *socket = ARRAY_PUSH(node->sockets, node->n_sockets);
		struct error err;

		socket->name = xstrdup(reply_string(item, "scope") ?: "");
		if (idset_parse(&socket->cpus, reply_string(item, "cpus") ?: "", &err) < 0)
			idset_free(&socket->cpus);
	}
}

static void keep_job(void *context, const struct listed_job *job)
{
	struct job_list *list = context;

	*ARRAY_PUSH(list->records, list->n) = job_record_copy(job->record);
}

/* After a failure, the list is empty. */
static int take_jobs(struct job_list *list, const struct text *json, struct error *err)
{
	struct job_reader reader;

	job_list_free(list);
	job_reader_init(&reader, keep_job, list);
	int status = job_reader_feed(&reader, json->data, json->length, err);

	if (status < 0 || (status = job_reader_end(&reader, err)) < 0)
		job_list_free(list);
	job_reader_free(&reader);
	return status;
}

/* The status, the catalog or the topology. If the reply is unreadable, the last one stays. */
static void take_metadata(struct node_state *node, const struct message *message)
{
	json_t **kept = message->topic == TOPIC_STATUS ? &node->status : &node->catalog, *json;
	struct error ignored;

	if (reply_parse(&message->body, &json, &ignored) < 0)
		return;
	if (message->topic == TOPIC_TOPOLOGY) {
		take_topology(node, json);
		json_decref(json);
	} else {
		json_decref(*kept);
		*kept = json;
	}
}

void node_state_take(struct node_state *node, const struct message *message)
{
	const char *problem = message->status < 0 ? message->body.data : NULL;
	struct error err;

	node->step_ns = node_state_step(node->status, node->asked_ns);
	if (message->topic < N_SNAPSHOT_TOPICS) {
		if (latest_snapshot_take(&node->latest[message->topic], message) &&
		    message->topic == TOPIC_NODE)
			take_node(node);
	} else if (message->topic == TOPIC_JOBS) {
		if (!problem && take_jobs(&node->jobs, &message->body, &err) < 0)
			problem = err.text;
		node->jobs_at_ns = message->at_ns;
		string_replace(&node->jobs_problem, xstrdup(problem));
	} else if (message->topic == TOPIC_PROCESSES) {
		process_pane_take(&node->processes, message);
	} else if (problem) {
		return;
	} else if (message->topic == TOPIC_ENDED_JOBS) {
		take_jobs(&node->ended_jobs, &message->body, &err);
	} else if (message->topic == TOPIC_HISTORY) {
		take_history(node, &message->body);
	} else {
		take_metadata(node, message);
	}
}

void node_state_age(struct node_state *node, int64_t now_ns)
{
	const struct latest_snapshot *totals = &node->latest[TOPIC_NODE];

	node->now_ns = now_ns;
	node->step_ns = node_state_step(node->status, node->asked_ns);

	/* The other snapshots are no fresher than the node's own values. */
	for (size_t i = 0; i < N_SNAPSHOT_TOPICS; i++)
		latest_snapshot_age(&node->latest[i], totals->fresh ? now_ns : INT64_MAX,
				    node->step_ns);
	node->jobs_fresh = totals->fresh && node->jobs_at_ns && !node->jobs_problem &&
			   !latest_snapshot_is_late(node->jobs_at_ns, now_ns, node->step_ns);
}

static const char *catalog_field(const struct node_state *node, const char *metric, const char *key)
{
	const json_t *entries = json_object_get(node->catalog, "metrics");

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *name = reply_string(json_array_get(entries, i), "metric");

		if (name && strcmp(name, metric) == 0)
			return reply_string(json_array_get(entries, i), key) ?: "";
	}
	return "";
}

const char *node_state_description(const struct node_state *node, const char *metric)
{
	return catalog_field(node, metric, "description");
}

enum level node_state_finest(const struct node_state *node, const char *metric)
{
	enum level level;
	struct error err;

	return level_parse(catalog_field(node, metric, "level"), &level, &err) == 0 ? level
										    : LEVEL_CPU;
}

void node_state_free(struct node_state *node)
{
	for (size_t i = 0; i < N_SNAPSHOT_TOPICS; i++)
		latest_snapshot_free(&node->latest[i]);
	take_topology(node, NULL);
	json_decref(node->status);
	json_decref(node->catalog);
	job_list_free(&node->jobs);
	job_list_free(&node->ended_jobs);
	free(node->jobs_problem);
	process_pane_free(&node->processes);
	free(node->metrics);
	free(node->trends);
	strset_free(&node->trend_names);
	*node = (struct node_state){ 0 };
}
