/* One query's live values. */
#include "daemon/live/live_eval.h"

#include "daemon/live/live_jobs.h"
#include "format/prometheus.h"

#include <string.h>
#include <sys/param.h>

/* One pass over a stretch of time, for the outputs that are read at one grain. */
struct pass {
	struct live_eval *view;
	struct ring *ring;
	enum grain grain;
};

static void forget_plan(struct live_eval *view)
{
	plan_free(view->plan);
	free(view->results);
	free(view->scratch);
	delta_free(&view->delta);
}

void live_eval_free(struct live_eval *view)
{
	forget_plan(view);
	live_jobs_free(view->jobs);
	query_free(&view->query);
}

void live_eval_adopt_plan(struct live_eval *view, struct plan *plan)
{
	forget_plan(view);
	view->plan = plan;
	view->measured = false;
	view->results = xcalloc(plan->n_outputs, sizeof(*view->results));
	view->scratch = xcalloc(plan->n_outputs, sizeof(*view->scratch));
	delta_init(&view->delta, plan->layout);
}

static int make_plan(const struct live_eval *view, struct layout *layout, struct plan **plan,
		     struct error *err)
{
	if (!view->operands || view->query.metrics)
		return plan_new(layout, &view->query, plan, err);
	int status = scope_check(&view->query.scope, &layout->topology, err);

	if (status == 0)
		*plan = exposition_plan(layout, view->query.by, &view->query.scope);
	return status;
}

int live_eval_plan(struct live_eval *view, struct ring *ring, struct error *err)
{
	if (view->jobs)
		return live_jobs_plan(view, err);

	struct layout *layout = ring_layout(ring);
	struct plan *plan = NULL;
	int status = 0;

	if (!view->plan || view->plan->layout != layout)
		status = make_plan(view, layout, &plan, err);
	if (plan)
		live_eval_adopt_plan(view, plan);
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

/* A GPU that is added moves the numbers of those behind it. */
static bool is_another_gpu(const struct plan_output *output, const struct layout *now,
			   const struct layout *then)
{
	return output->level == LEVEL_GPU &&
	       strcmp(now->topology.gpus[output->id], then->topology.gpus[output->id]) != 0;
}

/* Folds a piece from before the last change of layout, and matches its outputs by name. */
static void fold_older(const struct pass *pass, const struct frame *from, const struct frame *to)
{
	struct live_eval *view = pass->view;
	const struct catalog *catalog = &to->layout->catalog;
	struct plan *plan =
		plan_for_metrics(to->layout, (const struct metric **)catalog->metrics,
				 catalog->n_metrics, view->query.by, &view->query.scope);
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));
	struct delta delta;
	size_t hint = 0;

	delta_init(&delta, to->layout);
	fold_frames(pass, plan, &delta, from, to, results);
	for (size_t i = 0; i < view->plan->n_outputs; i++) {
		const struct plan_output *output = &view->plan->outputs[i];
		long found = plan_find(plan, output->metric->name, output->scope, hint);

		if (!output->metric->compiled)
			view->scratch[i] = result_missing(output->metric->reason,
							  output->metric->detail, delta.seconds);
		else if (found >= 0 && !results[found].reason &&
			 !is_another_gpu(output, view->plan->layout, to->layout))
			view->scratch[i] = results[found];
		else
			view->scratch[i] = result_missing(REASON_WARMING_UP, NULL, delta.seconds);
		hint = (size_t)(found + 1);
	}
	delta_free(&delta);
	free(results);
	plan_free(plan);
}

static enum grain output_grain(const struct live_eval *view, size_t index)
{
	return view->coarse_only && view->plan->outputs[index].metric->energy
		       ? GRAIN_SECOND
		       : live_eval_grain(view);
}

static void add_piece(void *context, const struct frame *from, const struct frame *to)
{
	const struct pass *pass = context;
	struct live_eval *view = pass->view;

	if (to->layout->id == view->plan->layout->id)
		fold_frames(pass, view->plan, &view->delta, from, to, view->scratch);
	else
		fold_older(pass, from, to);
	for (size_t i = 0; i < view->plan->n_outputs; i++) {
		if (output_grain(view, i) == pass->grain)
			result_merge(&view->results[i], &view->scratch[i]);
	}
}

static bool needs_whole_seconds(const struct live_eval *view)
{
	for (size_t i = 0; view->coarse_only && i < view->plan->n_outputs; i++)
		if (output_grain(view, i) == GRAIN_SECOND)
			return true;
	return false;
}

void live_eval_measure(struct live_eval *view, struct ring *ring, struct frame *from,
		       struct frame *to)
{
	struct pass pass = { view, ring, live_eval_grain(view) };

	view->measured = true;
	view->seq = to->seq;
	view->mono_ns = to->mono_ns;
	view->wall_ns = to->wall_ns;
	view->seconds = from ? (double)(to->mono_ns - from->mono_ns) / 1e9 : 0;
	for (size_t i = 0; i < view->plan->n_outputs; i++) {
		const struct metric *metric = view->plan->outputs[i].metric;

		view->results[i] = result_missing(
			metric->compiled ? REASON_WARMING_UP : metric->reason, metric->detail, 0);
	}
	if (from && view->jobs)
		live_jobs_measure(view, ring, from->mono_ns, to->mono_ns);
	if (!from || view->jobs)
		return;
	ring_visit(ring, from, to, false, add_piece, &pass);
	if (!needs_whole_seconds(view))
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
