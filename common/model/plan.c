/* Works a query out against a layout. */
#include "model/plan.h"

#include <string.h>

struct planner {
	struct plan *plan;
	const struct topology *topology;
	const struct scope *scope;
	enum level by;
	struct idset touched[N_CPU_LEVELS]; /* what holds at least one CPU of the scope */
};

/*
 * A metric that is not measured as finely as asked comes at its own finest level. So does
 * one of devices, or of NUMA nodes, since those need not belong to any socket.
 */
static enum level output_level(enum level by, enum level measured)
{
	bool apart = level_is_of_devices(measured) || measured == LEVEL_NUMA;

	return apart && by != LEVEL_NODE ? measured : level_join(by, measured);
}

static bool in_scope(const struct planner *planner, enum level level, int id)
{
	if (!planner->scope->narrow || level == LEVEL_NODE)
		return true;
	if (level == LEVEL_GPU)
		return idset_has(&planner->scope->ids[LEVEL_GPU], id);
	if (level == LEVEL_DEVICE)
		return strset_has(&planner->scope->devices,
				  topology_device_key(planner->topology, level, id));
	return idset_has(&planner->touched[level], id);
}

static int compare_terms(const void *left, const void *right)
{
	const struct plan_term *a = left, *b = right;

	if (a->group != b->group)
		return a->group - b->group;
	if (a->entity != b->entity)
		return a->entity - b->entity;
	return (a->word > b->word) - (a->word < b->word);
}

static void add_shape_terms(const struct planner *planner, const struct metric *metric,
			    const struct shape *shape, struct plan_term term, int counter,
			    struct plan_terms *all)
{
	enum level level = output_level(planner->by, metric->level);

	term.shape = shape;
	term.scale = shape->counters[counter].scale;
	for (size_t row = 0; row < shape->n_rows; row++) {
		int id = shape->rows[row].id;

		term.entity =
			topology_enclosing(planner->topology, shape->level, id, metric->level);
		term.group =
			topology_enclosing(planner->topology, metric->level, term.entity, level);
		term.row = (uint32_t)(shape->first_row + row);
		term.row_word = (uint32_t)shape_row_word(shape, row);
		term.word = term.row_word + ROW_COUNTERS + (uint32_t)counter;
		if (term.entity >= 0 && term.group >= 0 &&
		    in_scope(planner, metric->level, term.entity))
			*ARRAY_PUSH(all->terms, all->n) = term;
	}
}

static struct plan_terms collect_terms(const struct planner *planner, const struct metric *metric,
				       const struct formula *formula)
{
	const struct layout *layout = planner->plan->layout;
	struct plan_terms all = { 0 };

	for (uint32_t operand = 0; formula && operand < formula->n_operands; operand++) {
		for (size_t s = 0; s < layout->n_shapes; s++) {
			const struct shape *shape = layout->shapes[s];
			int counter = shape_find_counter(shape, formula->operands[operand].name);

			if (counter >= 0)
				add_shape_terms(planner, metric, shape,
						(struct plan_term){ .operand = operand }, counter,
						&all);
		}
	}
	if (all.n)
		qsort(all.terms, all.n, sizeof(*all.terms), compare_terms);
	return all;
}

/* Copies the terms of one group. Groups are asked for in order, and *next is where to resume. */
static struct plan_terms take_group(const struct plan_terms *all, size_t *next, int group)
{
	while (*next < all->n && all->terms[*next].group < group)
		++*next;
	size_t first = *next;

	while (*next < all->n && all->terms[*next].group == group)
		++*next;
	if (*next == first)
		return (struct plan_terms){ 0 };
	return (struct plan_terms){ xmemdup(&all->terms[first], *next - first, sizeof(*all->terms)),
				    *next - first };
}

/* Names the part of an output's CPUs that the scope picks, if that is not simply all of them. */
static void name_cpu_part(const struct planner *planner, const struct plan_output *output,
			  struct text *name)
{
	enum level measured = output->metric->level;
	enum level spelled = LEVEL_CPU;
	struct idset picked = { 0 };
	bool whole = output->level != LEVEL_NODE;

