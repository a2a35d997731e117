/* One query's live values. */
#include "daemon/live/live_eval.h"

#include "format/prometheus.h"

#include <string.h>
#include <sys/param.h>

/* One pass over a range of time, for the outputs that are read at one grain. */
struct pass {
	struct live_eval *eval;
	struct ring *ring;
	enum grain grain;
};

static void forget_plan(struct live_eval *eval)
{
	plan_free(eval->plan);
	free(eval->results);
	free(eval->scratch);
	delta_free(&eval->delta);
}

void live_eval_free(struct live_eval *eval)
{
	forget_plan(eval);
	live_jobs_free(eval->jobs);
	query_free(&eval->query);
}

static void adopt_plan(struct live_eval *eval, struct plan *plan)
{
	forget_plan(eval);
	eval->plan = plan;
	eval->measured = false;
	eval->results = xcalloc(plan->n_outputs, sizeof(*eval->results));
	eval->scratch = xcalloc(plan->n_outputs, sizeof(*eval->scratch));
	delta_init(&eval->delta, plan->layout);
}

static bool is_exposition(const struct live_eval *eval)
{
	return eval->operands && !eval->query.metrics;
}

static int make_plan(const struct live_eval *eval, struct layout *layout, struct plan **plan,
		     struct error *err)
{
	if (!is_exposition(eval))
		return plan_new(layout, &eval->query, plan, err);
	int status = scope_check(&eval->query.scope, &layout->topology, err);

	if (status == 0)
		*plan = exposition_plan(layout, eval->query.by, &eval->query.scope);
	return status;
}

int live_eval_plan(struct live_eval *eval, struct ring *ring, struct error *err)
{
	struct layout *layout = ring_layout(ring);
	struct plan *plan = NULL;
	int status = 0;

	if (eval->jobs)
		status = live_jobs_plan(eval->jobs, eval->plan, &plan, err);
	else if (!eval->plan || eval->plan->layout != layout)
		status = make_plan(eval, layout, &plan, err);
	if (plan)
		adopt_plan(eval, plan);
	layout_unref(layout);
	return status;
}

static void fold_frames(const struct pass *pass, const struct plan *plan, struct delta *delta,
			const struct frame *from, const struct frame *to, struct result *results)
{
	delta_between(delta, from, to);
	ring_fill_slow_rows(pass->ring, pass->grain, to, delta);
	fold(plan, delta, results);
}

/* A GPU that is added moves the numbers of those behind it, so a scope may name another device. */
static bool is_another_device(const struct plan *plan, const struct plan_output *output,
			      const struct plan *older, const struct plan_output *namesake)
{
	const char *key = topology_device_key(&plan->layout->topology, output->level, output->id);

	return key && strcmp(key, topology_device_key(&older->layout->topology, namesake->level,
						      namesake->id)
					  ?: "") != 0;
}

/* Folds a piece from before the last change of layout, and matches its outputs by name. */
static void fold_older(const struct pass *pass, const struct frame *from, const struct frame *to)
{
	struct live_eval *eval = pass->eval;
	const struct catalog *catalog = &to->layout->catalog;
	struct plan *plan =
		is_exposition(eval)
			? exposition_plan(to->layout, eval->query.by, &eval->query.scope)
			: plan_for_metrics(to->layout, (const struct metric **)catalog->metrics,
					   catalog->n_metrics, eval->query.by, &eval->query.scope);
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));
	struct delta delta;
	size_t hint = 0;

	delta_init(&delta, to->layout);
	fold_frames(pass, plan, &delta, from, to, results);
	for (size_t i = 0; i < eval->plan->n_outputs; i++) {
		const struct plan_output *output = &eval->plan->outputs[i];
		long found = plan_find(plan, output->metric->name, output->scope, hint);

		if (!output->metric->compiled)
			eval->scratch[i] = result_missing(output->metric->reason,
							  output->metric->detail, delta.seconds);
		else if (found >= 0 && !results[found].reason &&
			 !is_another_device(eval->plan, output, plan, &plan->outputs[found]))
			eval->scratch[i] = results[found];
		else
			eval->scratch[i] = result_missing(REASON_WARMING_UP, NULL, delta.seconds);
		hint = (size_t)(found + 1);
	}
	delta_free(&delta);
	free(results);
	plan_free(plan);
}

static enum grain output_grain(const struct live_eval *eval, size_t index)
{
	return eval->coarse_only && eval->plan->outputs[index].metric->energy
		       ? GRAIN_SECOND
		       : live_eval_grain(eval);
}

static void add_piece(void *context, const struct frame *from, const struct frame *to)
{
	const struct pass *pass = context;
	struct live_eval *eval = pass->eval;

	if (to->layout->id == eval->plan->layout->id)
		fold_frames(pass, eval->plan, &eval->delta, from, to, eval->scratch);
	else
		fold_older(pass, from, to);
	for (size_t i = 0; i < eval->plan->n_outputs; i++) {
		if (output_grain(eval, i) == pass->grain)
			result_merge(&eval->results[i], &eval->scratch[i]);
	}
}

static bool needs_whole_seconds(const struct live_eval *eval)
{
	for (size_t i = 0; eval->coarse_only && i < eval->plan->n_outputs; i++)
		if (output_grain(eval, i) == GRAIN_SECOND)
			return true;
	return false;
}

void live_eval_measure(struct live_eval *eval, struct ring *ring, struct frame *from,
		       struct frame *to)
{
	struct pass pass = { eval, ring, live_eval_grain(eval) };

	eval->measured = true;
	eval->seq = to->seq;
	eval->mono_ns = to->mono_ns;
	eval->wall_ns = to->wall_ns;
	eval->seconds = from ? (double)(to->mono_ns - from->mono_ns) / 1e9 : 0;
	for (size_t i = 0; i < eval->plan->n_outputs; i++) {
		const struct metric *metric = eval->plan->outputs[i].metric;

		eval->results[i] = result_missing(
			metric->compiled ? REASON_WARMING_UP : metric->reason, metric->detail, 0);
	}
	if (from && eval->jobs)
		live_jobs_measure(eval->jobs, eval->plan,
				  (struct job_window){ .node = ring,
						       .grain = pass.grain,
						       .from_ns = from->mono_ns,
						       .to_ns = to->mono_ns },
				  eval->results);
	if (!from || eval->jobs)
		return;
	ring_visit(ring, from, to, false, add_piece, &pass);
	if (!needs_whole_seconds(eval))
		return;

	struct frame *end = ring_latest(ring, GRAIN_SECOND, to->seq);
	struct frame *start =
		ring_nearest(ring, GRAIN_SECOND, end->mono_ns - (to->mono_ns - from->mono_ns), end);

	pass.grain = GRAIN_SECOND;
	if (start)
		ring_visit(ring, start, end, false, add_piece, &pass);
	frame_unref(start);
	frame_unref(end);
}
