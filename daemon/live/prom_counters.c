/* The counters of /metrics, carried across changes of layout and wraps of the totals. */
#include "daemon/live/prom_counters.h"

#include "format/prometheus.h"

#include <math.h>
#include <string.h>

struct total {
	double count, seconds;
};

struct prom_offset {
	struct total total;
	char *device; /* the key of the named device that the series is of, or NULL */
};

/* Of the time that a layout's formulas hold for. */
enum side {
	SIDE_END = 1,
	SIDE_START = -1,
};

static void offsets_free(struct prom_offsets *offsets)
{
	ARRAY_FOR_EACH(offset, offsets->list, offsets->series.n)
		free(offset->device);
	free(offsets->list);
	strset_free(&offsets->series);
}

static void offsets_add(struct prom_offsets *offsets, const char *series, const char *device,
			struct total total)
{
	size_t n = offsets->series.n, index = strset_add(&offsets->series, series);

	if (index == n)
		*ARRAY_PUSH(offsets->list, n) = (struct prom_offset){ .device = xstrdup(device) };
	offsets->list[index].total.count += total.count;
	offsets->list[index].total.seconds += total.seconds;
}

/*
 * Drops the offsets that cancel out, as most do, and those of named devices that the layout lacks.
 * If such a device returns, its counters begin at 0.
 */
static void offsets_prune(struct prom_offsets *offsets, const struct layout *layout)
{
	struct prom_offsets kept = { .seq = offsets->seq };

	for (size_t i = 0; i < offsets->series.n; i++) {
		const struct prom_offset *offset = &offsets->list[i];

		if ((offset->total.count != 0 || fabs(offset->total.seconds) > 1e-6) &&
		    (!offset->device || strset_has(&layout->topology.devices, offset->device)))
			offsets_add(&kept, offsets->series.list[i], offset->device, offset->total);
	}
	offsets_free(offsets);
	*offsets = kept;
}

/* A device goes by its key, since its number may change. For free(). */
static char *name_series(const struct layout *layout, const struct metric *metric, enum level level,
			 int id)
{
	const char *key = topology_device_key(&layout->topology, level, id);

	return key ? xasprintf("%s %s", metric->name, key)
		   : xasprintf("%s %s%d", metric->name, level_name(level), id);
}

static bool is_counter(const struct metric *metric)
{
	return metric->compiled && metric->kind != METRIC_TERM && prometheus_family(metric).counter;
}

static struct total total_of(const struct plan_output *output, const struct delta *delta)
{
	return (struct total){ .count = fold_output(output, delta).count,
			       .seconds = exposition_measured_seconds(output, delta) };
}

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

/* Every counter, at each level that holds what it is measured on. */
static struct plan *plan_counters(struct layout *layout)
{
	const struct scope whole = { 0 };
	struct plan *plan = plan_for_metrics(layout, NULL, 0, LEVEL_NODE, &whole);

	for (size_t i = 0; i < layout->catalog.n_metrics; i++) {
		const struct metric *metric = layout->catalog.metrics[i];

		for (enum level by = 0; by < N_LEVELS && is_counter(metric); by++)
			if (level_join(metric->level, by) == by)
				plan_add_metrics(plan, &metric, 1, by, &whole);
	}
	return plan;
}

/* Adds or takes off a frame's totals, by its own formulas. */
static void add_frame(struct prom_offsets *offsets, const struct frame *frame, enum side side)
{
	struct layout *layout = frame->layout;
	struct plan *plan = plan_counters(layout);
	struct delta delta;

	delta_init(&delta, layout);
	delta_between(&delta, NULL, frame);
	if (side == SIDE_START)
		count_new_rows_in(&delta, layout);
	ARRAY_FOR_EACH(output, plan->outputs, plan->n_outputs) {
		char *series = name_series(layout, output->metric, output->level, output->id);
		struct total total = total_of(output, &delta);

		offsets_add(
			offsets, series,
			output->level == LEVEL_DEVICE
				? topology_device_key(&layout->topology, LEVEL_DEVICE, output->id)
				: NULL,
			(struct total){ .count = (double)side * total.count,
					.seconds = (double)side * total.seconds });
		free(series);
	}
	delta_free(&delta);
	plan_free(plan);
}

