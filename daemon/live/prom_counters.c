/* The counters of /metrics, carried across changes of layout and wraps of the totals. */
#include "daemon/live/prom_counters.h"

#include "format/prometheus.h"

#include <math.h>
#include <string.h>

/* The two sides of a change of layout, or a wrap, at which some total would jump. */
struct boundary {
	struct frame *before, *after;
};

struct total {
	double count, seconds;
};

enum side {
	SIDE_END = 1,
	SIDE_START = -1,
};

/*
 * A row that is new has not been measured yet, and the fold would leave out all that is summed with
 * it. But the later totals, from which these are taken off, have it.
 */
static void count_new_rows_in(struct delta *delta, const struct layout *layout)
{
	for (size_t s = 0; s < layout->n_shapes; s++) {
		const struct shape *shape = layout->shapes[s];

		for (size_t row = 0; row < shape->n_rows; row++) {
			double *ns = &delta->words[shape_row_word(shape, row) + ROW_MEASURED_NS];

			if (delta->reasons[shape->first_row + row] != REASON_UNSUPPORTED)
				*ns = fmax(*ns, 1);
		}
	}
}

/* As plan_find() for an output of the wanted plan, but a GPU may have had another number. */
static long find_output(const struct plan *plan, const struct plan *wanted,
			const struct plan_output *output, size_t hint)
{
	if (output->level != LEVEL_GPU)
		return plan_find(plan, output->metric->name, output->scope, hint);
	const char *address = topology_device_key(&wanted->layout->topology, LEVEL_GPU, output->id);
	char *scope = xasprintf("gpu%zu", strset_find(&plan->layout->topology.gpus, address));
	long found = plan_find(plan, output->metric->name, scope, hint);

	free(scope);
	return found;
}

/* Adds or takes off a frame's totals, by its own formulas, for the outputs of any plan. */
static void add_frame(struct total *totals, const struct plan *wanted, const struct query *query,
		      const struct frame *frame, enum side side)
{
	struct plan *own = frame->layout->id == wanted->layout->id
				   ? NULL
				   : exposition_plan(frame->layout, query->by, &query->scope);
	const struct plan *plan = own ? own : wanted;
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));
	struct delta delta;
	size_t hint = 0;

	delta_init(&delta, frame->layout);
	delta_between(&delta, NULL, frame);
	if (side == SIDE_START)
		count_new_rows_in(&delta, frame->layout);
	fold(plan, &delta, results);
	for (size_t i = 0; i < wanted->n_outputs; i++) {
		const struct plan_output *output = &wanted->outputs[i];
		long found = find_output(plan, wanted, output, hint);

		if (found < 0)
			continue;
		hint = (size_t)found + 1;
		output = &plan->outputs[found];
		if (!prometheus_family(output->metric).counter)
			continue;
		totals[i].count += (double)side * results[found].count;
		totals[i].seconds += (double)side * exposition_measured_seconds(output, &delta);
	}
	delta_free(&delta);
	free(results);
	plan_free(own);
}

static void add_boundary(struct total *totals, const struct plan *plan, const struct query *query,
			 const struct boundary *boundary)
{
	add_frame(totals, plan, query, boundary->before, SIDE_END);
	add_frame(totals, plan, query, boundary->after, SIDE_START);
}

/* Whether the boundary matters to any counter of a layout. Most changes leave all as they are. */
static bool jumps(const struct boundary *boundary, struct layout *layout)
{
	const struct query node = { .by = LEVEL_NODE };
	struct plan *plan = exposition_plan(layout, node.by, &node.scope);
	struct total *totals = xcalloc(plan->n_outputs, sizeof(*totals));
	bool jumped = false;

	add_boundary(totals, plan, &node, boundary);
	for (size_t i = 0; i < plan->n_outputs; i++)
		jumped |= totals[i].count != 0;
	free(totals);
	plan_free(plan);
	return jumped;
}

/* A GPU's totals pass to the GPU that takes its number, which leaves the node's as they are. */
static bool renumbers_gpus(const struct boundary *boundary)
{
	const struct strset *before = &boundary->before->layout->topology.gpus;
	const struct strset *after = &boundary->after->layout->topology.gpus;

	for (size_t i = 0; i < before->n && i < after->n; i++)
		if (strcmp(before->list[i], after->list[i]) != 0)
			return true;
	return false;
}

