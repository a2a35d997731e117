/* A finished answer from the history, as JSON or CSV. */
#include "store/query/history_format.h"

#include "base/json_writer.h"
#include "format/csv.h"

#include <math.h>
#include <sys/param.h>

static const struct result *results_of(const struct answer *answer, size_t series)
{
	return &answer->results[series * answer->timeline.n_points];
}

static struct timestamp_text time_of(const struct point *point)
{
	return timestamp_format(MIN(point->time_us, RECORD_MAX_US) * US_NS);
}

static void add_value(struct text *out, const struct result *result)
{
	json_add_value(out, result->value);
}

static void add_seconds(struct text *out, const struct result *result)
{
	json_add_value(out, result->seconds);
}

static void add_coverage(struct text *out, const struct result *result)
{
	json_add_value(out, result->coverage);
}

static void add_reason(struct text *out, const struct result *result)
{
	text_add_json(out, result->reason ? reason_name(result->reason) : NULL);
}

static void add_list(struct text *out, const char *key, const struct result *results, size_t n,
		     void (*add)(struct text *out, const struct result *result))
{
	json_add_name(out, key);
	text_add(out, "[");
	for (size_t i = 0; i < n; i++) {
		text_add(out, i ? "," : "");
		add(out, &results[i]);
	}
	text_add(out, "]");
}

/* Those that any of its values has. */
static void add_flags(struct text *out, const struct result *results, size_t n)
{
	unsigned int flags = 0;

	for (size_t i = 0; i < n; i++)
		flags |= results[i].flags;
	flags_add_json(out, flags);
}

/* For a series without any value: the last reason that was recorded says most. */
static void add_explanation(struct text *out, const struct metric *metric,
			    const struct result *results, size_t n)
{
	struct result why = { .reason = metric->reason, .detail = metric->detail };

	for (size_t i = 0; i < n; i++) {
		if (!results[i].reason)
			return;
		if (results[i].span > 0 || !why.reason)
			why = results[i];
	}
	if (why.reason) {
		json_add_string(out, "reason", reason_name(why.reason));
		json_add_string(out, "detail", why.detail);
	}
}

static void add_json_series(const struct answer *answer, size_t series, struct text *out)
{
	const struct plan_output *output = answer->selection.series[series].output;
	const struct result *results = results_of(answer, series);
	size_t n = answer->timeline.n_points;

	text_add(out, "{\"metric\":");
	text_add_json(out, output->metric->name);
	json_add_string(out, "scope", output->scope);
	if (output->level == LEVEL_GPU && (size_t)output->id < answer->selection.gpus.n_gpus)
		json_add_string(out, "address", answer->selection.gpus.gpus[output->id]);
	json_add_string(out, "unit", output->metric->unit);
	json_add_bool(out, "additive", output->metric->additive);
	add_list(out, "values", results, n, add_value);
	add_list(out, "seconds", results, n, add_seconds);
	add_list(out, "coverage", results, n, add_coverage);
	add_list(out, "reasons", results, n, add_reason);
	add_flags(out, results, n);
	add_explanation(out, output->metric, results, n);
	if (answer->request->total && output->metric->additive)
		json_add_number(out, "count", results->reason ? NAN : results->count);
	text_add(out, "}");
}

static void add_json(const struct answer *answer, struct text *out)
{
	const struct buckets *timeline = &answer->timeline;

	text_add(out, "{\"host\":");
	text_add_json(out, answer->host);
	json_add_string(out, "from", timestamp_format(answer->request->from_ns).text);
	json_add_string(out, "to", timestamp_format(answer->request->to_ns).text);
	json_add_number(out, "step", timeline->step_us ? (double)timeline->step_us / 1e6 : NAN);
	text_add(out, ",\"times\":[");
	for (size_t i = 0; i < timeline->n_points; i++) {
		text_add(out, i ? ",\"" : "\"");
		text_add(out, time_of(&timeline->points[i]).text);
		text_add(out, "\"");
	}
	text_add(out, "],\"seconds\":[");
	for (size_t i = 0; i < timeline->n_points; i++) {
		text_add(out, i ? "," : "");
		json_add_value(out, timeline->points[i].seconds);
	}
	text_add(out, "],\"series\":[");
	for (size_t i = 0; i < answer->selection.n_series; i++) {
		text_add(out, i ? "," : "");
		add_json_series(answer, i, out);
	}
	text_add(out, "]}\n");
}

static void add_wide_csv(const struct answer *answer, struct text *out)
{
	const struct selection *selection = &answer->selection;

	text_add(out, CSV_WIDE_START);
	for (size_t i = 0; i < selection->n_series; i++) {
		const struct plan_output *output = selection->series[i].output;

		csv_add_column(out, output->metric->name, output->scope, output->metric->unit);
	}
	text_add(out, CSV_END);
	for (size_t point = 0; point < answer->timeline.n_points; point++) {
		text_add(out, time_of(&answer->timeline.points[point]).text);
		csv_add_number(out, answer->timeline.points[point].seconds);
		for (size_t i = 0; i < selection->n_series; i++)
			csv_add_number(out, results_of(answer, i)[point].value);
		text_add(out, CSV_END);
	}
}

static void add_long_csv(const struct answer *answer, struct text *out)
{
	text_add(out, CSV_LONG_HEADER);
	for (size_t point = 0; point < answer->timeline.n_points; point++) {
		struct timestamp_text time = time_of(&answer->timeline.points[point]);

		for (size_t i = 0; i < answer->selection.n_series; i++) {
			const struct plan_output *output = answer->selection.series[i].output;
			const struct result *result = &results_of(answer, i)[point];
			char *flags = flags_join(result->flags, " ");

			csv_add_long_row(out, &(struct csv_reading){
						      .time = time.text,
						      .host = answer->host,
						      .metric = output->metric->name,
						      .scope = output->scope,
						      .unit = output->metric->unit,
						      .reason = reason_name(result->reason),
						      .flags = flags,
						      .seconds = result->seconds,
						      .value = result->value,
						      .coverage = result->coverage,
					      });
			free(flags);
		}
	}
}

void answer_format(const struct answer *answer, struct text *out)
{
	if (!answer->request->csv)
		add_json(answer, out);
	else if (answer->request->long_layout)
		add_long_csv(answer, out);
	else
		add_wide_csv(answer, out);
}

void answer_free(struct answer *answer)
{
	free(answer->results);
	free(answer->host);
	buckets_free(&answer->timeline);
	selection_free(&answer->selection);
}
