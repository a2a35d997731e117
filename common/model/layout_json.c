/*
 * The stored form of a layout:
 *
 *   {"cpus": [[cpu, core, numa, socket], ..], "gpus": ["0000:00:02.0", ..],
 *    "shapes": [{"level": "cpu", "rows": [[id, "part"], ..],
 *                "counters": [{"name": .., "event": .., "scale": 1, "gauge": false}, ..]}, ..],
 *    "metrics": [{"name": .., "unit": .., "kind": 0, "formula": .., "implausible": ..,
 *                 "reason": .., "detail": .., "absent": true}, ..]}
 */
#include "base/idset.h"
#include "base/json_writer.h"
#include "model/layout.h"

#include <jansson.h>

static const char *comma(size_t index)
{
	return index ? "," : "";
}

static void add_unless_empty(struct text *out, const char *key, const char *value)
{
	if (value && *value)
		json_add_string(out, key, value);
}

static void add_topology(struct text *out, const struct topology *topology)
{
	text_add(out, "\"cpus\":[");
	for (size_t i = 0; i < topology->n_cpus; i++) {
		const int *ids = topology->cpus[i].ids;

		text_printf(out, "%s[%d,%d,%d,%d]", comma(i), ids[0], ids[1], ids[2], ids[3]);
	}
	text_add(out, "],\"gpus\":[");
	for (size_t i = 0; i < topology->n_gpus; i++) {
		text_add(out, comma(i));
		text_add_json(out, topology->gpus[i]);
	}
	text_add(out, "]");
}

static void add_shape(struct text *out, const struct shape *shape)
{
	text_printf(out, "{\"level\":\"%s\",\"rows\":[", level_name(shape->level));
	for (size_t i = 0; i < shape->n_rows; i++) {
		text_printf(out, "%s[%d,", comma(i), shape->rows[i].id);
		text_add_json(out, shape->rows[i].part);
		text_add(out, "]");
	}
	text_add(out, "],\"counters\":[");
	for (size_t i = 0; i < shape->n_counters; i++) {
		const struct counter *counter = &shape->counters[i];

		text_printf(out, "%s{\"scale\":%.17g,\"gauge\":%s", comma(i), counter->scale,
			    counter->gauge ? "true" : "false");
		add_unless_empty(out, "name", counter->name);
		add_unless_empty(out, "event", counter->event);
		text_add(out, "}");
	}
	text_add(out, "]}");
}

char *layout_to_json(const struct layout *layout)
{
	struct text out = { 0 };
	size_t n = 0;

	text_add(&out, "{");
	add_topology(&out, &layout->topology);
	text_add(&out, ",\"shapes\":[");
	for (size_t i = 0; i < layout->n_shapes; i++) {
		text_add(&out, comma(i));
		add_shape(&out, layout->shapes[i]);
	}
	text_add(&out, "],\"metrics\":[");
	for (size_t i = 0; i < layout->catalog.n_metrics; i++) {
		const struct metric *metric = layout->catalog.metrics[i];

		if (metric->kind == METRIC_OPERAND)
			continue;
		text_printf(&out, "%s{\"kind\":%d", comma(n++), (int)metric->kind);
		add_unless_empty(&out, "name", metric->name);
		add_unless_empty(&out, "unit", metric->unit);
		add_unless_empty(&out, "formula", metric->formula);
		add_unless_empty(&out, "implausible", metric->implausible);
		add_unless_empty(&out, "reason", reason_name(metric->reason));
		add_unless_empty(&out, "detail", metric->detail);
		text_add(&out, metric->absent ? ",\"absent\":true}" : "}");
	}
	text_add(&out, "]}");
	return text_take(&out);
}

static bool is_id(int id)
{
	return id >= 0 && id <= IDSET_MAX_ID;
}

