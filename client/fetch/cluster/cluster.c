/* Each host's snapshot or history from an engine's samples, as its daemon would give it. */
#include "client/fetch/cluster/cluster.h"

#include "client/fetch/cluster/prom_discover.h"
#include "client/fetch/hosts/merge_hosts.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* For the sample at which an interval began. At 5 minutes, push is up to two intervals behind. */
#define LOOKBACK_NS (16 * MINUTE_NS)
#define REMEMBERED_NS DAY_NS /* for how long a silent host is still named */
#define DELIVERY_SECONDS 15  /* from a node's reading until an engine shows it */

/* Ticks from first to before end. */
struct tick_range {
	size_t first, end;
};

/* Gives a series' result at a point of its set. */
typedef struct result result_fn(const struct derivation *derivation, size_t point,
				const void *context);

static int compare_scopes(const void *left, const void *right)
{
	return strverscmp(*(char *const *)left, *(char *const *)right);
}

static void add_series(struct series_set *set, const struct prom_discovery *discovery,
		       const struct prom_host *host, result_fn *result_at, const void *context)
{
	const struct prom_instance *instance = &discovery->data.instances[host->instance];

	for (size_t i = 0; i < discovery->n_metrics; i++) {
		const struct metric *metric = discovery->metrics[i];
		struct strset scopes = { 0 };

		derive_scopes(instance, metric->name, discovery->by == LEVEL_NODE, &scopes);
		qsort(scopes.list, scopes.n, sizeof(*scopes.list), compare_scopes);
		for (size_t j = 0; j < scopes.n; j++) {
			struct derivation *derivation =
				derivation_new(instance, &host->ticks, metric, scopes.list[j]);
			struct series *series = series_set_add(
				set,
				series_of_metric(metric, series_set_keep(set, scopes.list[j])));

			series->reason = REASON_NONE; /* the catalog here does not know that host */
			for (size_t point = 0; point < set->n_points; point++) {
				struct result *result = &series->results[point];

				*result = result_at(derivation, point, context);
				result->detail = series_set_keep(
					set, result->reason ? result->detail : NULL);
			}
			derivation_free(derivation);
		}
		strset_free(&scopes);
	}
	series_set_explain(set);
	series_set_keep_all(set);
}

static struct result derive_span(const struct derivation *derivation, size_t point,
				 const void *context)
{
	const struct tick_range *span = context;

	return derive(derivation, span->first, span->end);
}

/* The last interval, or as many as come nearest to the window. Empty if it would be stale. */
static struct tick_range find_latest(const struct ticks *ticks, int64_t now_ns, int64_t window_ns)
{
	size_t end = ticks->n;

	/* A scraper may see one reading twice. */
	while (end && ticks->list[end - 1].seconds <= 0)
		end--;
	if (!end || (double)(now_ns - ticks->list[end - 1].ms * MS_NS) / 1e9 >
			    2 * ticks->spacing + DELIVERY_SECONDS)
		return (struct tick_range){ 0 };
	size_t first = end - 1;
	double wanted = (double)window_ns / 1e9 - ticks->list[first].seconds;

	while (first && wanted > ticks->list[first - 1].seconds / 2 &&
	       ticks->list[first - 1].ms * MS_NS > ticks->list[end - 1].ms * MS_NS - window_ns)
		wanted -= ticks->list[--first].seconds;
	return (struct tick_range){ .first = first, .end = end };
}

static void add_snapshot(struct host_replies *all, const struct prom_discovery *discovery,
			 const struct prom_host *host, int64_t window_ns)
{
	const struct ticks *ticks = &host->ticks;
	struct tick_range span = find_latest(ticks, discovery->engine.now_ns, window_ns);

	if (!span.end) {
		host_replies_add_offline(
			all, host->name,
			host->instance == SIZE_MAX
				? "the engine has no samples of it from the last day"
				: "the engine has no recent interval of it");
		return;
	}
	struct series_set *snapshot = &host_replies_add(all, host->name)->values;

	series_set_add_point(snapshot, ticks->list[span.end - 1].ms * MS_NS,
			     ticks_seconds(ticks, span.first, span.end));
	add_series(snapshot, discovery, host, derive_span, &span);
}

/* The oldest sample that any host's snapshot needs. */
static int64_t find_oldest(const struct prom_discovery *discovery, int64_t window_ns)
{
	int64_t oldest_ns = discovery->engine.now_ns - SECOND_NS;

	for (size_t i = 0; i < discovery->n_hosts; i++) {
		const struct ticks *ticks = &discovery->hosts[i].ticks;
		struct tick_range span = find_latest(ticks, discovery->engine.now_ns, window_ns);

		if (span.end)
			oldest_ns =
				MIN(oldest_ns, ticks->list[span.first - !!span.first].ms * MS_NS);
	}
	return oldest_ns;
}

int cluster_snapshot(struct host_replies *all, const struct args *args, const char *metrics,
		     struct error *err)
{
	struct prom_discovery discovery = { 0 };
	struct query query;
	int64_t window_ns = 0;
	int status = query_parse(&query, metrics, args_value(args, &option_by),
				 args_value(args, &option_scope), err);

	if (status == 0)
		status = args_duration(args, &option_window, &window_ns, err);
	if (status == 0)
		status = prom_discovery_open(&discovery, args, &query, err);
	int64_t now_ns = discovery.engine.now_ns,
		from_ns = MAX(now_ns - window_ns - LOOKBACK_NS, 0);

