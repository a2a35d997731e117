/* All that is known about one node. */
#include "client/top/scene.h"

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

int scene_rank(const char *metric)
{
	size_t rank = 0;

	while (rank < ARRAY_SIZE(headlines) && strcmp(headlines[rank], metric) != 0)
		rank++;
	return (int)rank;
}

int64_t scene_step(const json_t *status, int64_t asked_ns)
{
	double interval_ns = round(reply_number(json_object_get(status, "interval")) * SECOND_NS);

	if (!(interval_ns >= MS_NS && interval_ns <= MINUTE_NS))
		return asked_ns;
	double most = floor(MINUTE_NS / interval_ns); /* which a window can span */

	return (int64_t)(fmin(fmax(round((double)asked_ns / interval_ns), 1), most) * interval_ns);
}

static struct trend *find_trend(const struct scene *scene, const char *metric)
{
	for (size_t i = 0; metric && i < scene->trend_names.n; i++)
		if (strcmp(scene->trend_names.list[i], metric) == 0)
			return &scene->trends[i];
	return NULL;
}

const struct trend *scene_trend(const struct scene *scene, const char *metric)
{
	return find_trend(scene, metric);
}

static void list_metric(struct scene *scene, const struct reading *reading)
{
	const struct reading **slot = ARRAY_PUSH(scene->metrics, scene->n_metrics);
	int rank = scene_rank(reading->metric);

	for (; !scene->in_order && slot > scene->metrics && scene_rank(slot[-1]->metric) > rank;
	     slot--)
		*slot = slot[-1];
	*slot = reading;
}

static void take_node(struct scene *scene)
{
	const struct snapshot *snapshot = &scene->sightings[TOPIC_NODE].snapshot;

	free(scene->metrics);
	scene->metrics = NULL;
	scene->n_metrics = 0;
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct reading *reading = &snapshot->readings[i];
		size_t n = scene->trend_names.n;

		if (reading->unmeasurable)
			continue;
		list_metric(scene, reading);
		size_t place = names_add(&scene->trend_names, reading->metric);

		if (place == n)
			(void)ARRAY_PUSH(scene->trends, n);
		trend_add(&scene->trends[place], scene->step_ns, snapshot, reading->value);
	}
}

static void take_history(struct scene *scene, const json_t *history)
{
	const json_t *times = json_object_get(history, "times");
	const json_t *all = json_object_get(history, "series");

	for (size_t t = 0; t < json_array_size(times); t++) {
		int64_t time_ns = reply_time(json_array_get(times, t));

		for (size_t s = 0; s < json_array_size(all); s++) {
			const json_t *series = json_array_get(all, s);
			const json_t *values = json_object_get(series, "values");
			struct trend *trend = find_trend(scene, reply_string(series, "metric"));

			if (trend)
				trend_fill(trend, time_ns, reply_number(json_array_get(values, t)));
		}
	}
}

static void take_members(struct scene *scene, json_t *members)
{
	const char *name;
	json_t *list;

	for (size_t i = 0; i < scene->n_sockets; i++) {
		free(scene->sockets[i].name);
		idset_free(&scene->sockets[i].cpus);
	}
	free(scene->sockets);
	scene->sockets = NULL;
	scene->n_sockets = 0;
	json_object_foreach(members, name, list) {
		struct socket_members *socket = ARRAY_PUSH(scene->sockets, scene->n_sockets);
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

static void take_json(struct scene *scene, const struct message *message, json_t *json)
{
	if (message->topic == TOPIC_STATUS) {
		keep(&scene->status, json);
	} else if (message->topic == TOPIC_CATALOG) {
		keep(&scene->catalog, json);
	} else if (message->topic == TOPIC_MEMBERS) {
		take_members(scene, json);
	} else if (message->topic == TOPIC_HISTORY) {
		take_history(scene, json);
	} else if (message->topic == TOPIC_JOBS) {
		keep(&scene->jobs, json);
		scene->jobs_at_ns = message->at_ns;
		string_replace(&scene->jobs_problem, NULL);
	}
}

void scene_take(struct scene *scene, const struct message *message)
{
	const char *problem = message->status < 0 ? message->body.data : NULL;
	json_t *json = NULL;
	struct error err;

	scene->step_ns = scene_step(scene->status, scene->asked_ns);
	if (message->topic < N_SIGHTINGS) {
		if (sighting_take(&scene->sightings[message->topic], message) &&
		    message->topic == TOPIC_NODE)
			take_node(scene);
		return;
	}
	if (!problem && reply_parse(&message->body, &json, &err) < 0)
		problem = err.text;
	if (!problem)
		take_json(scene, message, json);
	else if (message->topic == TOPIC_JOBS)
		string_replace(&scene->jobs_problem, xstrdup(problem));
	json_decref(json);
}

void scene_age(struct scene *scene, int64_t now_ns)
{
	const struct sighting *node = &scene->sightings[TOPIC_NODE];

	scene->now_ns = now_ns;
	scene->step_ns = scene_step(scene->status, scene->asked_ns);

	/* The rest is no fresher than the node's own values. */
	for (size_t i = 0; i < N_SIGHTINGS; i++)
		sighting_age(&scene->sightings[i], node->fresh ? now_ns : INT64_MAX,
			     scene->step_ns);
	scene->jobs_fresh = node->fresh && scene->jobs && !scene->jobs_problem &&
			    !sighting_is_late(scene->jobs_at_ns, now_ns, scene->step_ns);
}

static const char *look_up(const struct scene *scene, const char *metric, const char *key)
{
	const json_t *entries = json_object_get(scene->catalog, "metrics");

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *name = reply_string(json_array_get(entries, i), "metric");

		if (name && strcmp(name, metric) == 0)
			return reply_string(json_array_get(entries, i), key) ?: "";
	}
	return "";
}

const char *scene_description(const struct scene *scene, const char *metric)
{
	return look_up(scene, metric, "description");
}

enum level scene_finest(const struct scene *scene, const char *metric)
{
	enum level level;
	struct error err;

	return level_parse(look_up(scene, metric, "level"), &level, &err) == 0 ? level : LEVEL_CPU;
}

void scene_free(struct scene *scene)
{
	for (size_t i = 0; i < N_SIGHTINGS; i++)
		sighting_free(&scene->sightings[i]);
	take_members(scene, NULL);
	json_decref(scene->status);
	json_decref(scene->catalog);
	json_decref(scene->jobs);
	free(scene->jobs_problem);
	free(scene->metrics);
	free(scene->trends);
	names_free(&scene->trend_names);
	*scene = (struct scene){ 0 };
}