/* The frames are the two sides of a change of layout, or of a wrap. */
static void note_jump(struct prom_counters *prom_counters, const struct frame *before,
		      const struct frame *after, uint64_t seq)
{
	struct prom_offsets *offsets = ARRAY_PUSH(prom_counters->recent, prom_counters->n_recent);

	*offsets = (struct prom_offsets){ .seq = seq };
	add_frame(offsets, before, SIDE_END);
	add_frame(offsets, after, SIDE_START);
	offsets_prune(offsets, after->layout);
	for (struct prom_offsets *older = prom_counters->recent; older < offsets; older++)
		offsets_prune(older, after->layout);
	offsets_prune(&prom_counters->settled, after->layout);
}

/* A gauge's total may wrap within hours, but no counter rests on one. */
static bool wraps(const struct frame *from, const struct frame *to)
{
	for (size_t s = 0; s < to->layout->n_shapes; s++) {
		const struct shape *shape = to->layout->shapes[s];
		size_t width = ROW_COUNTERS + shape->n_counters;

		for (size_t i = 0; i < shape->n_rows * width; i++)
			if (to->words[shape->first_word + i] < from->words[shape->first_word + i] &&
			    (i % width < ROW_COUNTERS ||
			     !shape->counters[i % width - ROW_COUNTERS].gauge))
				return true;
	}
	return false;
}

/* A socket's energy wraps after 99 days at 500 W. In a sum, that would be no clean reset to 0. */
static void note_wrap(void *prom_counters, const struct frame *from, const struct frame *to)
{
	if (!wraps(from, to))
		return;
	struct frame *before = frame_copy(to), *after = frame_copy(to);

	for (size_t i = 0; i < to->layout->n_words; i++) {
		if (to->words[i] < from->words[i]) {
			before->words[i] = UINT64_MAX;
			after->words[i] = 0;
		}
	}
	note_jump(prom_counters, before, after, from->seq);
	frame_unref(before);
	frame_unref(after);
}

struct jump_search {
	struct prom_counters *prom_counters;
	struct ring *ring;
};

static void note_piece(void *context, const struct frame *from, const struct frame *to)
{
	const struct jump_search *search = context;
	struct prom_counters *prom_counters = search->prom_counters;
	struct frame *before = prom_counters->seen;

	if (from->layout->id != before->layout->id)
		note_jump(prom_counters, before, from, from->seq);
	if (wraps(from, to))
		ring_visit(search->ring, (struct frame *)from, (struct frame *)to, true, note_wrap,
			   prom_counters);
	prom_counters->seen = frame_ref((struct frame *)to);
	frame_unref(before);
}

static void find_jumps(struct prom_counters *prom_counters, struct ring *ring)
{
	struct frame *latest = ring_latest(ring, GRAIN_TICK, UINT64_MAX);

	if (!prom_counters->seen)
		prom_counters->seen = frame_ref(latest);
	struct frame *from = frame_ref(prom_counters->seen);

	ring_visit(ring, from, latest, false, note_piece,
		   &(struct jump_search){ prom_counters, ring });
	frame_unref(from);
	frame_unref(latest);
}

/* No reader will ask for a frame before this seq again. */
static void settle(struct prom_counters *prom_counters, uint64_t seq)
{
	size_t n = 0;

	for (; n < prom_counters->n_recent && prom_counters->recent[n].seq < seq; n++) {
		struct prom_offsets *offsets = &prom_counters->recent[n];

		for (size_t i = 0; i < offsets->series.n; i++)
			offsets_add(&prom_counters->settled, offsets->series.list[i],
				    offsets->list[i].device, offsets->list[i].total);
		offsets_free(offsets);
	}
	if (!n)
		return;
	prom_counters->n_recent -= n;
	memmove(prom_counters->recent, prom_counters->recent + n,
		prom_counters->n_recent * sizeof(*prom_counters->recent));
}

static void add_offset(struct total *total, const struct prom_offsets *offsets, const char *series)
{
	size_t index = strset_find(&offsets->series, series);

	if (index != SIZE_MAX) {
		total->count += offsets->list[index].total.count;
		total->seconds += offsets->list[index].total.seconds;
	}
}

