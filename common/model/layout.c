/* Builds a layout, links its formulas to its counters, and converts it to and from JSON. */
#include "model/layout.h"

#include "base/idset.h"
#include "base/json_writer.h"
#include "base/parse.h"

#include <jansson.h>
#include <string.h>

struct linker {
	struct layout *layout;
	const struct metric *missing; /* the metric without a formula that stopped the last link */
	struct metric *user;	      /* if set, it gets the checks of the metrics that are met */
};

struct layout *layout_new(void)
{
	struct layout *layout = xzalloc(sizeof(*layout));

	atomic_init(&layout->refs, 1);
	return layout;
}

struct layout *layout_ref(struct layout *layout)
{
	atomic_fetch_add(&layout->refs, 1);
	return layout;
}

void layout_unref(struct layout *layout)
{
	if (!layout || atomic_fetch_sub(&layout->refs, 1) > 1)
		return;
	for (size_t i = 0; i < layout->n_shapes; i++)
		shape_free(layout->shapes[i]);
	free(layout->shapes);
	free(layout->lack.detail);
	strings_free(layout->causes, layout->explained.n);
	strset_free(&layout->explained);
	catalog_free(&layout->catalog);
	topology_free(&layout->topology);
	free(layout);
}

void layout_add_shape(struct layout *layout, struct shape *shape)
{
	for (size_t i = 0; shape->level == LEVEL_DEVICE && i < shape->n_rows; i++)
		shape->rows[i].id = (int)strset_add(&layout->topology.devices, shape->rows[i].part);
	shape->first_row = layout->n_rows;
	shape->first_word = layout->n_words;
	layout->n_rows += shape->n_rows;
	layout->n_words = shape_row_word(shape, shape->n_rows);
	*ARRAY_PUSH(layout->shapes, layout->n_shapes) = shape;
}

void layout_set_cause(struct layout *layout, const char *detail, const char *cause)
{
	size_t n = layout->explained.n;

	if (strset_add_new(&layout->explained, detail))
		*ARRAY_PUSH(layout->causes, n) = xstrdup(cause);
}

const char *layout_cause(const struct layout *layout, const char *detail)
{
	size_t index = strset_find(&layout->explained, detail);

	return index == SIZE_MAX ? NULL : layout->causes[index];
}

static const struct counter *find_counter(const struct layout *layout, const char *name)
{
	for (size_t i = 0; i < layout->n_shapes; i++) {
		int index = shape_find_counter(layout->shapes[i], name);

		if (index >= 0 && layout->shapes[i]->n_rows)
			return &layout->shapes[i]->counters[index];
	}
	return NULL;
}

static const struct metric *find_public_metric(const struct catalog *catalog, const char *name)
{
	const struct metric *event = NULL;

	for (size_t i = 0; i < catalog->n_metrics; i++) {
		const struct metric *metric = catalog->metrics[i];
		const char *bare = string_after(metric->name, CATALOG_EVENT_PREFIX);

		if (!metric_is_public(metric))
			continue;
		if (strcmp(metric->name, name) == 0)
			return metric;
		if (bare && strcmp(bare, name) == 0)
			event = metric;
	}
	return event;
}

static void inherit_checks(const struct catalog *catalog, struct metric *user,
			   const struct metric *used)
{
	ARRAY_FOR_EACH(term, catalog->metrics, catalog->n_metrics) {
		const char *name = (*term)->name;
		const char *colon = (*term)->kind == METRIC_TERM ? strchr(name, ':') : NULL;
		bool applies = colon && strcmp(colon + 1, used->name) == 0;

		for (size_t i = 0; applies && i < user->n_checks; i++)
			applies = user->checks[i].term != *term;
		for (enum flag flag = 0; applies && flag < N_FLAGS; flag++)
			if (string_after(name, flag_name(flag)) == colon)
				*ARRAY_PUSH(user->checks, user->n_checks) =
					(struct metric_check){ .term = *term, .flag = flag };
	}
}

