/*
 * Finds the extremes of each point. A whole minute comes from the extremes that were kept for it if
 * those answer the query, and otherwise from its raw records.
 */
#include "store/query/extremes.h"

#include "store/minute_extremes.h"

#include <math.h>
#include <string.h>

#define NOT_KEPT                                                                                   \
	"the intervals of that time have expired, and no minimum or maximum was kept for this "    \
	"scope"
#define TOO_FINE "it was kept for intervals so short that only an operator may see them"

/* Where the minutes of the current span keep the extremes of a series. */
struct kept_series {
	int64_t id; /* in the table series; 0 if none are kept */
	bool of_device;
};

struct search {
	const struct history_request *request;
	const struct buckets *buckets;
	struct selection *selection;
	struct aggregator *aggregator;
	struct record_finder records;
	struct result *results; /* a value is NaN until an interval gives one */

	/* For each series, its value in the minute and in the window that are being read. */
	struct result *minute, *window;
	int64_t window_us; /* the window's end; 0 before the first */
	size_t window_point;

	struct kept_series *kept;
	int64_t kept_span;
	bool has_lengths; /* the database has the table minute_extremes */
};

static void offer(struct search *search, size_t series, size_t point, const struct result *part)
{
	struct result *best = &search->results[series * search->buckets->n_points + point];
	double sign = search->request->statistic == STATISTIC_MAX ? 1 : -1;

	if (best->reason || part->reason || sign * part->value <= sign * best->value)
		return;
	best->value = part->value;
	best->flags = part->flags;
}

static void offer_all(struct search *search, size_t point, const struct result *parts)
{
	for (size_t i = 0; i < search->selection->n_series; i++)
		offer(search, i, point, &parts[i]);
}

static void close_window(struct search *search)
{
	if (search->window_us)
		offer_all(search, search->window_point, search->window);
	memset(search->window, 0, search->selection->n_series * sizeof(*search->window));
}

static void add_record(struct search *search, enum tier tier, const struct stamp *stamp,
		       struct result *into)
{
	const struct piece piece = { .tier = tier,
				     .span = stamp->span,
				     .seq = stamp->seq,
				     .end_seq = stamp->end_seq,
				     .seconds = (double)stamp->length_ns / 1e9 };

	aggregator_add(search->aggregator, &piece, 1, into, 1);
}

/*
 * A window is one interval. For a reader who is held to a floor, it is all the intervals that count
 * as ending at one time, so an extreme tells no more than the means at the least step do. Returns
 * false if a raw record has expired.
 */
static bool search_raw(struct search *search, int64_t seq, int64_t end_seq, size_t point)
{
	int64_t floor_us = search->buckets->floor_us;

	while (seq < end_seq) {
		const struct stamp *found = record_finder_next(&search->records, TIER_RAW, seq);

		if (!found || found->seq != seq)
			return false;
		struct stamp stamp = stamp_round_to_floor(*found, floor_us);

		if (!floor_us || stamp.last_us != search->window_us)
			close_window(search);
		search->window_us = stamp.last_us;
		search->window_point = point;
		add_record(search, TIER_RAW, &stamp, search->window);
		seq = stamp.end_seq;
	}
	return true;
}

static void withhold(struct search *search, size_t series, size_t point, enum reason reason,
		     const char *detail)
{
	struct result *result = &search->results[series * search->buckets->n_points + point];

	if (!result->reason)
		*result = result_missing(reason, detail, result->span);
}

static void withhold_all(struct search *search, size_t point)
{
	for (size_t i = 0; i < search->selection->n_series; i++)
		withhold(search, i, point, REASON_LOST, NOT_KEPT);
}

/* The key of the one device that an output is about, or NULL. */
static const char *sole_device(const struct selection *selection, const struct plan_output *output)
{
	const struct plan_terms *terms = &output->value;

	if (!terms->n || terms->terms[0].entity != terms->terms[terms->n - 1].entity)
		return NULL;
	return topology_device_key(&selection->all, output->metric->level, terms->terms->entity);
}

/* Call it once the aggregator has read a record of the span. */
static void find_kept_series(struct search *search, int64_t span)
{
	if (search->kept_span == span)
		return;
	search->kept_span = span;
	for (size_t i = 0; i < search->selection->n_series; i++) {
		const struct plan_output *output = aggregator_output(search->aggregator, i);
		const char *device = output && strcmp(output->scope, "node") != 0
					     ? sole_device(search->selection, output)
					     : NULL;

		search->kept[i] = (struct kept_series){ .of_device = device != NULL };
		if (output)
			search->kept[i].id = minute_series_find(
				search->selection->db, output->metric, device ?: output->scope);
	}
}

