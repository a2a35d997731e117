/* Encodes and decodes snapshots and histories. */
#include "format/json.h"

#include "base/json_writer.h"
#include "base/timestamp.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

static void add_time(struct text *out, const char *name, int64_t time_ns)
{
	json_add_string(out, name, timestamp_format(time_ns).text);
}

static void start_object(struct text *out, const char *name, const char *value)
{
	text_add(out, "{\"");
	text_add(out, name);
	text_add(out, "\":");
	text_add_json(out, value);
}

static void start_series(struct text *out, const struct series *series)
{
	start_object(out, series->host ? "host" : "metric",
		     series->host ? series->host : series->metric);
	if (series->host)
		json_add_string(out, "metric", series->metric);
	json_add_string(out, "scope", series->scope);
	if (series->address)
		json_add_string(out, "address", series->address);
}

static void add_explanation(struct text *out, const struct series *series)
{
	if (!series->reason)
		return;
	json_add_string(out, "reason", series_reason_name(series, series->reason));
	json_add_string(out, "detail", series->detail);
	if (series->cause)
		json_add_string(out, "cause", series->cause);
}

static void add_snapshot_value(struct text *out, const struct series_set *set,
			       const struct series *series)
{
	const struct result *result = series->results;
	double seconds = set->points->seconds;

	json_add_number(out, "value", result->value);
	json_add_string(out, "unit", series->unit);
	add_explanation(out, series);
	if (!result->reason) {
		json_add_number(out, "coverage", result->coverage);
		if (set->several || fabs(result->seconds - seconds) > seconds / 50)
			json_add_number(out, "seconds", result->seconds);
	}
	flags_add_json(out, result->flags);
	if (series->time_ns)
		add_time(out, "time", series->time_ns);
}

/* The double at an offset in each of n structures. */
static void add_numbers(struct text *out, const char *name, const void *items, size_t n,
			size_t size, size_t offset)
{
	json_add_name(out, name);
	text_add(out, "[");
	for (size_t i = 0; i < n; i++) {
		text_add(out, i ? "," : "");
		json_add_value(out, *(const double *)((const char *)items + i * size + offset));
	}
	text_add(out, "]");
}

#define ADD_NUMBERS(out, name, items, n, member)                                                   \
	add_numbers(out, name, items, n, sizeof(*(items)), offsetof(__typeof__(*(items)), member))

static void add_history_values(struct text *out, const struct series_set *set,
			       const struct series *series)
{
	const struct result *results = series->results;

	json_add_string(out, "unit", series->unit);
	json_add_bool(out, "additive", series->additive);
	ADD_NUMBERS(out, "values", results, set->n_points, value);
	ADD_NUMBERS(out, "seconds", results, set->n_points, seconds);
	ADD_NUMBERS(out, "coverage", results, set->n_points, coverage);
	text_add(out, ",\"reasons\":[");
	for (size_t i = 0; i < set->n_points; i++) {
		text_add(out, i ? "," : "");
		text_add_json(out, series_reason_name(series, results[i].reason));
	}
	text_add(out, "]");
	flags_add_json(out, series_flags(set, series));
	add_explanation(out, series);
	if (set->kind == SERIES_TOTAL && series->additive)
		json_add_number(out, "count",
				!set->n_points || results->reason ? NAN : results->count);
}

void series_set_start_json(const struct series_set *set, struct text *out)
{
	start_object(out, "host", set->host);
	if (!set->several)
		return;
	text_add(out, ",\"hosts\":[");
	for (size_t i = 0; i < set->answered.n; i++) {
		text_add(out, i ? "," : "");
		text_add_json(out, set->answered.list[i]);
	}
	text_add(out, "],\"failed\":[");
	for (size_t i = 0; i < set->n_failed; i++) {
		text_add(out, i ? "," : "");
		start_object(out, "host", set->failed[i].host);
		json_add_string(out, "reason", set->failed[i].reason);
		json_add_string(out, "detail", set->failed[i].detail);
		text_add(out, "}");
	}
	text_add(out, "]");
}

static void add_snapshot_head(const struct series_set *set, struct text *out)
{
	if (set->instance) {
		json_add_string(out, "instance", set->instance);
		json_add_number(out, "seq", (double)set->seq);
	}
	json_add_time(out, "time", set->points->time_ns);
	json_add_number(out, "seconds", set->points->seconds);
	if (set->skipped)
		json_add_number(out, "skipped", (double)set->skipped);
	text_add(out, ",\"values\":[");
}

