/* Adds up the stored counts behind each point, and folds them into values. */
#include "store/query/aggregate.h"

#include <math.h>
#include <string.h>

/* Reads one span, from its sums or from its full records. */
struct reader {
	bool sums;
	struct tier_cursor raw, minutes;
	const struct selected_layout *selected; /* NULL if the span cannot be read this way */
	int64_t span;

	uint32_t *columns; /* the words that the plan needs, then the states of its rows */
	size_t n_words, n_columns;
	struct delta delta;
	bool *measured; /* for each row of sums, so far */
	bool uneven;	/* the sums would not give what the CPUs' own rows give */

	struct result *folded;	 /* for each output of the plan */
	long *outputs;		 /* for each series, its output or -1 */
	struct result *absences; /* for each metric picked: why a series of it has no output */
};

struct aggregator {
	struct selection *selection;
	struct reader sums, full;
	const struct reader *last; /* the one that was folded last, or NULL */
};

static void leave_span(struct reader *reader)
{
	free(reader->columns);
	free(reader->measured);
	free(reader->folded);
	free(reader->outputs);
	free(reader->absences);
	delta_free(&reader->delta);
	*reader = (struct reader){ .sums = reader->sums,
				   .raw = reader->raw,
				   .minutes = reader->minutes };
}

static void list_columns(struct reader *reader)
{
	const struct layout *layout = reader->selected->layout;
	size_t n = layout->n_words + layout->n_rows;
	bool *needs = xcalloc(n, sizeof(*needs));

	plan_mark_needs(reader->selected->plan, needs + layout->n_words, needs);
	for (size_t i = 0; i < n; i++) {
		if (needs[i])
			*ARRAY_PUSH(reader->columns, reader->n_columns) =
				(uint32_t)(RECORD_HEAD + i);
		reader->n_words += needs[i] && i < layout->n_words;
	}
	free(needs);

	struct cursor_wants wants = { reader->span, record_columns(layout), reader->columns,
				      reader->n_columns };

	cursor_want(&reader->raw, wants);
	cursor_want(&reader->minutes, wants);
}

static void match_series(struct reader *reader, const struct selection *selection)
{
	const struct selected_layout *selected = reader->selected;

	reader->outputs = xcalloc(selection->n_series, sizeof(*reader->outputs));
	reader->absences = xcalloc(selection->n_picked, sizeof(*reader->absences));
	for (size_t i = 0; i < selection->n_series; i++)
		reader->outputs[i] = -1;
	for (size_t i = 0; i < selected->plan->n_outputs; i++) {
		long series = selection_find(selection, selected, i);

		if (series >= 0)
			reader->outputs[series] = (long)i;
	}
	for (size_t i = 0; i < selection->n_picked; i++) {
		const struct metric *metric =
			catalog_find(&selected->layout->catalog, selection->picked[i]->name);

		if (!metric)
			reader->absences[i] = result_missing(
				REASON_UNSUPPORTED, "it was not configured at that time", 0);
		else if (!metric->compiled)
			reader->absences[i] = result_missing(metric->reason, metric->detail, 0);
		else
			reader->absences[i] = result_missing(REASON_OFFLINE, NULL, 0);
	}
}

static bool enter_span(struct reader *reader, struct selection *selection, int64_t seq)
{
	if (reader->span == seq)
		return reader->selected;
	const struct selected_span *span = selection_span(selection, seq);

	leave_span(reader);
	reader->span = seq;
	if (span && (!reader->sums || span->sums_id))
		reader->selected =
			selection_layout(selection, reader->sums ? span->sums_id : span->layout_id);
	if (!reader->selected)
		return false;

	const struct layout *layout = reader->selected->layout;

	delta_init(&reader->delta, layout);
	if (reader->sums)
		reader->delta.members = xcalloc(layout->n_rows, sizeof(*reader->delta.members));
	reader->measured = xcalloc(layout->n_rows, sizeof(*reader->measured));
	reader->folded = xcalloc(reader->selected->plan->n_outputs, sizeof(*reader->folded));
	list_columns(reader);
	match_series(reader, selection);
	return true;
}

static size_t row_of(const struct reader *reader, size_t i)
{
	return reader->columns[i] - record_state_column(reader->selected->layout, 0);
}