/* An interval that is too short for the reader must not show through the minute's extremes. */
static bool is_too_fine(const struct search *search, const struct metric *metric,
			const struct stamp *minute, const struct extremes *lengths)
{
	const struct history_request *request = search->request;
	int64_t floor_ns = metric->energy && request->min_energy_step_ns
				   ? request->min_energy_step_ns
				   : request->min_step_ns;

	if (lengths)
		return intervals_are_below_floor(lengths->min, 1, floor_ns / US_NS);
	return intervals_are_below_floor((double)minute->length_ns / 1e9,
					 minute->end_seq - minute->seq, floor_ns / US_NS);
}

/*
 * Turns a series' mean over a minute into its extreme, or says why that cannot be done. lengths is
 * NULL for a minute that has no rows in minute_extremes.
 */
static enum reason take_kept(struct search *search, size_t series, const struct stamp *minute,
			     const struct extremes *lengths)
{
	const struct metric *metric = search->selection->series[series].output->metric;
	const struct kept_series *kept = &search->kept[series];
	struct result *part = &search->minute[series];
	struct extremes extremes = { .min = part->value, .max = part->value };
	struct database *db = search->selection->db;

	if (!kept->id || (kept->of_device && !lengths))
		return REASON_LOST;
	if (kept->of_device)
		minute_extremes_read(db, minute->seq, kept->id, &extremes); /* or it was steady */
	else if (!minute_values_read(db, minute->seq, kept->id, &extremes))
		return REASON_LOST;
	if (is_too_fine(search, metric, minute, lengths))
		return REASON_DENIED;
	part->value = search->request->statistic == STATISTIC_MAX ? extremes.max : extremes.min;
	if (isnan(part->value))
		part->reason = REASON_UNDEFINED;
	else if (metric->share && fabs(part->value - 0.5) > 0.5)
		part->flags |= 1U << FLAG_IMPLAUSIBLE; /* the fold clamps all other shares */
	return REASON_NONE;
}

static bool has_raw(struct search *search, const struct stamp *minute)
{
	const struct stamp *raw = record_finder_next(&search->records, TIER_RAW, minute->seq);

	return raw && raw->seq == minute->seq;
}

static void search_minute(struct search *search, const struct stamp *minute, size_t point)
{
	struct extremes lengths;

	memset(search->minute, 0, search->selection->n_series * sizeof(*search->minute));
	add_record(search, TIER_MINUTES, minute, search->minute);
	find_kept_series(search, minute->span);
	bool has_lengths =
		search->has_lengths && minute_extremes_read(search->selection->db, minute->seq,
							    MINUTE_SERIES_OF_LENGTHS, &lengths);

	for (size_t i = 0; i < search->selection->n_series; i++) {
		enum reason reason =
			search->minute[i].reason
				? REASON_NONE
				: take_kept(search, i, minute, has_lengths ? &lengths : NULL);

		if (reason && has_raw(search, minute)) {
			if (!search_raw(search, minute->seq, minute->end_seq, point))
				withhold_all(search, point);
			return;
		}
		if (reason)
			withhold(search, i, point, reason,
				 reason == REASON_DENIED ? TOO_FINE : NOT_KEPT);
	}
	offer_all(search, point, search->minute);
}

/* False if a record has expired since the points were planned. */
static bool search_piece(struct search *search, const struct piece *piece)
{
	if (piece->tier == TIER_RAW)
		return search_raw(search, piece->seq, piece->end_seq, piece->point);
	for (int64_t seq = piece->seq; seq < piece->end_seq;) {
		const struct stamp *found = record_finder_next(&search->records, TIER_MINUTES, seq);

		if (!found || found->seq != seq)
			return false;
		struct stamp minute = *found;

		search_minute(search, &minute, piece->point);
		seq = minute.end_seq;
	}
	return true;
}

void extremes_replace_means(struct result *results, const struct history_request *request,
			    const struct buckets *buckets, struct selection *selection,
			    struct pager *pager)
{
	size_t n_results = selection->n_series * buckets->n_points;
	struct search search = {
		.request = request,
		.buckets = buckets,
		.selection = selection,
		.aggregator = aggregator_new(selection, pager),
		.results = results,
		.minute = xcalloc(selection->n_series, sizeof(*search.minute)),
		.window = xcalloc(selection->n_series, sizeof(*search.window)),
		.kept = xcalloc(selection->n_series, sizeof(*search.kept)),
		.has_lengths = minute_extremes_exist(pager->db),
	};

	record_finder_init(&search.records, pager, selection_allows_sums(selection->query));
	ARRAY_FOR_EACH(result, results, n_results)
		result->value = NAN;
	for (size_t i = 0; i < buckets->n_pieces && pager->db->status == 0; i++)
		if (!search_piece(&search, &buckets->pieces[i]))
			withhold_all(&search, buckets->pieces[i].point);
	close_window(&search);
	ARRAY_FOR_EACH(result, results, n_results)
		if (!result->reason && isnan(result->value))
			*result = result_missing(REASON_UNDEFINED,
						 "no single interval of that time has a value",
						 result->span);
	record_finder_free(&search.records);
	aggregator_free(search.aggregator);
	free(search.minute);
	free(search.window);
	free(search.kept);
}