static void add_history_head(const struct series_set *set, struct text *out)
{
	add_time(out, "from", set->from_ns);
	add_time(out, "to", set->to_ns);
	json_add_number(out, "step", set->step_ns ? (double)set->step_ns / SECOND_NS : NAN);
	if (set->statistic != STATISTIC_MEAN)
		json_add_string(out, "stat", statistic_names[set->statistic]);
	text_add(out, ",\"times\":[");
	for (size_t i = 0; i < set->n_points; i++) {
		text_add(out, i ? ",\"" : "\"");
		text_add(out, timestamp_format(set->points[i].time_ns).text);
		text_add(out, "\"");
	}
	text_add(out, "]");
	ADD_NUMBERS(out, "seconds", set->points, set->n_points, seconds);
	text_add(out, ",\"series\":[");
}

void series_set_to_json(const struct series_set *set, struct text *out)
{
	bool snapshot = set->kind == SERIES_SNAPSHOT;

	series_set_start_json(set, out);
	(snapshot ? add_snapshot_head : add_history_head)(set, out);
	for (size_t i = 0; i < set->n_series; i++) {
		text_add(out, i ? "," : "");
		start_series(out, &set->series[i]);
		(snapshot ? add_snapshot_value : add_history_values)(out, set, &set->series[i]);
		text_add(out, "}");
	}
	text_add(out, "]}\n");
}

static double number_of(const json_t *number, double otherwise)
{
	return json_is_number(number) ? json_number_value(number) : otherwise;
}

static const char *string_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* A number from 0 to 2^62, or else 0. */
static int64_t count_of(double number)
{
	return number > 0 && number < 0x1p62 ? llround(number) : 0;
}

static int64_t time_of(const json_t *time)
{
	const char *text = json_string_value(time);
	struct error ignored;
	int64_t ns = 0;

	return text && timestamp_parse(text, 0, TIMESTAMP_ZONE_REQUIRED, &ns, &ignored) == 0 ? ns
											     : 0;
}

/* A newer daemon's flag must not pass for none, so it counts as an estimate. */
static unsigned int flags_of(const json_t *object)
{
	const json_t *names = json_object_get(object, "flags");
	unsigned int flags = 0;

	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));
		enum flag flag = 0;

		while (flag < N_FLAGS && !(name && strcmp(name, flag_name(flag)) == 0))
			flag++;
		flags |= 1U << (flag < N_FLAGS ? flag : FLAG_ESTIMATED);
	}
	return flags;
}

/* Of a missing value. series may be NULL; otherwise it takes a name that is none of ours. */
static enum reason take_reason(struct series *series, const char *name)
{
	enum reason reason = name ? reason_from_name(name) : REASON_NONE;

	if (!reason && name && *name && series)
		series->other_reason = name;
	return reason ? reason : REASON_LOST;
}

static struct result result_from_json(const json_t *object)
{
	struct result result = { .value = number_of(json_object_get(object, "value"), NAN),
				 .flags = flags_of(object) };

	if (isnan(result.value)) {
		result.reason = take_reason(NULL, string_at(object, "reason"));
		result.detail = string_at(object, "detail") ?: "";
	} else {
		result.seconds = number_of(json_object_get(object, "seconds"), 0);
		result.coverage = number_of(json_object_get(object, "coverage"), 1);
	}
	return result;
}

static bool take_value(struct series_set *set, json_t *item, json_error_t *problem)
{
	struct series *series = series_set_add(set, (struct series){ 0 });
	struct result *result = series->results;
	json_t *value;

	if (json_unpack_ex(item, problem, 0, "{s:s, s:s, s:s, s:o}", "metric", &series->metric,
			   "scope", &series->scope, "unit", &series->unit, "value", &value) < 0)
		return false;
	*result = result_from_json(item);
	if (json_is_null(value)) {
		series->reason = take_reason(series, string_at(item, "reason"));
		series->detail = result->detail;
		series->cause = string_at(item, "cause");
		return true;
	}
	result->seconds = result->seconds > 0 ? result->seconds : set->points->seconds;
	return json_unpack_ex(item, problem, 0, "{s:F, s:F}", "value", &result->value, "coverage",
			      &result->coverage) == 0;
}

