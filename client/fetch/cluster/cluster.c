/* Each host's snapshot or history from an engine, in the JSON that its daemon would give. */
#include "client/fetch/cluster/cluster.h"

#include "client/fetch/cluster/prom_discover.h"
#include "client/fetch/hosts/merge_hosts.h"
#include "client/fetch/snapshot.h"
#include "client/to_json.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* For the sample at which an interval began. At 5 minutes, push is up to two intervals behind. */
#define LOOKBACK_NS (16 * MINUTE_NS)
#define REMEMBERED_NS DAY_NS /* for how long a silent host is still named */
#define DELIVERY_SECONDS 15  /* from a node's reading until an engine shows it */

/* Ticks from first to before end. */
struct span {
	size_t first, end;
};

/* Gives the members of a value or series that follow its metric, scope and unit. */
typedef json_t *item_fn(const struct derivation *derivation, const struct metric *metric,
			const void *context);

static int compare_scopes(const void *left, const void *right)
{
	return strverscmp(*(char *const *)left, *(char *const *)right);
}

static json_t *list_items(const struct prom_discovery *survey, const struct prom_host *host,
			  item_fn *make, const void *context)
{
	const struct prom_instance *origin = &survey->traces.origins[host->origin];
	json_t *list = json_array();

	for (size_t i = 0; i < survey->n_metrics; i++) {
		const struct metric *metric = survey->metrics[i];
		struct strset scopes = { 0 };

		derive_scopes(origin, metric->name, survey->by == LEVEL_NODE, &scopes);
		qsort(scopes.list, scopes.n, sizeof(*scopes.list), compare_scopes);
		for (size_t j = 0; j < scopes.n; j++) {
			struct derivation *derivation =
				derivation_new(origin, &host->ticks, metric, scopes.list[j]);
			json_t *item = json_pack("{s:s, s:s, s:s}", "metric", metric->name, "scope",
						 scopes.list[j], "unit", metric->unit);
			json_t *rest = make(derivation, metric, context);

			json_object_update(item, rest);
			json_array_append_new(list, item);
			json_decref(rest);
			derivation_free(derivation);
		}
		strset_free(&scopes);
	}
	return list;
}

static void add_remarks(json_t *item, const struct result *result)
{
	if (result->reason) {
		json_object_set_new(item, "reason", json_string(reason_name(result->reason)));
		json_object_set_new(item, "detail", json_string(result->detail));
	}
	if (result->flags)
		json_object_set_new(item, "flags", json_array());
	for (enum flag flag = 0; flag < N_FLAGS; flag++)
		if (result->flags >> flag & 1)
			json_array_append_new(json_object_get(item, "flags"),
					      json_string(flag_name(flag)));
}

static json_t *make_value(const struct derivation *derivation, const struct metric *metric,
			  const void *context)
{
	const struct span *span = context;
	struct result result = derive(derivation, span->first, span->end);
	json_t *value = json_pack("{s:o}", "value", to_json_number(result.value));

	if (!result.reason) {
		json_object_set_new(value, "coverage", to_json_number(result.coverage));
		json_object_set_new(value, "seconds", to_json_number(result.seconds));
	}
	add_remarks(value, &result);
	return value;
}

/* The last interval, or as many as come nearest to the window. Empty if it would be stale. */
static struct span find_latest(const struct ticks *ticks, int64_t now_ns, int64_t window_ns)
{
	size_t end = ticks->n;

	/* A scraper may see one reading twice. */
	while (end && ticks->list[end - 1].seconds <= 0)
		end--;
	if (!end || (double)(now_ns - ticks->list[end - 1].ms * MS_NS) / 1e9 >
			    2 * ticks->spacing + DELIVERY_SECONDS)
		return (struct span){ 0 };
	size_t first = end - 1;
	double wanted = (double)window_ns / 1e9 - ticks->list[first].seconds;

	while (first && wanted > ticks->list[first - 1].seconds / 2 &&
	       ticks->list[first - 1].ms * MS_NS > ticks->list[end - 1].ms * MS_NS - window_ns)
		wanted -= ticks->list[--first].seconds;
	return (struct span){ first, end };
}

static void add_snapshot(struct host_replies *all, const struct prom_discovery *survey,
			 const struct prom_host *host, int64_t window_ns)
{
	const struct ticks *ticks = &host->ticks;
	struct span span = find_latest(ticks, survey->engine.now_ns, window_ns);

	if (span.end)
		host_replies_add(all, host->name,
				 json_pack("{s:s, s:o, s:f, s:o}", "host", "", "time",
					   to_json_time(ticks->list[span.end - 1].ms * MS_NS),
					   "seconds", ticks_seconds(ticks, span.first, span.end),
					   "values", list_items(survey, host, make_value, &span)));
	else if (host->origin == SIZE_MAX)
		host_replies_add_offline(all, host->name,
					 "the engine has no samples of it from the last day");
	else
		host_replies_add_offline(all, host->name,
					 "the engine has no recent interval of it");
}

