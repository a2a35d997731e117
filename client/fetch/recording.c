/* Puts the intervals of a recording through the formulas of the GPU metrics. */
#include "client/fetch/recording.h"

#include "source/gpu/gpu_metrics.h"
#include "source/gpu/oa_recording.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* The order of the shape's counters. The EU counts follow, as many as the metric set has. */
enum {
	WORD_CLOCK = ROW_COUNTERS,
	WORD_BUSY,
	WORD_EU,
};

struct replay {
	struct oa_recording recording;
	struct series_set *history; /* which has only its points so far */
	struct plan *plan;
	struct delta delta;	/* of the point that is being gathered */
	double elapsed;		/* seconds */
	struct result *results; /* by point, then by output */
	size_t n_results;
};

static size_t count_eu_counters(const struct oa_counters *counters)
{
	if (!counters->active.n)
		return 0;
	if (!counters->occupancy.n)
		return OA_EU_OCCUPIED;
	return counters->stall_reasons ? N_OA_EU_COUNTS + 1 : OA_STALL_REASONS;
}

/* It is not finished yet. */
static struct layout *layout_with(const struct oa_counters *counters)
{
	struct layout *layout = layout_new();
	struct shape *shape = gpu_shape_new(0);

	strset_add(&layout->topology.gpus, "");
	shape_add_counter(shape, GPU_CLOCK_COUNTER, "OA report", 1, true);
	shape_add_counter(shape, GPU_BUSY_COUNTER, "OA report", 1, false);
	for (size_t i = 0; i < count_eu_counters(counters); i++)
		shape_add_counter(shape,
				  i < OA_STALL_REASONS
					  ? gpu_eu_counters[i]
					  : gpu_stall_reason_counters[i - OA_STALL_REASONS],
				  "OA report", 1, false);
	shape_explain(shape, REASON_LOST,
		      "reports were lost, or are so far apart that a counter may have wrapped");
	layout_add_shape(layout, shape);
	catalog_add_builtin(&layout->catalog);
	gpu_metrics_define(layout);
	return layout;
}

static struct layout *make_layout(const struct oa_recording *recording)
{
	const struct oa_metric_set *fullest = &recording->decoder.platform->sets[0];
	struct layout *layout = layout_with(recording->decoder.counters);
	struct layout *possible = layout_with(&fullest->counters);
	char *other_set =
		xasprintf("hwtally cannot take it from the metric set %s; record with -m %s",
			  recording->set, fullest->name);
	struct error err;

	for (size_t i = 0; i < layout->catalog.n_metrics; i++) {
		struct metric *metric = layout->catalog.metrics[i];

		if (!metric->formula)
			metric_refuse(metric, REASON_UNSUPPORTED,
				      catalog_find(&possible->catalog, metric->name)->formula
					      ? other_set
					      : "a recording of this GPU does not hold it");
	}
	free(other_set);
	layout_unref(possible);
	layout_finish(layout, NULL, &err);
	return layout;
}

static void gather(struct replay *replay, const struct oa_interval *interval)
{
	const uint64_t *counts = interval->counts;
	struct delta *delta = &replay->delta;

	delta->seconds += interval->seconds;
	delta->words[interval->lost ? ROW_MISSED_NS : ROW_MEASURED_NS] += interval->seconds * 1e9;
	if (interval->lost)
		delta->reasons[0] = REASON_LOST;
	delta->words[WORD_CLOCK] += (double)counts[OA_CLOCKS];
	if (counts[OA_CLOCKS])
		delta->words[WORD_BUSY] +=
			interval->seconds * (double)counts[OA_BUSY] / (double)counts[OA_CLOCKS];
	/* The last of the stall reasons' counters is the cycles again. */
	for (size_t i = 0; i < replay->plan->layout->n_words - WORD_EU; i++)
		delta->words[WORD_EU + i] += (double)counts[i < N_OA_EU_COUNTS ? i : OA_EU_CYCLES];
}

/* As in the history, an interval belongs to the step that holds its end. */
static int64_t point_time_us(const struct replay *replay)
{
	int64_t end_us = llround(replay->elapsed * 1e6), step_us = replay->history->step_ns / US_NS;

	return step_us ? (end_us + step_us - 1) / step_us * step_us : end_us;
}

static void finish_point(struct replay *replay, int64_t time_us)
{
	struct delta *delta = &replay->delta;
	size_t first = replay->n_results;

	series_set_add_point(replay->history, MIN(time_us, DURATION_MAX_NS / US_NS) * US_NS,
			     delta->seconds);
	for (size_t i = 0; i < replay->plan->n_outputs; i++)
		(void)ARRAY_PUSH(replay->results, replay->n_results);
	/* Two reports can have the same timestamp. */
	if (!delta->reasons[0] && delta->words[ROW_MEASURED_NS] == 0)
		delta->reasons[0] = REASON_UNDEFINED;
	fold(replay->plan, delta, &replay->results[first]);
	memset(delta->words, 0, replay->plan->layout->n_words * sizeof(*delta->words));
	delta->seconds = delta->reasons[0] = 0;
}

static void add_series(const struct replay *replay)
{
	struct series_set *history = replay->history;
	size_t n_series = replay->plan->n_outputs;

	for (size_t i = 0; i < n_series; i++) {
		const struct plan_output *output = &replay->plan->outputs[i];
		struct series *series =
			series_set_add(history, series_of_metric(output->metric, output->scope));

		for (size_t point = 0; point < history->n_points; point++)
			series->results[point] = replay->results[point * n_series + i];
	}
	series_set_explain(history);
	series_set_keep_all(history);
}

static int read_points(struct replay *replay, struct error *err)
{
	bool total = replay->history->kind == SERIES_TOTAL;
	bool pooled = total || replay->history->step_ns, any = false;
	struct oa_interval interval;
	int64_t time_us = 0;
	int status;

	while ((status = oa_recording_next(&replay->recording, &interval, err)) > 0) {
		replay->elapsed += interval.seconds;
		if (any && !total && (!pooled || point_time_us(replay) != time_us))
			finish_point(replay, time_us);
		if (replay->history->n_points == REPLAY_MAX_POINTS)
			return error_mistake(
				err, "bad_step",
				"it has more than %d intervals; give a%s --step, or --total",
				REPLAY_MAX_POINTS, pooled ? " longer" : "");
		gather(replay, &interval);
		time_us = point_time_us(replay);
		any = true;
	}
	if (!any)
		return status;
	finish_point(replay, time_us);
	replay->history->to_ns = llround(fmin(replay->elapsed * 1e9, (double)DURATION_MAX_NS));
	add_series(replay);
	return status;
}

int recording_read(FILE *file, const char *name, const struct history_request *request,
		   struct series_set *out, struct error *err)
{
	struct replay *replay = xzalloc(sizeof(*replay));
	int status = oa_recording_start(&replay->recording, file, err);

	*out = (struct series_set){ .kind = request->total ? SERIES_TOTAL : SERIES_HISTORY,
				    .host = name,
				    .step_ns = request->step_ns };
	replay->history = out;
	if (status == 0) {
		struct layout *layout = make_layout(&replay->recording);

		delta_init(&replay->delta, layout);
		status = plan_new(layout, &request->query, &replay->plan, err);
		layout_unref(layout);
	}
	if (status == 0)
		status = read_points(replay, err);
	free(replay->results);
	delta_free(&replay->delta);
	plan_free(replay->plan);
	free(replay);
	return status;
}