static bool read_cpu(struct layout *layout, json_t *json)
{
	struct topology_cpu cpu = { 0 };
	int *ids = cpu.ids;

	if (json_unpack(json, "[iiii]", &ids[0], &ids[1], &ids[2], &ids[3]) < 0 || !is_id(ids[0]) ||
	    !is_id(ids[1]) || !is_id(ids[2]) || !is_id(ids[3]) ||
	    topology_find_cpu(&layout->topology, ids[LEVEL_CPU]))
		return false;
	topology_add_cpu(&layout->topology, cpu);
	return true;
}

static bool read_gpu(struct layout *layout, json_t *json)
{
	struct topology *topology = &layout->topology;

	if (!json_is_string(json) || topology->n_gpus > IDSET_MAX_ID)
		return false;
	*ARRAY_PUSH(topology->gpus, topology->n_gpus) = xstrdup(json_string_value(json));
	return true;
}

static bool fill_shape(struct shape *shape, json_t *rows, json_t *counters)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *part;
		int id;

		if (json_unpack(json_array_get(rows, i), "[is]", &id, &part) < 0 || !is_id(id))
			return false;
		shape_add_row(shape, id, part);
	}
	for (size_t i = 0; i < json_array_size(counters); i++) {
		const char *name, *event = "";
		double scale;
		int gauge;

		if (json_unpack(json_array_get(counters, i), "{s:s,s?s,s:F,s:b}", "name", &name,
				"event", &event, "scale", &scale, "gauge", &gauge) < 0)
			return false;
		shape_add_counter(shape, name, event, scale, gauge);
	}
	return true;
}

static bool read_shape(struct layout *layout, json_t *json)
{
	const size_t max_words = 1 << 24;
	json_t *rows, *counters;
	const char *name;
	enum level level;
	struct error err;

	if (json_unpack(json, "{s:s,s:o,s:o}", "level", &name, "rows", &rows, "counters",
			&counters) < 0 ||
	    level_parse(name, &level, &err) < 0 || level == LEVEL_NUMA)
		return false;

	struct shape *shape = shape_new(level);
	bool whole = fill_shape(shape, rows, counters);

	layout_add_shape(layout, shape);
	return whole && layout->n_words <= max_words;
}

static bool read_metric(struct layout *layout, json_t *json)
{
	const char *name, *unit = "", *formula = NULL, *implausible = NULL;
	const char *reason = "", *detail = "";
	int kind;

	if (json_unpack(json, "{s:i,s:s,s?s,s?s,s?s,s?s,s?s}", "kind", &kind, "name", &name, "unit",
			&unit, "formula", &formula, "implausible", &implausible, "reason", &reason,
			"detail", &detail) < 0 ||
	    kind < 0 || kind >= METRIC_OPERAND || (!formula && !reason_from_name(reason)))
		return false;

	struct metric *metric = catalog_add(&layout->catalog, (enum metric_kind)kind, name, unit);

	metric->implausible = xstrdup(implausible);
	metric->absent = json_is_true(json_object_get(json, "absent"));
	if (formula)
		metric_define(metric, formula);
	else
		metric_refuse(metric, reason_from_name(reason), detail);
	return true;
}

int layout_from_json(const char *json, struct layout **out, struct error *err)
{
	static const struct {
		const char *key;
		bool (*read)(struct layout *layout, json_t *json);
	} lists[] = {
		{ "cpus", read_cpu },
		{ "gpus", read_gpu },
		{ "shapes", read_shape },
		{ "metrics", read_metric },
	};
	json_t *root = json_loads(json, 0, NULL);
	struct layout *layout = layout_new();
	const char *damaged = NULL;

	for (size_t k = 0; k < ARRAY_SIZE(lists) && !damaged; k++) {
		json_t *list = json_object_get(root, lists[k].key);
		bool whole = json_is_array(list);

		for (size_t i = 0; whole && i < json_array_size(list); i++)
			whole = lists[k].read(layout, json_array_get(list, i));
		damaged = whole ? NULL : lists[k].key;
	}
	json_decref(root);
	if (damaged) {
		layout_unref(layout);
		return error_say(err, -EBADMSG, "a stored layout has damaged \"%s\"", damaged);
	}
	layout_finish(layout, NULL, err); /* a faulty formula costs only its own metric */
	*out = layout;
	return 0;
}
