/* Builds a layout and links its formulas to its counters. */
#include "model/layout.h"

#include "base/parse.h"

#include <string.h>

struct linker {
	struct layout *layout;
	const struct metric *missing; /* the metric without a formula that stopped the last link */
	struct metric *user; /* if set, it gets the partial checks of the metrics that are met */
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
	catalog_free(&layout->catalog);
	topology_free(&layout->topology);
	free(layout);
}

void layout_add_shape(struct layout *layout, struct shape *shape)
{
	shape->first_row = layout->n_rows;
	shape->first_word = layout->n_words;
	layout->n_rows += shape->n_rows;
	layout->n_words = shape_row_word(shape, shape->n_rows);
	*ARRAY_PUSH(layout->shapes, layout->n_shapes) = shape;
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

static void inherit_partial_check(const struct catalog *catalog, struct metric *user,
				  const struct metric *used)
{
	char *name = xasprintf(CATALOG_PARTIAL_PREFIX "%s", used->name);
	const struct metric *check = catalog_find(catalog, name);

	free(name);
	for (size_t i = 0; i < user->n_partial_checks; i++)
		if (user->partial_checks[i] == check)
			return;
	if (check)
		*ARRAY_PUSH(user->partial_checks, user->n_partial_checks) = check;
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
		inherit_partial_check(catalog, linker->user, metric);
	meaning->formula = metric->formula;
	meaning->context = metric;
	return 0;
}

static void classify(const struct layout *layout, struct metric *metric)
{
	const struct formula *formula = metric->compiled;
	bool first = true;

	metric->additive = formula->linear;
	for (size_t s = 0; s < layout->n_shapes; s++) {
		const struct shape *shape = layout->shapes[s];

		for (size_t i = 0; i < formula->n_operands && shape->n_rows; i++) {
			int index = shape_find_counter(shape, formula->operands[i].name);

			if (index < 0)
				continue;
			metric->level =
				first ? shape->level : level_join(metric->level, shape->level);
			metric->additive &= !shape->counters[index].gauge;
			first = false;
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

	if (status < 0) {
		metric_refuse(metric, REASON_UNSUPPORTED, err->text);
	} else if (linker.missing) {
		metric_refuse(metric, linker.missing->reason, linker.missing->detail);
	} else {
		classify(layout, metric);
		inherit_partial_check(&layout->catalog, metric, metric);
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
