/* Decides which frames each of a job's metrics comes from, and folds them. */
#include "job/evaluator.h"

#include <string.h>

#define PER_CPU_ONLY "it is counted for each CPU, and the job does not own its CPUs"
#define NO_GPU "the job was given no GPU, and none of its processes was seen on one"
#define NO_GPU_NOW "the job had none of this node's GPUs at the time"
#define OTHER_GPU "the job's GPUs do not measure it"

void job_segments_free(struct job_segment *segments, size_t n)
{
	for (size_t i = 0; i < n; i++)
		idset_free(&segments[i].cpus);
	free(segments);
}

static void forget_node_plan(struct job_evaluator *evaluator)
{
	plan_free(evaluator->node_plan);
	idset_free(&evaluator->planned.cpus);
	idset_free(&evaluator->planned_gpus);
	free(evaluator->shared);
}

void job_evaluator_free(struct job_evaluator *evaluator)
{
	forget_node_plan(evaluator);
	plan_free(evaluator->own_plan);
	*evaluator = (struct job_evaluator){ 0 };
}

bool job_can_have(const struct metric *metric)
{
	const char *per = strrchr(metric->unit, '/');

	if (metric->builtin->device_kind || (metric->compiled && metric->level == LEVEL_DEVICE))
		return per && strcmp(per, "/s") == 0;
	return !metric->builtin->node_only;
}

int job_select_metrics(const struct catalog *catalog, const char *list, const struct metric ***out,
		       size_t *n, struct error *err)
{
	int status = catalog_select(catalog, list, out, n, err);
	size_t kept = 0;

	if (list && *list)
		return status;
	for (size_t i = 0; i < *n; i++)
		if (job_can_have((*out)[i]))
			(*out)[kept++] = (*out)[i];
	*n = kept;
	return status;
}

bool job_takes_from_node(const struct metric *metric, const struct layout *own, bool owned)
{
	if (!metric->compiled || !job_can_have(metric))
		return false;
	/* Its events may be those of a later segment, in which it shared its CPUs. */
	if (own && catalog_find_measured(&own->catalog, metric->name))
		return owned && !metric->builtin->own;
	return owned || metric->level > LEVEL_CORE;
}

struct result job_why_missing(const struct metric *metric, const struct layout *own, bool owned)
{
	const struct metric *its_own = own ? catalog_find(&own->catalog, metric->name) : NULL;

	if ((its_own && its_own->compiled) || job_takes_from_node(metric, own, owned))
		return (struct result){ 0 };
	if (!metric->compiled)
		return result_missing(metric->reason, metric->detail, 0);
	if (its_own && metric->kind == METRIC_BUILTIN && !metric->builtin->of_hardware)
		return result_missing(its_own->reason, its_own->detail, 0);
	return result_missing(REASON_UNSUPPORTED,
			      job_can_have(metric)
				      ? PER_CPU_ONLY
				      : "it says how the node is, and nothing of a job",
			      0);
}

static bool is_measured_on(const struct metric *metric, const struct layout *layout,
			   const struct idset *gpus)
{
	ARRAY_FOR_EACH(shape, layout->shapes, layout->n_shapes) {
		if ((*shape)->level != LEVEL_GPU)
			continue;
		ARRAY_FOR_EACH(row, (*shape)->rows, (*shape)->n_rows)
			if (idset_has(gpus, row->id) &&
			    shape_find_counter(*shape, metric->compiled->operands->name) >= 0)
				return true;
	}
	return false;
}

struct result job_why_no_gpu(struct job_share share, const struct gpu_follower *follower,
			     const struct metric *metric, const struct layout *layout)
{
	struct idset numbers = { 0 };

	if (!metric->compiled || metric->level != LEVEL_GPU || !share.gpus->has_holds)
		return (struct result){ 0 };
	if (layout)
		job_gpus_number(share.gpus, share.period, &layout->topology, &numbers);
	bool any = layout ? idset_count(&numbers) : job_gpus_may_have_any(share.gpus, share.period);
	bool measured = !layout || is_measured_on(metric, layout, &numbers);

	idset_free(&numbers);
	if (any)
		return measured ? (struct result){ 0 }
				: result_missing(REASON_UNSUPPORTED, OTHER_GPU, 0);
	if (follower && follower->doubt && !share.gpus->n_holds)
		return result_missing(follower->doubt_reason, follower->doubt, 0);
	return result_missing(REASON_IDLE, share.gpus->n ? NO_GPU_NOW : NO_GPU, 0);
}

struct scope job_scope(struct job_share share, const struct topology *topology)
{
	struct scope scope = { 0 };

	IDSET_FOR_EACH(cpu, &share.segment->cpus)
		if (topology_find_cpu(topology, cpu))
			idset_add(&scope.ids[LEVEL_CPU], cpu);
	scope.narrow = scope.ids[LEVEL_CPU].n_words > 0;
	job_gpus_number(share.gpus, share.period, topology, &scope.ids[LEVEL_GPU]);
	strset_add_all(&scope.devices, &topology->devices);
	return scope;
}