static bool wraps(const struct frame *from, const struct frame *to)
{
	for (size_t i = 0; i < to->layout->n_words; i++)
		if (to->words[i] < from->words[i])
			return true;
	return false;
}

/* A socket's energy wraps after 99 days at 500 W. In a sum, that would be no clean reset to 0. */
static void note_wrap(void *context, const struct frame *from, const struct frame *to)
{
	struct prom_counters *prom_counters = context;

	if (!wraps(from, to))
		return;
	struct boundary boundary = { .before = frame_copy(to), .after = frame_copy(to) };

	for (size_t i = 0; i < to->layout->n_words; i++) {
		if (to->words[i] < from->words[i]) {
			boundary.before->words[i] = UINT64_MAX;
			boundary.after->words[i] = 0;
		}
	}
	boundary.after->seq = from->seq;
	*ARRAY_PUSH(prom_counters->boundaries, prom_counters->n_boundaries) = boundary;
}

struct boundary_search {
	struct prom_counters *prom_counters;
	struct ring *ring;
};

static void note_piece(void *context, const struct frame *from, const struct frame *to)
{
	const struct boundary_search *search = context;
	struct prom_counters *prom_counters = search->prom_counters;
	struct boundary boundary = { .before = prom_counters->seen, .after = (struct frame *)from };

	if (from->layout->id != boundary.before->layout->id &&
	    (renumbers_gpus(&boundary) || jumps(&boundary, boundary.before->layout) ||
	     jumps(&boundary, from->layout)))
		*ARRAY_PUSH(prom_counters->boundaries, prom_counters->n_boundaries) =
			(struct boundary){ .before = frame_ref(boundary.before),
					   .after = frame_ref(boundary.after) };
	if (wraps(from, to))
		ring_visit(search->ring, (struct frame *)from, (struct frame *)to, true, note_wrap,
			   prom_counters);
	prom_counters->seen = frame_ref((struct frame *)to);
	frame_unref(boundary.before);
}

static void find_boundaries(struct prom_counters *prom_counters, struct ring *ring)
{
	struct frame *latest = ring_latest(ring, GRAIN_TICK, UINT64_MAX);

	if (!prom_counters->seen)
		prom_counters->seen = frame_ref(latest);
	struct frame *from = frame_ref(prom_counters->seen);

	ring_visit(ring, from, latest, false, note_piece,
		   &(struct boundary_search){ prom_counters, ring });
	frame_unref(from);
	frame_unref(latest);
}

static void fill_up_to(const struct prom_counters *prom_counters, struct live_eval *eval,
		       const struct frame *to, bool only_energy)
{
	const struct plan *plan = eval->plan;
	struct total *totals = xcalloc(plan->n_outputs, sizeof(*totals));

	for (size_t i = 0;
	     i < prom_counters->n_boundaries && prom_counters->boundaries[i].after->seq < to->seq;
	     i++)
		add_boundary(totals, plan, &eval->query, &prom_counters->boundaries[i]);
	add_frame(totals, plan, &eval->query, to, SIDE_END);
	for (size_t i = 0; i < plan->n_outputs; i++) {
		if (only_energy && !plan->outputs[i].metric->energy)
			continue;
		eval->results[i].count = fmax(totals[i].count, 0);
		eval->results[i].seconds = fmax(totals[i].seconds, 0);
	}
	free(totals);
}

void prom_counters_fill(struct prom_counters *prom_counters, struct live_eval *eval,
			struct ring *ring, struct frame *to)
{
	find_boundaries(prom_counters, ring);
	fill_up_to(prom_counters, eval, to, false);
	if (!eval->coarse_only)
		return;
	struct frame *second = ring_latest(ring, GRAIN_SECOND, to->seq);

	fill_up_to(prom_counters, eval, second, true);
	frame_unref(second);
}

void prom_counters_free(struct prom_counters *prom_counters)
{
	for (size_t i = 0; i < prom_counters->n_boundaries; i++) {
		frame_unref(prom_counters->boundaries[i].before);
		frame_unref(prom_counters->boundaries[i].after);
	}
	free(prom_counters->boundaries);
	frame_unref(prom_counters->seen);
}
