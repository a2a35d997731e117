/* All that is known about one node. */
#include "client/top/portrait.h"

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

int portrait_rank(const char *metric)
{
	size_t rank = 0;

	while (rank < ARRAY_SIZE(headlines) && strcmp(headlines[rank], metric) != 0)
		rank++;
	return (int)rank;
}

int64_t portrait_step(const json_t *status, int64_t asked_ns)
{
	double interval_ns = round(reply_number_at(status, "interval") * SECOND_NS);

	if (!(interval_ns >= MS_NS && interval_ns <= MINUTE_NS))
		return asked_ns;
	double most = floor(MINUTE_NS / interval_ns); /* which a window can span */

	return (int64_t)(fmin(fmax(round((double)asked_ns / interval_ns), 1), most) * interval_ns);
}

static struct trend *find_trend(const struct portrait *portrait, const char *metric)
{
	size_t place = metric ? names_find(&portrait->trend_names, metric) : SIZE_MAX;

	return place == SIZE_MAX ? NULL : &portrait->trends[place];
}

const struct trend *portrait_trend(const struct portrait *portrait, const char *metric)
{
	return find_trend(portrait, metric);
}

static void list_metric(struct portrait *portrait, const struct reading *reading)
{
	const struct reading **slot = ARRAY_PUSH(portrait->metrics, portrait->n_metrics);
	int rank = portrait_rank(reading->metric);

	for (; !portrait->in_order && slot > portrait->metrics &&
	       portrait_rank(slot[-1]->metric) > rank;
	     slot--)
		*slot = slot[-1];
	*slot = reading;
}

static void take_node(struct portrait *portrait)
{
	const struct snapshot *snapshot = &portrait->sightings[TOPIC_NODE].snapshot;

	free(portrait->metrics);
	portrait->metrics = NULL;
	portrait->n_metrics = 0;
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];
		size_t n = portrait->trend_names.n;

		if (reading->unmeasurable)
			continue;
		list_metric(portrait, reading);
		size_t place = names_add(&portrait->trend_names, reading->metric);

		if (place == n)
			(void)ARRAY_PUSH(portrait->trends, n);
		trend_add(&portrait->trends[place], portrait->step_ns, snapshot, reading->value);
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

static void take_history(struct portrait *portrait, const json_t *history)
{
	const json_t *times = json_object_get(history, "times");
	const json_t *all = json_object_get(history, "series");

	for (size_t t = json_array_size(times), from = t; t-- > 0;) {
		int64_t time_ns = reply_time(json_array_get(times, t));

		from = is_within_next(history, t) ? from : t;
		for (size_t s = 0; s < json_array_size(all); s++) {
			const json_t *series = json_array_get(all, s);
			const json_t *values = json_object_get(series, "values");
			struct trend *trend = find_trend(portrait, reply_string(series, "metric"));

			if (trend)
				trend_fill(trend, time_ns,
					   reply_number(json_array_get(values, from)));
		}
	}
}

static void take_members(struct portrait *portrait, json_t *members)
{
	const char *name;
	json_t *list;

	for (size_t i = 0; i < portrait->n_sockets; i++) {
		free(portrait->sockets[i].name);
		idset_free(&portrait->sockets[i].cpus);
	}
	free(portrait->sockets);
	portrait->sockets = NULL;
	portrait->n_sockets = 0;
	json_object_foreach(members, name, list) {
		struct socket_members *socket = ARRAY_PUSH(portrait->sockets, portrait->n_sockets);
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

static void take_json(struct portrait *portrait, const struct message *message, json_t *json)
{
	if (message->topic == TOPIC_STATUS) {
		keep(&portrait->status, json);
	} else if (message->topic == TOPIC_CATALOG) {
		keep(&portrait->catalog, json);
	} else if (message->topic == TOPIC_MEMBERS) {
		take_members(portrait, json);
	} else if (message->topic == TOPIC_HISTORY) {
		take_history(portrait, json);
	} else if (message->topic == TOPIC_JOBS) {
		keep(&portrait->jobs, json);
		portrait->jobs_at_ns = message->at_ns;
		string_replace(&portrait->jobs_problem, NULL);
	} else if (message->topic == TOPIC_ENDED_JOBS) {
		keep(&portrait->ended_jobs, json);
	}
}

void portrait_take(struct portrait *portrait, const struct message *message)
{
	const char *problem = message->status < 0 ? message->body.data : NULL;
	json_t *json = NULL;
	struct error err;

	portrait->step_ns = portrait_step(portrait->status, portrait->asked_ns);
	if (message->topic < N_SIGHTINGS) {
		if (sighting_take(&portrait->sightings[message->topic], message) &&
		    message->topic == TOPIC_NODE)
			take_node(portrait);
		return;
	}
	if (!problem && reply_parse(&message->body, &json, &err) < 0)
		problem = err.text;
	if (!problem)
		take_json(portrait, message, json);
	else if (message->topic == TOPIC_JOBS)
		string_replace(&portrait->jobs_problem, xstrdup(problem));
	json_decref(json);
}

void portrait_age(struct portrait *portrait, int64_t now_ns)
{
	const struct sighting *node = &portrait->sightings[TOPIC_NODE];

	portrait->now_ns = now_ns;
	portrait->step_ns = portrait_step(portrait->status, portrait->asked_ns);

	/* The rest is no fresher than the node's own values. */
	for (size_t i = 0; i < N_SIGHTINGS; i++)
		sighting_age(&portrait->sightings[i], node->fresh ? now_ns : INT64_MAX,
			     portrait->step_ns);
	portrait->jobs_fresh = node->fresh && portrait->jobs && !portrait->jobs_problem &&
			       !sighting_is_late(portrait->jobs_at_ns, now_ns, portrait->step_ns);
}

static const char *look_up(const struct portrait *portrait, const char *metric, const char *key)
{
	const json_t *entries = json_object_get(portrait->catalog, "metrics");

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *name = reply_string(json_array_get(entries, i), "metric");

		if (name && strcmp(name, metric) == 0)
			return reply_string(json_array_get(entries, i), key) ?: "";
	}
	return "";
}

const char *portrait_description(const struct portrait *portrait, const char *metric)
{
	return look_up(portrait, metric, "description");
}

enum level portrait_finest(const struct portrait *portrait, const char *metric)
{
	enum level level;
	struct error err;

	return level_parse(look_up(portrait, metric, "level"), &level, &err) == 0 ? level
										  : LEVEL_CPU;
}

void portrait_free(struct portrait *portrait)
{
	for (size_t i = 0; i < N_SIGHTINGS; i++)
		sighting_free(&portrait->sightings[i]);
	take_members(portrait, NULL);
	json_decref(portrait->status);
	json_decref(portrait->catalog);
	json_decref(portrait->jobs);
	json_decref(portrait->ended_jobs);
	free(portrait->jobs_problem);
	free(portrait->metrics);
	free(portrait->trends);
	names_free(&portrait->trend_names);
	*portrait = (struct portrait){ 0 };
}