/* The oldest sample that any host's snapshot needs. */
static int64_t find_oldest(const struct prom_discovery *survey, int64_t window_ns)
{
	int64_t oldest_ns = survey->engine.now_ns - SECOND_NS;

	for (size_t i = 0; i < survey->n_hosts; i++) {
		const struct ticks *ticks = &survey->hosts[i].ticks;
		struct span span = find_latest(ticks, survey->engine.now_ns, window_ns);

		if (span.end)
			oldest_ns =
				MIN(oldest_ns, ticks->list[span.first - !!span.first].ms * MS_NS);
	}
	return oldest_ns;
}

int cluster_snapshot(struct host_replies *all, const struct args *args, const char *metrics,
		     struct error *err)
{
	struct prom_discovery survey = { 0 };
	struct query query;
	int64_t window_ns = 0;
	int status = query_parse(&query, metrics, args_value(args, &option_by),
				 args_value(args, &option_scope), err);

	if (status == 0)
		status = args_duration(args, &option_window, &window_ns, err);
	if (status == 0)
		status = prom_discovery_open(&survey, args, &query, err);
	int64_t now_ns = survey.engine.now_ns, from_ns = MAX(now_ns - window_ns - LOOKBACK_NS, 0);

	if (status == 0)
		status = prom_discovery_hosts(&survey, MIN(now_ns - REMEMBERED_NS, from_ns),
					      from_ns, now_ns, err);
	if (status == 0)
		status = prom_discovery_metrics(&survey, metrics, find_oldest(&survey, window_ns),
						now_ns, err);
	for (size_t i = 0; i < survey.n_hosts && status == 0; i++)
		add_snapshot(all, &survey, &survey.hosts[i], window_ns);
	all->discovered = !survey.engine.hosts.names.n;
	prom_discovery_close(&survey);
	query_free(&query);
	return status;
}

/* One host's steps. As on a node, an interval belongs to the step that holds its end. */
struct steps {
	const struct history_request *request;
	const struct ticks *ticks;
	int64_t step_ns, first_ns; /* the end of the first */
	size_t n;
};

static struct steps plan_steps(const struct history_request *request, const struct ticks *ticks,
			       int64_t step_ns)
{
	struct steps steps = { request, ticks, step_ns, request->to_ns };
	size_t first = ticks_until(ticks, request->from_ns),
	       end = ticks_until(ticks, request->to_ns);

	while (first < end && ticks->list[first].seconds <= 0)
		first++;
	if (first < end && request->total) {
		steps.n = 1;
	} else if (first < end) {
		steps.first_ns = roundup(ticks->list[first].ms * MS_NS, step_ns);
		steps.n = (size_t)((roundup(ticks->list[end - 1].ms * MS_NS, step_ns) -
				    steps.first_ns) /
				   step_ns) +
			  1;
	}
	return steps;
}

static int64_t step_time(const struct steps *steps, size_t step)
{
	return steps->first_ns + (int64_t)step * steps->step_ns;
}

static struct span step_span(const struct steps *steps, size_t step)
{
	const struct history_request *request = steps->request;
	int64_t to_ns = step_time(steps, step),
		from_ns = request->total ? 0 : to_ns - steps->step_ns;

	return (struct span){ ticks_until(steps->ticks, MAX(from_ns, request->from_ns)),
			      ticks_until(steps->ticks, MIN(to_ns, request->to_ns)) };
}

static struct result derive_step(const struct derivation *derivation, const struct steps *steps,
				 size_t step)
{
	struct span span = step_span(steps, step);
	const struct tick *next = span.end < steps->ticks->n ? &steps->ticks->list[span.end] : NULL;

	/* Its counts are in a longer interval that ends later. */
	if (span.first == span.end && next &&
	    (double)(next->ms * MS_NS - step_time(steps, step)) / 1e9 < next->seconds)
		return result_missing(REASON_WAITING, NULL, 0);
	return derive(derivation, span.first, span.end);
}