static void clear_delta(struct reader *reader)
{
	reader->delta.seconds = 0;
	reader->uneven = false;
	for (size_t i = 0; i < reader->n_words; i++)
		reader->delta.words[reader->columns[i] - RECORD_HEAD] = 0;
	for (size_t i = reader->n_words; i < reader->n_columns; i++) {
		reader->delta.reasons[row_of(reader, i)] = REASON_NONE;
		reader->measured[row_of(reader, i)] = false;
	}
}

static void add_state(struct reader *reader, size_t row, uint64_t state)
{
	uint8_t reason = (uint8_t)(state & STATE_REASON_MASK);
	double members = (double)(state >> STATE_MEMBERS_SHIFT);

	if (reason != REASON_NONE)
		reader->delta.reasons[row] = reason;
	if (!reader->sums)
		return;
	double *most = &reader->delta.members[row];

	if (!reader->measured[row]) {
		*most = members;
	} else if (reason == REASON_NONE && members != *most) {
		*most = fmax(*most, members);
		reader->uneven = true;
	}
	reader->measured[row] |= reason == REASON_NONE;
	reader->uneven |= (state & STATE_UNEVEN) != 0;
}

/* Adds n records, from the cursor's current one on. */
static void add_records(struct reader *reader, const struct tier_cursor *cursor, size_t n)
{
	for (size_t i = 0; i < reader->n_words; i++) {
		const uint64_t *values = cursor_column(cursor, i);
		double sum = 0;

		for (size_t r = 0; r < n; r++)
			sum += (double)values[r];
		reader->delta.words[reader->columns[i] - RECORD_HEAD] += sum;
	}
	for (size_t i = reader->n_words; i < reader->n_columns; i++) {
		const uint64_t *states = cursor_column(cursor, i);

		for (size_t r = 0; r < n; r++)
			if (r == 0 || states[r] != states[r - 1])
				add_state(reader, row_of(reader, i), states[r]);
	}
}

/* False if this tier no longer has all of it. */
static bool add_piece(struct reader *reader, const struct piece *piece)
{
	struct tier_cursor *cursor = piece->tier == TIER_RAW ? &reader->raw : &reader->minutes;

	for (int64_t seq = piece->seq; seq < piece->end_seq;) {
		const struct stamp *stamps = cursor_seek(cursor, seq);
		size_t n = 0;

		if (!stamps || stamps->seq != seq || stamps->span != piece->span)
			return false;
		while (seq < piece->end_seq && seq < cursor->batch.end_seq)
			seq = stamps[n++].end_seq;
		add_records(reader, cursor, n);
	}
	reader->delta.seconds += piece->seconds;
	return true;
}

/* fold() takes the times of one member, and the counts of all. */
static void average_times(struct reader *reader)
{
	const struct layout *layout = reader->selected->layout;

	for (size_t s = 0; s < layout->n_shapes; s++) {
		const struct shape *shape = layout->shapes[s];

		for (size_t r = 0; r < shape->n_rows; r++) {
			double members = reader->delta.members[shape->first_row + r];

			for (size_t i = 0; i < ROW_COUNTERS && members > 1; i++)
				reader->delta.words[shape_row_word(shape, r) + i] /= members;
		}
	}
}

static bool read_pieces(struct reader *reader, struct selection *selection,
			const struct piece *pieces, size_t n)
{
	if (!enter_span(reader, selection, pieces->span))
		return false;
	clear_delta(reader);
	for (size_t i = 0; i < n; i++)
		if (!add_piece(reader, &pieces[i]))
			return false;
	if (reader->sums)
		average_times(reader);
	return true;
}

void aggregate_merge(struct result *into, const struct result *later, const struct metric *metric)
{
	bool has_two_values = into->seconds > 0 && later->seconds > 0;

	result_merge(into, later);
	if (has_two_values && metric->compiled && !metric->compiled->linear)
		into->flags |= 1U << FLAG_ESTIMATED;
}

static void merge_result(const struct aggregator *aggregator, size_t series, struct result *into,
			 const struct result *result)
{
	if (into->span > 0)
		aggregate_merge(into, result, aggregator->selection->series[series].output->metric);
	else
		*into = *result;
}

static void fold_reader(struct aggregator *aggregator, struct reader *reader,
			struct result *results, size_t stride)
{
	const struct selection *selection = aggregator->selection;

