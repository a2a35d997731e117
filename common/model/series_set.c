/* The answer to a query. */
#include "model/series_set.h"

#include <string.h>

const char *const statistic_names[N_STATISTICS] = { "mean", "min", "max" };

void series_set_free(struct series_set *set)
{
	while (set->n_blocks)
		free(set->blocks[--set->n_blocks]);
	free(set->blocks);
	free(set->points);
	free(set->series);
	free(set->failed);
	strset_free(&set->answered);
	strset_free(&set->strings);
	*set = (struct series_set){ 0 };
}

void series_set_add_point(struct series_set *set, int64_t time_ns, double seconds)
{
	*ARRAY_PUSH(set->points, set->n_points) =
		(struct point){ .time_ns = time_ns, .seconds = seconds };
}

const char *series_set_keep(struct series_set *set, const char *text)
{
	if (!text)
		return NULL;
	size_t place = strset_add(&set->strings, text);

	return set->strings.list[place];
}

void series_set_keep_results(struct series_set *set, struct result *results)
{
	*ARRAY_PUSH(set->blocks, set->n_blocks) = results;
}

struct series *series_set_add(struct series_set *set, struct series series)
{
	if (!series.results) {
		series.results = xcalloc(set->n_points, sizeof(*series.results));
		series_set_keep_results(set, series.results);
	}
	*ARRAY_PUSH(set->series, set->n_series) = series;
	return &set->series[set->n_series - 1];
}

struct series series_of_metric(const struct metric *metric, const char *scope)
{
	return (struct series){ .metric = metric->name,
				.scope = scope,
				.unit = metric->unit,
				.additive = metric->additive,
				.reason = metric->reason,
				.detail = metric->detail };
}

void series_set_of_plan(struct series_set *set, const struct plan *plan, struct result *results,
			struct point point)
{
	*set = (struct series_set){ .kind = SERIES_SNAPSHOT };
	series_set_add_point(set, point.time_ns, point.seconds);
	for (size_t i = 0; i < plan->n_outputs; i++) {
		struct series series =
			series_of_metric(plan->outputs[i].metric, plan->outputs[i].scope);

		series.results = &results[i];
		series.reason = results[i].reason;
		series.detail = results[i].detail;
		series.cause = series.reason ? layout_cause(plan->layout, series.detail) : NULL;
		series_set_add(set, series);
	}
}

void series_set_keep_all(struct series_set *set)
{
	const char *last = NULL, *kept = NULL; /* the points of a gap share their sentence */

	set->host = series_set_keep(set, set->host);
	set->instance = series_set_keep(set, set->instance);
	ARRAY_FOR_EACH(series, set->series, set->n_series) {
		const char **strings[] = { &series->metric,  &series->scope,  &series->unit,
					   &series->address, &series->detail, &series->other_reason,
					   &series->host,    &series->cause };

		for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
			*strings[i] = series_set_keep(set, *strings[i]);
		ARRAY_FOR_EACH(result, series->results, set->n_points) {
			if (result->reason && result->detail != last)
				kept = series_set_keep(set, last = result->detail);
			result->detail = result->reason ? kept : NULL;
		}
	}
}

/* The last reason that was recorded says more than that of a gap. */
static void explain(struct series *series, size_t n_points)
{
	ARRAY_FOR_EACH(result, series->results, n_points) {
		if (!result->reason || result->span > 0 || !series->reason) {
			series->reason = result->reason;
			series->detail = result->reason ? result->detail : NULL;
		}
		if (!result->reason)
			return;
	}
}

void series_set_explain(struct series_set *set)
{
	for (size_t i = 0; i < set->n_series; i++)
		explain(&set->series[i], set->n_points);
}

const struct series *series_set_find(const struct series_set *set, const char *metric,
				     const char *scope)
{
	for (size_t i = 0; i < set->n_series; i++)
		if (strcmp(set->series[i].metric, metric) == 0 &&
		    (!scope || strcmp(set->series[i].scope, scope) == 0))
			return &set->series[i];
	return NULL;
}

const char *series_reason_name(const struct series *series, enum reason reason)
{
	if (reason == REASON_LOST && series->other_reason)
		return series->other_reason;
	return reason ? reason_name(reason) : NULL;
}

bool series_is_unmeasurable(const struct series *series)
{
	return series->reason == REASON_UNSUPPORTED || series->reason == REASON_DENIED;
}

unsigned int series_flags(const struct series_set *set, const struct series *series)
{
	unsigned int flags = 0;

	for (size_t i = 0; i < set->n_points; i++)
		flags |= series->results[i].flags;
	return flags;
}