	if (status == 0)
		status = prom_discovery_hosts(&discovery, MIN(now_ns - REMEMBERED_NS, from_ns),
					      from_ns, now_ns, err);
	if (status == 0)
		status = prom_discovery_metrics(&discovery, metrics,
						find_oldest(&discovery, window_ns), now_ns, err);
	for (size_t i = 0; i < discovery.n_hosts && status == 0; i++)
		add_snapshot(all, &discovery, &discovery.hosts[i], window_ns);
	all->discovered = !discovery.engine.hosts.names.n;
	prom_discovery_close(&discovery);
	query_free(&query);
	return status;
}

/* One host's steps. As on a node, an interval belongs to the step that holds its end. */
struct host_steps {
	const struct history_request *request;
	const struct ticks *ticks;
	int64_t step_ns, first_ns; /* the second is the end of the first step */
	size_t n;
};

static struct host_steps plan_steps(const struct history_request *request,
				    const struct ticks *ticks, int64_t step_ns)
{
	struct host_steps steps = {
		.request = request, .ticks = ticks, .step_ns = step_ns, .first_ns = request->to_ns
	};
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

static int64_t step_time(const struct host_steps *steps, size_t step)
{
	return steps->first_ns + (int64_t)step * steps->step_ns;
}

static struct tick_range step_span(const struct host_steps *steps, size_t step)
{
	const struct history_request *request = steps->request;
	int64_t to_ns = step_time(steps, step),
		from_ns = request->total ? 0 : to_ns - steps->step_ns;

	return (struct tick_range){ .first = ticks_until(steps->ticks,
							 MAX(from_ns, request->from_ns)),
				    .end = ticks_until(steps->ticks, MIN(to_ns, request->to_ns)) };
}

static struct result derive_step(const struct derivation *derivation, size_t step,
				 const void *context)
{
	const struct host_steps *steps = context;
	struct tick_range span = step_span(steps, step);
	const struct tick *next = span.end < steps->ticks->n ? &steps->ticks->list[span.end] : NULL;

	/* This step's counts are in a longer interval that ends later. */
	if (span.first == span.end && next &&
	    (double)(next->ms * MS_NS - step_time(steps, step)) / 1e9 < next->seconds)
		return result_missing(REASON_WAITING, NULL, 0);
	return derive(derivation, span.first, span.end);
}

static void fill_history(struct series_set *history, const struct prom_discovery *discovery,
			 const struct prom_host *host, const struct host_steps *steps)
{
	history->kind = steps->request->total ? SERIES_TOTAL : SERIES_HISTORY;
	history->from_ns = steps->request->from_ns;
	history->to_ns = steps->request->to_ns;
	history->step_ns = steps->step_ns;
	for (size_t i = 0; i < steps->n; i++) {
		struct tick_range span = step_span(steps, i);

		series_set_add_point(history, step_time(steps, i),
				     ticks_seconds(&host->ticks, span.first, span.end));
	}
	add_series(history, discovery, host, derive_step, steps);
}

static int64_t choose_step(const struct prom_discovery *discovery,
			   const struct history_request *request)
{
	double spacing = 0;

	if (request->total)
		return MAX(request->to_ns - request->from_ns, 1);
	for (size_t i = 0; i < discovery->n_hosts; i++)
		spacing = fmax(spacing, discovery->hosts[i].ticks.spacing);
	/* Intervals of a second come out a little longer or shorter. */
	int64_t least_ns = (int64_t)(fmin(spacing, 1e6) * 0.95e9);

	return request->step_ns ? request->step_ns
				: merge_hosts_default_step(request, discovery->n_hosts, least_ns);
}

static int add_histories(struct host_replies *all, const struct prom_discovery *discovery,
			 const struct history_request *request, struct error *err)
{
	int64_t step_ns = choose_step(discovery, request);
	int status = 0;

	for (size_t i = 0; i < discovery->n_hosts && status == 0; i++) {
		const struct prom_host *host = &discovery->hosts[i];
		struct host_steps steps = plan_steps(request, &host->ticks, step_ns);

		status = merge_hosts_check_size(discovery->n_hosts * discovery->n_metrics, steps.n,
						err);
		if (status == 0 && steps.n)
			fill_history(&host_replies_add(all, host->name)->values, discovery, host,
				     &steps);
		else
			host_replies_add_offline(all, host->name,
						 "the engine has no interval of it in that time");
	}
	return status;
}

/* The oldest sample that any host's history needs. */
static int64_t find_baseline(const struct prom_discovery *discovery, int64_t from_ns)
{
	int64_t oldest_ns = from_ns;

	for (size_t i = 0; i < discovery->n_hosts; i++) {
		const struct ticks *ticks = &discovery->hosts[i].ticks;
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
	struct prom_discovery discovery;

	if (request->statistic != STATISTIC_MEAN)
		return error_mistake(err, "usage",
				     "an engine has only the means between its samples, which hide "
				     "spikes; for --stat %s, ask the nodes with --hosts alone",
				     statistic_names[request->statistic]);
	int status = prom_discovery_open(&discovery, args, &request->query, err);

	if (status == 0)
		status = prom_discovery_hosts(&discovery, from_ns, from_ns, request->to_ns, err);
	if (status == 0)
		status = prom_discovery_metrics(&discovery, request->query.metrics,
						find_baseline(&discovery, request->from_ns),
						request->to_ns, err);
	if (status == 0)
		status = add_histories(all, &discovery, request, err);
	all->discovered = !discovery.engine.hosts.names.n;
	prom_discovery_close(&discovery);
	return status;
}