/* The offset of one thing at a level, for a frame. */
static struct total offset_at(const struct prom_counters *prom_counters, const struct frame *frame,
			      const struct metric *metric, enum level level, int id)
{
	char *series = name_series(frame->layout, metric, level, id);
	struct total total = { 0 };

	add_offset(&total, &prom_counters->settled, series);
	ARRAY_FOR_EACH(offsets, prom_counters->recent, prom_counters->n_recent)
		if (offsets->seq < frame->seq)
			add_offset(&total, offsets, series);
	free(series);
	return total;
}

/* A narrow scope's sum is of CPUs or devices that no level holds, so it adds up their offsets. */
static struct total offset_of(const struct prom_counters *prom_counters, const struct frame *frame,
			      const struct plan_output *output, bool narrow)
{
	const struct metric *metric = output->metric;
	struct total sum = { .seconds = -INFINITY };

	if (!narrow || output->level == metric->level)
		return offset_at(prom_counters, frame, metric, output->level, output->id);
	ARRAY_FOR_EACH(term, output->value.terms, output->value.n) {
		if (term > output->value.terms && term->entity == term[-1].entity)
			continue;
		struct total part =
			offset_at(prom_counters, frame, metric, metric->level, term->entity);

		sum.count += part.count;
		sum.seconds = fmax(sum.seconds, part.seconds);
	}
	return sum;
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

/* The wanted plan's counters in another layout, as just after a change. */
static struct plan *plan_alike(const struct live_eval *eval, struct layout *layout)
{
	const struct query *query = &eval->query;
	struct plan *plan = plan_for_metrics(layout, NULL, 0, query->by, &query->scope);

	ARRAY_FOR_EACH(output, eval->plan->outputs, eval->plan->n_outputs) {
		if (output > eval->plan->outputs && output->metric == output[-1].metric)
			continue;
		const struct metric *metric = catalog_find(&layout->catalog, output->metric->name);

		if (metric)
			plan_add_metrics(plan, &metric, 1,
					 output->level == LEVEL_DEVICE ? LEVEL_DEVICE : query->by,
					 &query->scope);
	}
	return plan;
}

static void fill_up_to(const struct prom_counters *prom_counters, struct live_eval *eval,
		       const struct frame *to, bool only_energy)
{
	const struct plan *wanted = eval->plan;
	struct plan *own =
		to->layout->id == wanted->layout->id ? NULL : plan_alike(eval, to->layout);
	bool has_offsets = prom_counters->settled.series.n || prom_counters->n_recent;
	struct delta delta;

	delta_init(&delta, to->layout);
	delta_between(&delta, NULL, to);
	for (size_t i = 0; i < wanted->n_outputs; i++) {
		const struct plan_output *output = &wanted->outputs[i];
		struct total total = { 0 }, offset = { 0 };

		if (only_energy && !output->metric->energy)
			continue;
		if (own) {
			long found = find_output(own, wanted, output, i);

			output = found < 0 ? NULL : &own->outputs[found];
		}
		if (output && is_counter(output->metric)) {
			total = total_of(output, &delta);
			if (has_offsets)
				offset = offset_of(prom_counters, to, output,
						   eval->query.scope.narrow);
		}
		eval->results[i].count = fmax(total.count + offset.count, 0);
		eval->results[i].seconds = fmax(total.seconds + offset.seconds, 0);
	}
	delta_free(&delta);
	plan_free(own);
}

void prom_counters_fill(struct prom_counters *prom_counters, struct live_eval *eval,
			struct ring *ring, struct frame *to)
{
	struct frame *second = ring_latest(ring, GRAIN_SECOND, to->seq);

	find_jumps(prom_counters, ring);
	settle(prom_counters, second->seq);
	fill_up_to(prom_counters, eval, to, false);
	if (eval->coarse_only)
		fill_up_to(prom_counters, eval, second, true);
	frame_unref(second);
}

void prom_counters_free(struct prom_counters *prom_counters)
{
	ARRAY_FOR_EACH(offsets, prom_counters->recent, prom_counters->n_recent)
		offsets_free(offsets);
	free(prom_counters->recent);
	offsets_free(&prom_counters->settled);
	frame_unref(prom_counters->seen);
}