static json_t *make_series(const struct derivation *derivation, const struct metric *metric,
			   const void *context)
{
	const struct steps *steps = context;
	json_t *series = json_pack("{s:b, s:[], s:[], s:[], s:[]}", "additive", metric->additive,
				   "values", "seconds", "coverage", "reasons");
	struct result remarks = { 0 }, result = { 0 };
	bool any_value = false;

	for (size_t i = 0; i < steps->n; i++) {
		result = derive_step(derivation, steps, i);
		json_array_append_new(json_object_get(series, "values"),
				      to_json_number(result.value));
		json_array_append_new(json_object_get(series, "seconds"),
				      to_json_number(result.seconds));
		json_array_append_new(json_object_get(series, "coverage"),
				      to_json_number(result.coverage));
		json_array_append_new(json_object_get(series, "reasons"),
				      result.reason ? json_string(reason_name(result.reason))
						    : json_null());
		any_value |= !result.reason;
		remarks.flags |= result.flags;
		if (result.span > 0 || !remarks.reason) {
			remarks.reason = result.reason;
			remarks.detail = result.detail;
		}
	}
	if (any_value)
		remarks.reason = REASON_NONE;
	add_remarks(series, &remarks);
	if (steps->request->total && metric->additive)
		json_object_set_new(series, "count",
				    to_json_number(result.reason ? NAN : result.count));
	return series;
}

static json_t *make_history(const struct prom_discovery *survey, const struct prom_host *host,
			    const struct steps *steps)
{
	const struct history_request *request = steps->request;
	json_t *times = json_array(), *seconds = json_array();

	for (size_t i = 0; i < steps->n; i++) {
		struct span span = step_span(steps, i);

		json_array_append_new(times, to_json_time(step_time(steps, i)));
		json_array_append_new(
			seconds, to_json_number(ticks_seconds(&host->ticks, span.first, span.end)));
	}
	return json_pack("{s:o, s:o, s:f, s:o, s:o, s:o}", "from", to_json_time(request->from_ns),
			 "to", to_json_time(request->to_ns), "step", (double)steps->step_ns / 1e9,
			 "times", times, "seconds", seconds, "series",
			 list_items(survey, host, make_series, steps));
}

static int64_t choose_step(const struct prom_discovery *survey,
			   const struct history_request *request)
{
	double spacing = 0;

	if (request->total)
		return MAX(request->to_ns - request->from_ns, 1);
	for (size_t i = 0; i < survey->n_hosts; i++)
		spacing = fmax(spacing, survey->hosts[i].ticks.spacing);
	/* Intervals of a second come out a little longer or shorter. */
	int64_t least_ns = (int64_t)(fmin(spacing, 1e6) * 0.95e9);

	return request->step_ns ? request->step_ns
				: merge_hosts_default_step(request, survey->n_hosts, least_ns);
}

static int add_histories(struct host_replies *all, const struct prom_discovery *survey,
			 const struct history_request *request, struct error *err)
{
	int64_t step_ns = choose_step(survey, request);
	int status = 0;

	for (size_t i = 0; i < survey->n_hosts && status == 0; i++) {
		const struct prom_host *host = &survey->hosts[i];
		struct steps steps = plan_steps(request, &host->ticks, step_ns);

		status = merge_hosts_check_size(survey->n_hosts * survey->n_metrics, steps.n, err);
		if (status == 0 && steps.n)
			host_replies_add(all, host->name, make_history(survey, host, &steps));
		else
			host_replies_add_offline(all, host->name,
						 "the engine has no interval of it in that time");
	}
	return status;
}

/* The oldest sample that any host's history needs. */
static int64_t find_baseline(const struct prom_discovery *survey, int64_t from_ns)
{
	int64_t oldest_ns = from_ns;

	for (size_t i = 0; i < survey->n_hosts; i++) {
		const struct ticks *ticks = &survey->hosts[i].ticks;
		size_t n_before = ticks_until(ticks, from_ns);

		if (n_before && n_before < ticks->n)
			oldest_ns = MIN(oldest_ns, ticks->list[n_before - 1].ms * MS_NS);
	}
	return oldest_ns;
}

int cluster_history(struct host_replies *all, const struct args *args,
		    const struct history_request *request, struct error *err)
{
	int64_t from_ns = MAX(request->from_ns - LOOKBACK_NS, 0);
	struct prom_discovery survey;
	int status = prom_discovery_open(&survey, args, &request->query, err);

	if (status == 0)
		status = prom_discovery_hosts(&survey, from_ns, from_ns, request->to_ns, err);
	if (status == 0)
		status = prom_discovery_metrics(&survey, request->query.metrics,
						find_baseline(&survey, request->from_ns),
						request->to_ns, err);
	if (status == 0)
		status = add_histories(all, &survey, request, err);
	all->discovered = !survey.engine.hosts.names.n;
	prom_discovery_close(&survey);
	return status;
}
