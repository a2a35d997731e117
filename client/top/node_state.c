/* All that is known about one node. */
#include "client/top/node_state.h"

#include "format/json.h"

#include <math.h>
#include <string.h>

/* The metrics that are listed first, in this order. The node's other metrics follow them. */
static const char *const headlines[] = {
	"cpu.busy",	    "cpu.ipc",		 "cpu.frequency",   "cpu.flops",
	"memory.bandwidth", "memory.used",	 "power.package",   "gpu.busy",
	"gpu.eu_active",    "gpu.sm_active",	 "gpu.eu_stall",    "gpu.eu_occupancy",
	"gpu.sm_occupancy", "gpu.tensor_active", "gpu.memory_used", "power.gpu",
	"gpu.frequency",
};

void node_state_init(struct node_state *node, int64_t asked_ns, bool keep_order)
{
	*node = (struct node_state){ .asked_ns = asked_ns, .keep_order = keep_order };
}

int node_state_rank(const char *metric)
{
	size_t rank = 0;

	while (rank < ARRAY_SIZE(headlines) && strcmp(headlines[rank], metric) != 0)
		rank++;
	return (int)rank;
}

int64_t node_state_step(const json_t *status, int64_t asked_ns)
{
	double interval_ns = round(reply_number_at(status, "interval") * SECOND_NS);

	if (!(interval_ns >= MS_NS && interval_ns <= MINUTE_NS))
		return asked_ns;
	double most = floor(MINUTE_NS / interval_ns); /* intervals in the longest window */

	return (int64_t)(fmin(fmax(round((double)asked_ns / interval_ns), 1), most) * interval_ns);
}

static struct trend *find_trend(const struct node_state *node, const char *metric)
{
	size_t index = metric ? strset_find(&node->trend_names, metric) : SIZE_MAX;

	return index == SIZE_MAX ? NULL : &node->trends[index];
}

const struct trend *node_state_trend(const struct node_state *node, const char *metric)
{
	return find_trend(node, metric);
}

static void list_metric(struct node_state *node, const struct series *series)
{
	const struct series **slot = ARRAY_PUSH(node->metrics, node->n_metrics);
	int rank = node_state_rank(series->metric);

	for (;
	     !node->keep_order && slot > node->metrics && node_state_rank(slot[-1]->metric) > rank;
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
			struct trend *trend = find_trend(node, history.series[i].metric);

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

static void replace_json(json_t **slot, json_t *json)
{
	json_decref(*slot);
	*slot = json_incref(json);
}

static void take_json(struct node_state *node, const struct message *message, json_t *json)
{
	if (message->topic == TOPIC_STATUS) {
		replace_json(&node->status, json);
	} else if (message->topic == TOPIC_CATALOG) {
		replace_json(&node->catalog, json);
	} else if (message->topic == TOPIC_TOPOLOGY) {
		take_topology(node, json);
	} else if (message->topic == TOPIC_JOBS) {
		replace_json(&node->jobs, json);
		node->jobs_at_ns = message->at_ns;
		string_replace(&node->jobs_problem, NULL);
	} else if (message->topic == TOPIC_ENDED_JOBS) {
		replace_json(&node->ended_jobs, json);
	}
}

void node_state_take(struct node_state *node, const struct message *message)
{
	const char *problem = message->status < 0 ? message->body.data : NULL;
	json_t *json = NULL;
	struct error err;

	node->step_ns = node_state_step(node->status, node->asked_ns);
	if (message->topic < N_SNAPSHOT_TOPICS) {
		if (latest_snapshot_take(&node->latest[message->topic], message) &&
		    message->topic == TOPIC_NODE)
			take_node(node);
		return;
	}
	if (!problem && message->topic == TOPIC_HISTORY) {
		take_history(node, &message->body);
		return;
	}
	if (!problem && reply_parse(&message->body, &json, &err) < 0)
		problem = err.text;
	if (!problem)
		take_json(node, message, json);
	else if (message->topic == TOPIC_JOBS)
		string_replace(&node->jobs_problem, xstrdup(problem));
	json_decref(json);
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
	node->jobs_fresh = totals->fresh && node->jobs && !node->jobs_problem &&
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
	json_decref(node->jobs);
	json_decref(node->ended_jobs);
	free(node->jobs_problem);
	free(node->metrics);
	free(node->trends);
	strset_free(&node->trend_names);
	*node = (struct node_state){ 0 };
}
