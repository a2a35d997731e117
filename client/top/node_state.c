/* All that is known about one node. */
#include "client/top/node_state.h"

#include <math.h>
#include <string.h>

/* Only an order: a node shows those that it has, and then every other metric of its catalog. */
static const char *const headlines[] = {
	"cpu.busy",	    "cpu.ipc",		 "cpu.frequency",   "cpu.flops",
	"memory.bandwidth", "memory.used",	 "power.package",   "gpu.busy",
	"gpu.eu_active",    "gpu.sm_active",	 "gpu.eu_stall",    "gpu.eu_occupancy",
	"gpu.sm_occupancy", "gpu.tensor_active", "gpu.memory_used", "power.gpu",
	"gpu.frequency",
};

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
	double most = floor(MINUTE_NS / interval_ns); /* which a window can span */

	return (int64_t)(fmin(fmax(round((double)asked_ns / interval_ns), 1), most) * interval_ns);
}

static struct trend *find_trend(const struct node_state *node_state, const char *metric)
{
	size_t place = metric ? strset_find(&node_state->trend_names, metric) : SIZE_MAX;

	return place == SIZE_MAX ? NULL : &node_state->trends[place];
}

const struct trend *node_state_trend(const struct node_state *node_state, const char *metric)
{
	return find_trend(node_state, metric);
}

static void list_metric(struct node_state *node_state, const struct reading *reading)
{
	const struct reading **slot = ARRAY_PUSH(node_state->metrics, node_state->n_metrics);
	int rank = node_state_rank(reading->metric);

	for (; !node_state->in_order && slot > node_state->metrics &&
	       node_state_rank(slot[-1]->metric) > rank;
	     slot--)
		*slot = slot[-1];
	*slot = reading;
}

static void take_node(struct node_state *node_state)
{
	const struct snapshot *snapshot = &node_state->sightings[TOPIC_NODE].snapshot;

	free(node_state->metrics);
	node_state->metrics = NULL;
	node_state->n_metrics = 0;
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];
		size_t n = node_state->trend_names.n;

		if (reading->unmeasurable)
			continue;
		list_metric(node_state, reading);
		size_t place = strset_add(&node_state->trend_names, reading->metric);

		if (place == n)
			(void)ARRAY_PUSH(node_state->trends, n);
		trend_add(&node_state->trends[place], node_state->step_ns, snapshot,
			  reading->value);
	}
}

/* No gap: an interval that ran late ends in a later step, and holds this one's time. */
static bool is_within_next(const json_t *history, size_t step)
{
	const json_t *series = json_array_get(json_object_get(history, "series"), 0);
	const char *reason =
		json_string_value(json_array_get(json_object_get(series, "reasons"), step));

	return reply_number(json_array_get(json_object_get(history, "seconds"), step)) == 0 &&
	       reason && strcmp(reason, "waiting") == 0;
}

static void take_history(struct node_state *node_state, const json_t *history)
{
	const json_t *times = json_object_get(history, "times");
	const json_t *all = json_object_get(history, "series");

	for (size_t t = json_array_size(times), from = t; t-- > 0;) {
		int64_t time_ns = reply_time(json_array_get(times, t));

		from = is_within_next(history, t) ? from : t;
		for (size_t s = 0; s < json_array_size(all); s++) {
			const json_t *series = json_array_get(all, s);
			const json_t *values = json_object_get(series, "values");
			struct trend *trend =
				find_trend(node_state, reply_string(series, "metric"));

			if (trend)
				trend_fill(trend, time_ns,
					   reply_number(json_array_get(values, from)));
		}
	}
}

static void take_members(struct node_state *node_state, json_t *members)
{
	const char *name;
	json_t *list;

	for (size_t i = 0; i < node_state->n_sockets; i++) {
		free(node_state->sockets[i].name);
		idset_free(&node_state->sockets[i].cpus);
	}
	free(node_state->sockets);
	node_state->sockets = NULL;
	node_state->n_sockets = 0;
	json_object_foreach(members, name, list) {
		struct socket_members *socket =
			ARRAY_PUSH(node_state->sockets, node_state->n_sockets);
		struct error err;

		socket->name = xstrdup(name);
		if (!json_is_string(list) ||
		    idset_parse(&socket->cpus, json_string_value(list), &err) < 0)
			idset_free(&socket->cpus);
	}
}