static int resolve_name(void *user, const void *context, const char *name,
			struct formula_meaning *meaning, struct error *err)
{
	struct linker *linker = user;
	const struct catalog *catalog = &linker->layout->catalog;
	const struct metric *owner = context;
	const struct metric *metric;

	if (owner->kind == METRIC_CUSTOM) {
		metric = find_public_metric(catalog, name);
		if (!metric)
			return error_mistake(err, "unknown_metric",
					     "unknown event or metric '%.80s'%s", name,
					     catalog_suggest(catalog, name).text);
	} else if (find_counter(linker->layout, name)) {
		meaning->operand = name;
		return 0;
	} else {
		metric = catalog_find(catalog, name);
		if (!metric || metric == owner)
			return error_say(err, -ENOENT, "this node has no counter for '%.80s'",
					 name);
	}
	if (!metric->formula) {
		/* Go on, so that a mistake later in the formula shows on every node. */
		if (!linker->missing)
			linker->missing = metric;
		meaning->operand = name;
		return 0;
	}
	if (linker->user)
		inherit_checks(catalog, linker->user, metric);
	meaning->formula = metric->formula;
	meaning->context = metric;
	return 0;
}

/* The finest level at which the counters of both shapes exist. */
static enum level shared_level(const struct shape *a, const struct shape *b)
{
	const char *key = a->rows->part;
	size_t kind_length = (size_t)(device_name(key) - key);

	if (a->level == LEVEL_DEVICE && strncmp(key, b->rows->part, kind_length) != 0)
		return LEVEL_NODE;
	return level_join(a->level, b->level);
}

static void classify(const struct layout *layout, struct metric *metric)
{
	const struct formula *formula = metric->compiled;
	const struct shape *first = NULL;

	metric->additive = formula->linear;
	for (size_t s = 0; s < layout->n_shapes; s++) {
		const struct shape *shape = layout->shapes[s];

		for (size_t i = 0; i < formula->n_operands && shape->n_rows; i++) {
			int index = shape_find_counter(shape, formula->operands[i].name);

			if (index < 0)
				continue;
			metric->level =
				first ? level_join(metric->level, shared_level(first, shape))
				      : shape->level;
			metric->additive &= !shape->counters[index].gauge;
			first = first ?: shape;
		}
	}
	if (metric->kind == METRIC_CUSTOM && metric->additive)
		string_replace(&metric->unit, xstrdup("1/s"));
	metric->share = strcmp(metric->unit, "share") == 0;
}

/* Leaves *out NULL if the formula rests on a metric that is missing. */
static int compile(struct linker *linker, const struct metric *owner, const char *text,
		   struct formula **out, struct error *err)
{
	linker->missing = NULL;
	int status = formula_compile(text, resolve_name, linker, owner, out, err);

	if (status == 0 && linker->missing) {
		formula_free(*out);
		*out = NULL;
	}
	return status;
}

static int link_metric(struct layout *layout, struct metric *metric, struct error *err)
{
	struct linker linker = { .layout = layout, .user = metric };
	int status = compile(&linker, metric, metric->formula, &metric->compiled, err);

	if (status == -ENOENT && layout->lack.reason) {
		metric_refuse(metric, layout->lack.reason, layout->lack.detail);
	} else if (status < 0) {
		metric_refuse(metric, REASON_UNSUPPORTED, err->text);
	} else if (linker.missing) {
		metric_refuse(metric, linker.missing->reason, linker.missing->detail);
	} else {
		classify(layout, metric);
		inherit_checks(&layout->catalog, metric, metric);
		linker.user = NULL;
		if (metric->implausible)
			status = compile(&linker, metric, metric->implausible,
					 &metric->compiled_implausible, err);
	}
	return status == -ENOENT ? 0 : status;
}