static bool take_snapshot(struct series_set *set, json_t *root, json_error_t *problem)
{
	const json_t *values = json_object_get(root, "values");
	double seconds, seq = 0, skipped = 0;
	const char *time;
	bool sound = json_unpack_ex(root, problem, 0, "{s:s, s:s, s:F, s?F, s?F, s:[]}", "host",
				    &set->host, "time", &time, "seconds", &seconds, "seq", &seq,
				    "skipped", &skipped, "values") == 0;

	if (!sound)
		return false;
	set->instance = string_at(root, "instance");
	set->seq = (uint64_t)count_of(seq);
	set->skipped = (uint64_t)count_of(skipped);
	series_set_add_point(set, time_of(json_object_get(root, "time")), seconds);
	for (size_t i = 0; i < json_array_size(values) && sound; i++)
		sound = take_value(set, json_array_get(values, i), problem);
	return sound;
}

static bool take_series(struct series_set *set, json_t *item, json_error_t *problem)
{
	const json_t *values = json_object_get(item, "values"),
		     *seconds = json_object_get(item, "seconds");
	const json_t *coverage = json_object_get(item, "coverage"),
		     *reasons = json_object_get(item, "reasons");
	struct series named = { .address = string_at(item, "address"),
				.additive = json_is_true(json_object_get(item, "additive")) };
	unsigned int flags = flags_of(item);

	if (json_unpack_ex(item, problem, 0, "{s:s, s:s, s:s, s:[], s:[]}", "metric", &named.metric,
			   "scope", &named.scope, "unit", &named.unit, "values", "coverage") < 0)
		return false;
	/* Which also bounds the memory by the size of the text. */
	if (json_array_size(values) != set->n_points) {
		snprintf(problem->text, sizeof(problem->text),
			 "a series has not one value for each time");
		return false;
	}
	struct series *series = series_set_add(set, named);

	if (string_at(item, "reason")) {
		series->reason = take_reason(series, string_at(item, "reason"));
		series->detail = string_at(item, "detail") ?: "";
	}
	for (size_t i = 0; i < set->n_points; i++) {
		struct result *result = &series->results[i];

		result->value = number_of(json_array_get(values, i), NAN);
		result->seconds = number_of(json_array_get(seconds, i), 0);
		result->coverage = number_of(json_array_get(coverage, i), 0);
		result->count = number_of(json_object_get(item, "count"), NAN);
		if (!isnan(result->value)) {
			result->flags = flags;
			continue;
		}
		result->reason = take_reason(series, json_string_value(json_array_get(reasons, i)));
		result->detail = result->reason == series->reason ? series->detail : "";
	}
	return true;
}

static bool take_history(struct series_set *set, json_t *root, json_error_t *problem)
{
	const json_t *times = json_object_get(root, "times"),
		     *all = json_object_get(root, "series");
	bool sound = json_unpack_ex(root, problem, 0, "{s:s, s:[], s:[], s:[]}", "host", &set->host,
				    "times", "seconds", "series") == 0;

	set->from_ns = time_of(json_object_get(root, "from"));
	set->to_ns = time_of(json_object_get(root, "to"));
	set->step_ns = count_of(number_of(json_object_get(root, "step"), 0) * SECOND_NS);
	for (enum statistic statistic = 0; statistic < N_STATISTICS; statistic++)
		if (strcmp(string_at(root, "stat") ?: "", statistic_names[statistic]) == 0)
			set->statistic = statistic;
	for (size_t i = 0; i < json_array_size(times) && sound; i++) {
		const char *time;

		sound = json_unpack_ex(json_array_get(times, i), problem, 0, "s", &time) == 0;
		series_set_add_point(
			set, time_of(json_array_get(times, i)),
			number_of(json_array_get(json_object_get(root, "seconds"), i), 0));
	}
	for (size_t i = 0; i < json_array_size(all) && sound; i++)
		sound = take_series(set, json_array_get(all, i), problem);
	return sound;
}

int series_set_from_json(struct series_set *set, enum series_set_kind kind, const struct text *json,
			 struct error *err)
{
	json_error_t problem;
	json_t *root = json_loadb(json->length ? json->data : "", json->length,
				  JSON_DECODE_INT_AS_REAL, &problem);

	series_set_free(set);
	set->kind = kind;
	bool sound = root &&
		     (kind == SERIES_SNAPSHOT ? take_snapshot : take_history)(set, root, &problem);

	if (sound)
		series_set_keep_all(set);
	else
		series_set_free(set);
	json_decref(root);
	return sound ? 0
		     : error_say(err, -EPROTO, "the reply is not one that hwtallyd would give (%s)",
				 problem.text);
}
