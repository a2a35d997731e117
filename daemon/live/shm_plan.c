/* What shared memory holds for one layout. */
#include "daemon/live/shm_plan.h"

#include <string.h>

static int compare_keys(const void *left, const void *right)
{
	const struct shm_key *a = left, *b = right;
	int order = a->metric == b->metric ? 0 : strcmp(a->metric->name, b->metric->name);

	return order ? order : strcmp(a->scope, b->scope);
}

static void add_key(struct shm_plan *plan, const struct metric *metric, const char *scope,
		    size_t value)
{
	size_t index = strset_add(&plan->scopes, scope);

	*ARRAY_PUSH(plan->keys, plan->n_keys) = (struct shm_key){ .metric = metric,
								  .scope = plan->scopes.list[index],
								  .value = (uint32_t)value };
}

static bool same_terms(const struct plan_terms *a, const struct plan_terms *b)
{
	for (size_t i = 0; a->n == b->n && i < a->n; i++)
		if (a->terms[i].word != b->terms[i].word)
			return false;
	return a->n == b->n;
}

/*
 * On most nodes several levels coincide, and the sampler should fold each sum once. latest gives,
 * for each word of a frame, the last live output whose terms start with it.
 */
static void adopt_output(struct shm_plan *plan, struct plan_output *output, size_t *latest)
{
	struct plan *live = plan->live;
	size_t *index = &latest[output->value.terms->word];
	bool known = *index < live->n_outputs && live->outputs[*index].metric == output->metric &&
		     same_terms(&live->outputs[*index].value, &output->value) &&
		     same_terms(&live->outputs[*index].implausible, &output->implausible);

	if (!known)
		*index = live->n_outputs;
	add_key(plan, output->metric, output->scope, *index);
	if (known)
		return;
	*ARRAY_PUSH(live->outputs, live->n_outputs) = *output;
	*output = (struct plan_output){ 0 };
}

void shm_plan_init(struct shm_plan *plan, struct layout *layout)
{
	const struct catalog *catalog = &layout->catalog;
	const struct scope node = { 0 };
	size_t *latest = xcalloc(layout->n_words, sizeof(*latest));

	*plan = (struct shm_plan){ plan_for_metrics(layout, NULL, 0, LEVEL_NODE, &node) };
	for (size_t m = 0; m < catalog->n_metrics; m++) {
		const struct metric *metric = catalog->metrics[m];

		if (!metric_is_public(metric) || !metric->compiled)
			continue;
		for (enum level by = metric->level; by < N_LEVELS; by++) {
			struct plan *level = plan_for_metrics(layout, &metric, 1, by, &node);

			for (size_t i = 0; i < level->n_outputs; i++)
				if (level->outputs[i].level == by)
					adopt_output(plan, &level->outputs[i], latest);
			plan_free(level);
		}
	}
	plan->n_values = plan->live->n_outputs;
	for (size_t m = 0; m < catalog->n_metrics; m++)
		if (metric_is_public(catalog->metrics[m]) && !catalog->metrics[m]->compiled)
			add_key(plan, catalog->metrics[m], "", plan->n_values++);
	if (plan->n_keys)
		qsort(plan->keys, plan->n_keys, sizeof(*plan->keys), compare_keys);
	free(latest);
}

void shm_plan_free(struct shm_plan *plan)
{
	plan_free(plan->live);
	free(plan->keys);
	strset_free(&plan->scopes);
}

const struct shm_key *shm_plan_find(const struct shm_plan *plan, const struct shm_key *like)
{
	return bsearch(like, plan->keys, plan->n_keys, sizeof(*plan->keys), compare_keys);
}