static void add_operands(struct layout *layout, const struct metric *ratio)
{
	for (size_t i = 0; i < ratio->compiled->n_operands; i++) {
		const char *name = ratio->compiled->operands[i].name;

		if (find_counter(layout, name)->gauge || catalog_find(&layout->catalog, name))
			continue;
		metric_define(catalog_add(&layout->catalog, METRIC_OPERAND, name, "1/s"), name);
	}
}

static bool share_an_operand(const struct formula *a, const struct formula *b)
{
	for (size_t i = 0; a && b && i < a->n_operands; i++)
		for (size_t j = 0; j < b->n_operands; j++)
			if (strcmp(a->operands[i].name, b->operands[j].name) == 0)
				return true;
	return false;
}

static bool is_in_watts(const struct metric *metric)
{
	const char *space = strrchr(metric->unit, ' '); /* after a factor */

	return strcmp(space ? space + 1 : metric->unit, "W") == 0;
}

static void mark_energy(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->n_metrics; i++) {
		const struct metric *power = catalog->metrics[i];

		for (size_t j = 0; is_in_watts(power) && j < catalog->n_metrics; j++)
			catalog->metrics[j]->energy |=
				share_an_operand(power->compiled, catalog->metrics[j]->compiled);
	}
}

int layout_finish(struct layout *layout, const struct metric **faulty, struct error *err)
{
	int first_status = 0;

	/* The catalog grows as operands are added, and they are linked in their turn. */
	for (size_t i = 0; i < layout->catalog.n_metrics; i++) {
		struct metric *metric = layout->catalog.metrics[i];
		struct error cause;
		int status = metric->formula ? link_metric(layout, metric, &cause) : 0;

		if (status < 0 && first_status == 0) {
			first_status = status;
			*err = cause;
			error_prefix(err, "metric '%s'", metric->name);
			if (faulty)
				*faulty = metric;
		}
		/* To Prometheus a difference is a gauge too. */
		if (metric->compiled && metric_is_public(metric) &&
		    !(metric->additive && formula_only_adds(metric->compiled)))
			add_operands(layout, metric);
	}
	mark_energy(&layout->catalog);

	char *json = layout_to_json(layout);

	layout->id = string_hash(json);
	free(json);
	return first_status;
}

/*
 * The stored form of a layout:
 *
 *   {"cpus": [[cpu, core, numa, socket], ..], "gpus": ["0000:00:02.0", ..],
 *    "shapes": [{"level": "cpu", "rows": [[id, "part"], ..],
 *                "counters": [{"name": .., "event": .., "scale": 1, "gauge": false}, ..]}, ..],
 *    "metrics": [{"name": .., "unit": .., "kind": 0, "formula": .., "implausible": ..,
 *                 "reason": .., "detail": .., "absent": true}, ..]}
 *
 * Named devices are stored as parts of the node, in a shape that also has "devices": true.
 */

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
	for (size_t i = 0; i < topology->gpus.n; i++) {
		text_add(out, comma(i));
		text_add_json(out, topology->gpus.list[i]);
	}
	text_add(out, "]");
}

static void add_shape(struct text *out, const struct shape *shape)
{
	bool devices = shape->level == LEVEL_DEVICE;

	text_printf(out, "{\"level\":\"%s\",%s\"rows\":[",
		    level_name(devices ? LEVEL_NODE : shape->level),
		    devices ? "\"devices\":true," : "");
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

	return json_is_string(json) && topology->gpus.n <= IDSET_MAX_ID &&
	       strset_add_new(&topology->gpus, json_string_value(json));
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
	    level_parse(name, &level, &err) < 0)
		return false;

	struct shape *shape =
		shape_new(json_is_true(json_object_get(json, "devices")) ? LEVEL_DEVICE : level);
	bool whole = fill_shape(shape, rows, counters);

	layout_add_shape(layout, shape);
	return whole && layout->n_words <= max_words && layout->topology.devices.n <= IDSET_MAX_ID;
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
