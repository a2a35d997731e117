/* The counters of /metrics, carried across changes of layout and wraps of the totals. */
#include "daemon/live/prom_counters.h"

#include "format/prometheus.h"

#include <math.h>

/* The two sides of a change of layout, or a wrap, at which some total would jump. */
struct seam {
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
		long found = plan_find(plan, output->metric->name, output->scope, hint);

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

static void add_seam(struct total *totals, const struct plan *plan, const struct query *query,
		     const struct seam *seam)
{
	add_frame(totals, plan, query, seam->before, SIDE_END);
	add_frame(totals, plan, query, seam->after, SIDE_START);
}

/* Whether the seam matters to any counter of a layout. Most changes leave all as they are. */
static bool jumps(const struct seam *seam, struct layout *layout)
{
	const struct query node = { .by = LEVEL_NODE };
	struct plan *plan = exposition_plan(layout, node.by, &node.scope);
	struct total *totals = xcalloc(plan->n_outputs, sizeof(*totals));
	bool jumped = false;

	add_seam(totals, plan, &node, seam);
	for (size_t i = 0; i < plan->n_outputs; i++)
		jumped |= totals[i].count != 0;
	free(totals);
	plan_free(plan);
	return jumped;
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
	struct seam seam = { frame_copy(to), frame_copy(to) };

	for (size_t i = 0; i < to->layout->n_words; i++) {
		if (to->words[i] < from->words[i]) {
			seam.before->words[i] = UINT64_MAX;
			seam.after->words[i] = 0;
		}
	}
	seam.after->seq = from->seq;
	*ARRAY_PUSH(prom_counters->seams, prom_counters->n_seams) = seam;
}

struct search {
	struct prom_counters *prom_counters;
	struct ring *ring;
};

static void note_piece(void *context, const struct frame *from, const struct frame *to)
{
	const struct search *search = context;
	struct prom_counters *prom_counters = search->prom_counters;
	struct seam seam = { prom_counters->seen, (struct frame *)from };

	if (from->layout->id != seam.before->layout->id &&
	    (jumps(&seam, seam.before->layout) || jumps(&seam, from->layout)))
		*ARRAY_PUSH(prom_counters->seams, prom_counters->n_seams) =
			(struct seam){ frame_ref(seam.before), frame_ref(seam.after) };
	if (wraps(from, to))
		ring_visit(search->ring, (struct frame *)from, (struct frame *)to, true, note_wrap,
			   prom_counters);
	prom_counters->seen = frame_ref((struct frame *)to);
	frame_unref(seam.before);
}

static void find_seams(struct prom_counters *prom_counters, struct ring *ring)
{
	struct frame *latest = ring_latest(ring, GRAIN_TICK, UINT64_MAX);

	if (!prom_counters->seen)
		prom_counters->seen = frame_ref(latest);
	struct frame *from = frame_ref(prom_counters->seen);

	ring_visit(ring, from, latest, false, note_piece, &(struct search){ prom_counters, ring });
	frame_unref(from);
	frame_unref(latest);
}

static void fill_up_to(const struct prom_counters *prom_counters, struct live_eval *view,
		       const struct frame *to, bool only_energy)
{
	const struct plan *plan = view->plan;
	struct total *totals = xcalloc(plan->n_outputs, sizeof(*totals));

	for (size_t i = 0;
	     i < prom_counters->n_seams && prom_counters->seams[i].after->seq < to->seq; i++)
		add_seam(totals, plan, &view->query, &prom_counters->seams[i]);
	add_frame(totals, plan, &view->query, to, SIDE_END);
	for (size_t i = 0; i < plan->n_outputs; i++) {
		if (only_energy && !plan->outputs[i].metric->energy)
			continue;
		view->results[i].count = fmax(totals[i].count, 0);
		view->results[i].seconds = fmax(totals[i].seconds, 0);
	}
	free(totals);
}

void prom_counters_fill(struct prom_counters *prom_counters, struct live_eval *view,
			struct ring *ring, struct frame *to)
{
	find_seams(prom_counters, ring);
	fill_up_to(prom_counters, view, to, false);
	if (!view->coarse_only)
		return;
	struct frame *second = ring_latest(ring, GRAIN_SECOND, to->seq);

	fill_up_to(prom_counters, view, second, true);
	frame_unref(second);
}

void prom_counters_free(struct prom_counters *prom_counters)
{
	for (size_t i = 0; i < prom_counters->n_seams; i++) {
		frame_unref(prom_counters->seams[i].before);
		frame_unref(prom_counters->seams[i].after);
	}
	free(prom_counters->seams);
	frame_unref(prom_counters->seen);
}