static void keep(json_t **slot, json_t *json)
{
	json_decref(*slot);
	*slot = json_incref(json);
}

static void take_json(struct node_state *node_state, const struct message *message, json_t *json)
{
	if (message->topic == TOPIC_STATUS) {
		keep(&node_state->status, json);
	} else if (message->topic == TOPIC_CATALOG) {
		keep(&node_state->catalog, json);
	} else if (message->topic == TOPIC_MEMBERS) {
		take_members(node_state, json);
	} else if (message->topic == TOPIC_HISTORY) {
		take_history(node_state, json);
	} else if (message->topic == TOPIC_JOBS) {
		keep(&node_state->jobs, json);
		node_state->jobs_at_ns = message->at_ns;
		string_replace(&node_state->jobs_problem, NULL);
	} else if (message->topic == TOPIC_ENDED_JOBS) {
		keep(&node_state->ended_jobs, json);
	}
}

void node_state_take(struct node_state *node_state, const struct message *message)
{
	const char *problem = message->status < 0 ? message->body.data : NULL;
	json_t *json = NULL;
	struct error err;

	node_state->step_ns = node_state_step(node_state->status, node_state->asked_ns);
	if (message->topic < N_SIGHTINGS) {
		if (latest_snapshot_take(&node_state->sightings[message->topic], message) &&
		    message->topic == TOPIC_NODE)
			take_node(node_state);
		return;
	}
	if (!problem && reply_parse(&message->body, &json, &err) < 0)
		problem = err.text;
	if (!problem)
		take_json(node_state, message, json);
	else if (message->topic == TOPIC_JOBS)
		string_replace(&node_state->jobs_problem, xstrdup(problem));
	json_decref(json);
}

void node_state_age(struct node_state *node_state, int64_t now_ns)
{
	const struct latest_snapshot *node = &node_state->sightings[TOPIC_NODE];

	node_state->now_ns = now_ns;
	node_state->step_ns = node_state_step(node_state->status, node_state->asked_ns);

	/* The rest is no fresher than the node's own values. */
	for (size_t i = 0; i < N_SIGHTINGS; i++)
		latest_snapshot_age(&node_state->sightings[i], node->fresh ? now_ns : INT64_MAX,
				    node_state->step_ns);
	node_state->jobs_fresh =
		node->fresh && node_state->jobs && !node_state->jobs_problem &&
		!latest_snapshot_is_late(node_state->jobs_at_ns, now_ns, node_state->step_ns);
}

static const char *look_up(const struct node_state *node_state, const char *metric, const char *key)
{
	const json_t *entries = json_object_get(node_state->catalog, "metrics");

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *name = reply_string(json_array_get(entries, i), "metric");

		if (name && strcmp(name, metric) == 0)
			return reply_string(json_array_get(entries, i), key) ?: "";
	}
	return "";
}

const char *node_state_description(const struct node_state *node_state, const char *metric)
{
	return look_up(node_state, metric, "description");
}

enum level node_state_finest(const struct node_state *node_state, const char *metric)
{
	enum level level;
	struct error err;

	return level_parse(look_up(node_state, metric, "level"), &level, &err) == 0 ? level
										    : LEVEL_CPU;
}

void node_state_free(struct node_state *node_state)
{
	for (size_t i = 0; i < N_SIGHTINGS; i++)
		latest_snapshot_free(&node_state->sightings[i]);
	take_members(node_state, NULL);
	json_decref(node_state->status);
	json_decref(node_state->catalog);
	json_decref(node_state->jobs);
	json_decref(node_state->ended_jobs);
	free(node_state->jobs_problem);
	free(node_state->metrics);
	free(node_state->trends);
	strset_free(&node_state->trend_names);
	*node_state = (struct node_state){ 0 };
}