static bool has_own_gpus(struct job_share share, const struct topology *topology)
{
	struct idset numbers = { 0 };
	bool own = job_gpus_number(share.gpus, share.period, topology, &numbers);

	idset_free(&numbers);
	return own;
}

bool job_shares(struct job_share share, const struct metric *metric,
		const struct topology *topology)
{
	struct idset touched = { 0 };
	bool shared = !share.segment->owned;

	if (metric->level == LEVEL_GPU && has_own_gpus(share, topology))
		return share.gpus->shared;
	if (shared || metric->level == LEVEL_CPU)
		return shared;
	/* Only a job that the first release stored has the node's in place of its own. */
	if (metric->builtin->own)
		return true;
	/* First what the job's CPUs are part of, then whether any other CPU is part of the same. */
	for (int inside = 1; inside >= 0; inside--) {
		for (size_t i = 0; i < topology->n_cpus; i++) {
			const int *ids = topology->cpus[i].ids;
			int id = metric->level < N_CPU_LEVELS ? ids[metric->level] : 0;

			if (idset_has(&share.segment->cpus, ids[LEVEL_CPU]) != inside)
				continue;
			if (inside)
				idset_add(&touched, id);
			else
				shared |= idset_has(&touched, id);
		}
	}
	idset_free(&touched);
	return shared;
}

/* Without a share, of all that the layout measures. */
static struct plan *make_plan(struct layout *layout, const struct job_share *share)
{
	struct scope scope = share ? job_scope(*share, &layout->topology) : (struct scope){ 0 };
	const struct metric **metrics = NULL;
	size_t n = 0;

	ARRAY_FOR_EACH(metric, layout->catalog.metrics, layout->catalog.n_metrics)
		if (metric_is_public(*metric) && (*metric)->compiled &&
		    (!share || (scope.narrow &&
				job_takes_from_node(*metric, share->own, share->segment->owned))))
			*ARRAY_PUSH(metrics, n) = *metric;
	struct plan *plan = plan_for_metrics(layout, metrics, n, LEVEL_NODE, &scope);

	scope_free(&scope);
	free(metrics);
	return plan;
}

static void evaluate(const struct plan *plan, const bool *shared, const struct delta *delta,
		     job_result_fn *take, void *context)
{
	for (size_t i = 0; i < plan->n_outputs; i++) {
		struct result result = fold_output(&plan->outputs[i], delta);

		if (shared && shared[i] && !result.reason)
			result.flags |= 1U << FLAG_SHARED;
		take(context, plan->outputs[i].metric, &result);
	}
}

void job_evaluate_own(struct job_evaluator *evaluator, struct layout *layout,
		      const struct delta *delta, job_result_fn *take, void *context)
{
	if (!evaluator->own_plan || evaluator->own_plan->layout != layout) {
		plan_free(evaluator->own_plan);
		evaluator->own_plan = make_plan(layout, NULL);
	}
	evaluate(evaluator->own_plan, NULL, delta, take, context);
}

void job_evaluate_node(struct job_evaluator *evaluator, struct job_share share,
		       struct layout *layout, const struct delta *delta, job_result_fn *take,
		       void *context)
{
	struct plan *plan = evaluator->node_plan;
	struct idset gpus = { 0 };
	bool own = job_gpus_number(share.gpus, share.period, &layout->topology, &gpus);

	if (!plan || plan->layout != layout || evaluator->planned.owned != share.segment->owned ||
	    !idset_equal(&evaluator->planned.cpus, &share.segment->cpus) ||
	    !idset_equal(&evaluator->planned_gpus, &gpus) || evaluator->planned_gpus_own != own ||
	    evaluator->planned_gpus_shared != share.gpus->shared) {
		forget_node_plan(evaluator);
		plan = evaluator->node_plan = make_plan(layout, &share);
		evaluator->planned.cpus = idset_copy(&share.segment->cpus);
		evaluator->planned.owned = share.segment->owned;
		evaluator->planned_gpus = idset_copy(&gpus);
		evaluator->planned_gpus_own = own;
		evaluator->planned_gpus_shared = share.gpus->shared;
		evaluator->shared = xcalloc(plan->n_outputs, sizeof(*evaluator->shared));
		for (size_t i = 0; i < plan->n_outputs; i++)
			evaluator->shared[i] =
				job_shares(share, plan->outputs[i].metric, &layout->topology);
	}
	idset_free(&gpus);
	evaluate(plan, evaluator->shared, delta, take, context);
}

void job_add_result(void *record, const struct metric *metric, struct result *result)
{
	const struct job_row *row = job_record_find(record, metric->name);
	struct result earlier = row ? row->result : (struct result){ 0 }, sum = earlier;

	result_merge(&sum, result);
	if (earlier.weight > 0 && result->weight > 0)
		sum.value = (earlier.value * earlier.weight + result->value * result->weight) /
			    sum.weight;
	job_record_set(record, metric->name, metric->unit,
		       metric->additive || (row && row->additive), &sum);
}