	aggregator->last = reader;
	fold(reader->selected->plan, &reader->delta, reader->folded);
	for (size_t i = 0; i < selection->n_series; i++) {
		struct result *result = reader->outputs[i] >= 0
						? &reader->folded[reader->outputs[i]]
						: &reader->absences[selection->series[i].rank];

		result->span = reader->delta.seconds;
		if (reader->uneven && result->reason == REASON_NONE)
			result->flags |= 1U << FLAG_ESTIMATED;
		merge_result(aggregator, i, &results[i * stride], result);
	}
}

/* Uneven sums serve only once the CPUs' rows have expired. */
void aggregator_add(struct aggregator *aggregator, const struct piece *pieces, size_t n,
		    struct result *results, size_t stride)
{
	struct selection *selection = aggregator->selection;
	bool has_sums = read_pieces(&aggregator->sums, selection, pieces, n);

	aggregator->last = NULL;
	if ((!has_sums || aggregator->sums.uneven) &&
	    read_pieces(&aggregator->full, selection, pieces, n)) {
		fold_reader(aggregator, &aggregator->full, results, stride);
	} else if (has_sums) {
		fold_reader(aggregator, &aggregator->sums, results, stride);
	} else if (n > 1) {
		for (size_t i = 0; i < n; i++)
			aggregator_add(aggregator, &pieces[i], 1, results, stride);
	} else {
		struct result lost = result_missing(REASON_LOST, "it expired while it was read",
						    pieces->seconds);

		for (size_t i = 0; i < selection->n_series; i++)
			merge_result(aggregator, i, &results[i * stride], &lost);
	}
}

const struct plan_output *aggregator_output(const struct aggregator *aggregator, size_t series)
{
	const struct reader *reader = aggregator->last;

	if (!reader || reader->outputs[series] < 0)
		return NULL;
	return &reader->selected->plan->outputs[reader->outputs[series]];
}

static struct result nothing_recorded(const struct bucket *point,
				      const struct selected_series *series)
{
	const struct metric *metric = series->output->metric;

	if (!metric->compiled)
		return result_missing(metric->reason, metric->detail, 0);
	if (point->covered)
		return result_missing(
			REASON_WAITING,
			"the step is shorter than what is stored, which ends in a later step", 0);
	return result_missing(
		REASON_OFFLINE,
		"nothing is stored for that time: the daemon was not recording, or its "
		"records have expired",
		0);
}

static void open_reader(struct reader *reader, bool sums, struct pager *pager)
{
	*reader = (struct reader){ .sums = sums };
	cursor_init(&reader->raw, pager->db, sums ? TIER_RAW_SUMS : TIER_RAW, pager);
	cursor_init(&reader->minutes, pager->db, sums ? TIER_MINUTE_SUMS : TIER_MINUTES, pager);
}

static void close_reader(struct reader *reader)
{
	leave_span(reader);
	cursor_free(&reader->raw);
	cursor_free(&reader->minutes);
}

struct aggregator *aggregator_new(struct selection *selection, struct pager *pager)
{
	struct aggregator *aggregator = xzalloc(sizeof(*aggregator));

	aggregator->selection = selection;
	open_reader(&aggregator->sums, true, pager);
	open_reader(&aggregator->full, false, pager);
	return aggregator;
}

void aggregator_free(struct aggregator *aggregator)
{
	if (!aggregator)
		return;
	close_reader(&aggregator->sums);
	close_reader(&aggregator->full);
	free(aggregator);
}

struct result *aggregate_buckets(const struct buckets *buckets, struct selection *selection,
				 struct pager *pager)
{
	struct database *db = pager->db;
	const struct piece *pieces = buckets->pieces;
	struct aggregator *aggregator = aggregator_new(selection, pager);
	struct result *results = xcalloc(selection->n_series * buckets->n_points, sizeof(*results));

	for (size_t i = 0; i < selection->n_series; i++)
		for (size_t point = 0; point < buckets->n_points; point++)
			results[i * buckets->n_points + point] =
				nothing_recorded(&buckets->points[point], &selection->series[i]);
	for (size_t first = 0, end = 0; first < buckets->n_pieces && db->status == 0; first = end) {
		while (end < buckets->n_pieces && pieces[end].point == pieces[first].point &&
		       pieces[end].span == pieces[first].span)
			end++;
		aggregator_add(aggregator, &pieces[first], end - first,
			       &results[pieces[first].point], buckets->n_points);
	}
	aggregator_free(aggregator);
	return results;
}