	while (spelled < LEVEL_SOCKET && !planner->scope->ids[spelled].n_words)
		spelled++;
	spelled = level_join(spelled, measured);
	for (size_t i = 0; i < planner->topology->n_cpus; i++) {
		const int *ids = planner->topology->cpus[i].ids;

		if (output->level != LEVEL_NODE && ids[output->level] != output->id)
			continue;
		if (in_scope(planner, measured, ids[measured]))
			idset_add(&picked, ids[spelled]);
		else
			whole = false;
	}
	if (!whole)
		idset_format(&picked, level_name(spelled), name);
	idset_free(&picked);
}

static int compare_keys(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A sum is named after all that the scope asks for, so that it lasts while devices come and go. */
static void name_devices(const struct planner *planner, const struct plan_output *output,
			 struct text *name)
{
	const char *key =
		topology_device_key(planner->topology, LEVEL_DEVICE, output->value.terms->entity);
	const struct strset *asked = &planner->scope->devices;

	if (output->level == LEVEL_DEVICE) {
		scope_add_device(name, key);
		return;
	}
	char **keys = xmemdup(asked->list, asked->n, sizeof(*keys));

	qsort(keys, asked->n, sizeof(*keys), compare_keys);
	for (size_t i = 0; i < asked->n; i++) {
		if (strncmp(keys[i], key, (size_t)(device_name(key) - key)) != 0)
			continue;
		text_add(name, name->length ? "," : "");
		scope_add_device(name, keys[i]);
	}
	free(keys);
}

static char *name_scope(const struct planner *planner, const struct plan_output *output)
{
	struct text name = { 0 };

	if (output->metric->level == LEVEL_DEVICE) {
		if (planner->scope->narrow || output->level == LEVEL_DEVICE)
			name_devices(planner, output, &name);
	} else if (planner->scope->narrow && output->level != output->metric->level) {
		if (output->metric->level == LEVEL_GPU)
			idset_format(&planner->scope->ids[LEVEL_GPU], "gpu", &name);
		else
			name_cpu_part(planner, output, &name);
	}
	if (!name.length && output->level == LEVEL_NODE)
		text_add(&name, "node");
	else if (!name.length)
		text_printf(&name, "%s%d", level_name(output->level), output->id);
	return text_take(&name);
}

/* Gives the terms of a metric's checks to its outputs, which are the plan's last. */
static void add_checks(const struct planner *planner, const struct metric *metric,
		       size_t first_output)
{
	struct plan *plan = planner->plan;

	for (size_t c = 0; c < metric->n_checks; c++) {
		struct plan_terms all =
			collect_terms(planner, metric, metric->checks[c].term->compiled);

		for (size_t i = first_output, next = 0; i < plan->n_outputs; i++) {
			struct plan_output *output = &plan->outputs[i];

			*ARRAY_PUSH(output->checks, output->n_checks) =
				take_group(&all, &next, output->id);
		}
		free(all.terms);
	}
}

static void add_metric(const struct planner *planner, const struct metric *metric)
{
	struct plan *plan = planner->plan;

	if (!metric->compiled) {
		*ARRAY_PUSH(plan->outputs, plan->n_outputs) = (struct plan_output){
			.metric = metric, .scope = xstrdup("node"), .level = LEVEL_NODE
		};
		return;
	}

	struct plan_terms value = collect_terms(planner, metric, metric->compiled);
	struct plan_terms check = collect_terms(planner, metric, metric->compiled_implausible);
	size_t first_output = plan->n_outputs;

	for (size_t next_value = 0, next_check = 0; next_value < value.n;) {
		struct plan_output *output = ARRAY_PUSH(plan->outputs, plan->n_outputs);

		output->metric = metric;
		output->level = output_level(planner->by, metric->level);
		output->id = value.terms[next_value].group;
		output->value = take_group(&value, &next_value, output->id);
		output->implausible = take_group(&check, &next_check, output->id);
		output->scope = name_scope(planner, output);
	}
	add_checks(planner, metric, first_output);
	free(value.terms);
	free(check.terms);
}

void plan_add_metrics(struct plan *plan, const struct metric *const *metrics, size_t n,
		      enum level by, const struct scope *scope)
{
	const struct layout *layout = plan->layout;
	struct planner planner = {
		.plan = plan, .topology = &layout->topology, .scope = scope, .by = by
	};

	for (size_t i = 0; scope->narrow && i < layout->topology.n_cpus; i++) {
		const struct topology_cpu *cpu = &layout->topology.cpus[i];

		for (size_t level = 0; level < N_CPU_LEVELS && scope_has_cpu(scope, cpu); level++)
			idset_add(&planner.touched[level], cpu->ids[level]);
	}
	for (size_t i = 0; i < n; i++)
		add_metric(&planner, metrics[i]);
	for (size_t level = 0; level < N_CPU_LEVELS; level++)
		idset_free(&planner.touched[level]);
}

struct plan *plan_for_metrics(struct layout *layout, const struct metric *const *metrics, size_t n,
			      enum level by, const struct scope *scope)
{
	struct plan *plan = xzalloc(sizeof(*plan));

	plan->layout = layout_ref(layout);
	plan_add_metrics(plan, metrics, n, by, scope);
	return plan;
}

int plan_new(struct layout *layout, const struct query *query, struct plan **out, struct error *err)
{
	const struct metric **metrics;
	size_t n;
	int status = catalog_select(&layout->catalog, query->metrics, &metrics, &n, err);

	if (status == 0)
		status = scope_check(&query->scope, &layout->topology, err);
	if (status == 0) {
		struct plan *plan = plan_for_metrics(layout, metrics, n, query->by, &query->scope);

		if (plan->n_outputs) {
			*out = plan;
		} else {
			plan_free(plan);
			status = error_mistake(err, "unknown_scope",
					       "nothing in that scope measures '%.80s'",
					       query->metrics ? query->metrics : "*");
		}
	}
	free(metrics);
	return status;
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	for (size_t i = 0; i < plan->n_outputs; i++) {
		free(plan->outputs[i].scope);
		free(plan->outputs[i].value.terms);
		free(plan->outputs[i].implausible.terms);
		for (size_t c = 0; c < plan->outputs[i].n_checks; c++)
			free(plan->outputs[i].checks[c].terms);
		free(plan->outputs[i].checks);
	}
	free(plan->outputs);
	layout_unref(plan->layout);
	free(plan);
}

static void mark_terms(const struct plan_terms *terms, bool *rows, bool *words)
{
	for (size_t i = 0; i < terms->n; i++) {
		const struct plan_term *term = &terms->terms[i];

		if (rows)
			rows[term->row] = true;
		if (words) {
			memset(&words[term->row_word], true, ROW_COUNTERS);
			words[term->word] = true;
		}
	}
}

void plan_mark_needs(const struct plan *plan, bool *rows, bool *words)
{
	for (size_t i = 0; i < plan->n_outputs; i++) {
		mark_terms(&plan->outputs[i].value, rows, words);
		mark_terms(&plan->outputs[i].implausible, rows, words);
		for (size_t c = 0; c < plan->outputs[i].n_checks; c++)
			mark_terms(&plan->outputs[i].checks[c], rows, words);
	}
}

long plan_find(const struct plan *plan, const char *metric, const char *scope, size_t hint)
{
	for (size_t tried = 0; tried < plan->n_outputs; tried++) {
		size_t i = (hint + tried) % plan->n_outputs;

		if (strcmp(plan->outputs[i].scope, scope) == 0 &&
		    strcmp(plan->outputs[i].metric->name, metric) == 0)
			return (long)i;
	}
	return -1;
}
