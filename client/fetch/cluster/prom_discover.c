/* Finds out which hosts and metrics an engine has, and fetches no more than a query needs. */
#include "client/fetch/cluster/prom_discover.h"

#include "base/log.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

int prom_discovery_open(struct prom_discovery *discovery, const struct args *args,
			const struct query *query, struct error *err)
{
	*discovery = (struct prom_discovery){ .by = query->by };
	prom_data_know_builtin(&discovery->catalog);
	if (query->of_jobs)
		return error_mistake(
			err, "usage",
			"--cluster shows jobs through 'hwtally jobs' and 'hwtally report'");
	if (query->scope.narrow)
		return error_mistake(
			err, "usage",
			"--scope needs the nodes themselves, so use it with --hosts alone");
	return prom_api_open(&discovery->engine, args, err);
}

void prom_discovery_close(struct prom_discovery *discovery)
{
	for (size_t i = 0; i < discovery->n_hosts; i++) {
		free(discovery->hosts[i].name);
		free(discovery->hosts[i].ticks.list);
	}
	free(discovery->hosts);
	free(discovery->metrics);
	prom_data_free(&discovery->data);
	for (size_t i = 0; i < discovery->formula_metrics.n; i++)
		strset_free(&discovery->operands[i]);
	free(discovery->operands);
	strset_free(&discovery->formula_metrics);
	catalog_free(&discovery->catalog);
	prom_api_close(&discovery->engine);
}

/* A selector from matchers that each start with a comma, and from --hosts. For free(). */
static char *make_selector(const struct prom_discovery *discovery, const char *matchers)
{
	struct text selector = { 0 };

	text_printf(&selector, "{%s", matchers + 1);
	prom_api_match_hosts(&selector, &discovery->engine.hosts.names);
	text_add(&selector, "}");
	return text_take(&selector);
}

/* The series that have samples in that time. aggregation may be "". */
static int list_series(struct prom_discovery *discovery, const char *aggregation,
		       const char *matchers, int64_t from_ns, int64_t to_ns,
		       struct prom_reply *reply, struct error *err)
{
	char *selector = make_selector(discovery, matchers);
	char *query = xasprintf("%s(last_over_time(%s[%" PRId64 "ms]))", aggregation, selector,
				(to_ns - from_ns) / MS_NS + 1);
	int status = prom_api_query(&discovery->engine, query, to_ns, reply, err);

	free(query);
	free(selector);
	return status;
}

static int compare_hosts(const void *left, const void *right)
{
	return strverscmp(((const struct prom_host *)left)->name,
			  ((const struct prom_host *)right)->name);
}

/* Two scrapers of one node, or two clusters with an n1 each, must not be taken for one daemon. */
static void name_hosts(struct prom_discovery *discovery, int64_t from_ns)
{
	const struct strset *named = &discovery->engine.hosts.names;
	const struct prom_data *data = &discovery->data;
	struct strset seen = { 0 }, repeated = { 0 };

	for (size_t i = 0; i < data->keys.n; i++)
		if (!strset_add_new(&seen, data->instances[i].host))
			strset_add(&repeated, data->instances[i].host);
	for (size_t i = 0; i < data->keys.n; i++) {
		const struct prom_instance *instance = &data->instances[i];
		const char *labels = strset_has(&repeated, instance->host) ? instance->labels : "";

		*ARRAY_PUSH(discovery->hosts, discovery->n_hosts) =
			(struct prom_host){ .name = xasprintf("%s%s", instance->host, labels),
					    .instance = i,
					    .ticks = derive_ticks(instance, from_ns) };
	}
	for (size_t i = 0; i < named->n; i++)
		if (!strset_has(&seen, named->list[i]))
			*ARRAY_PUSH(discovery->hosts, discovery->n_hosts) =
				(struct prom_host){ .name = xstrdup(named->list[i]),
						    .instance = SIZE_MAX };
	if (discovery->n_hosts)
		qsort(discovery->hosts, discovery->n_hosts, sizeof(*discovery->hosts),
		      compare_hosts);
	strset_free(&seen);
	strset_free(&repeated);
}

int prom_discovery_hosts(struct prom_discovery *discovery, int64_t known_ns, int64_t from_ns,
			 int64_t to_ns, struct error *err)
{
	char *selector = make_selector(
		discovery, ",__name__=~\"hwtally_seconds_total|hwtally_start_time_seconds\"");
	struct prom_reply known = { 0 };
	int status = prom_data_fetch(&discovery->data, &discovery->engine, &discovery->catalog,
				     selector, from_ns, to_ns, err);

	if (status == 0 && known_ns < from_ns)
		status = list_series(discovery, "", ",__name__=\"hwtally_seconds_total\"", known_ns,
				     to_ns, &known, err);
	for (size_t i = 0; i < known.n_results; i++)
		prom_data_instance(&discovery->data, &discovery->engine, &known.results[i]);
	name_hosts(discovery, from_ns);
	if (status == 0 && !discovery->n_hosts)
		status = prom_api_lacks_samples(&discovery->engine, known_ns, to_ns, err);
	prom_reply_free(&known);
	free(selector);
	return status;
}

/* A series' first sample counts from 0 only if none can have been passed over since then. */
static void forget_before(struct prom_discovery *discovery, int64_t from_ns)
{
	for (size_t i = 0; i < discovery->n_hosts; i++)
		for (size_t j = 0; j < discovery->hosts[i].ticks.n; j++)
			if (discovery->hosts[i].ticks.list[j].zero_ms * MS_NS < from_ns)
				discovery->hosts[i].ticks.list[j].zero_ms = -1;
}

static void learn(struct prom_discovery *discovery, const struct prom_result *result)
{
	struct metric *metric = prom_data_learn(&discovery->catalog, result);
	const char *text = prom_result_label(result, "formula");
	struct formula *formula = metric && text ? derive_compile(text) : NULL;

	if (!formula)
		return;
	size_t n = discovery->formula_metrics.n;
	size_t index = strset_add(&discovery->formula_metrics, metric->name);

	if (index == n)
		*ARRAY_PUSH(discovery->operands, n) = (struct strset){ 0 };
	for (size_t i = 0; i < formula->n_operands; i++)
		strset_add(&discovery->operands[index], formula->operands[i].name);
	/* A difference of rates is a gauge, but it has a count. */
	if (metric->kind == METRIC_CUSTOM && formula->linear) {
		metric->additive = true;
		string_replace(&metric->unit, xstrdup("1/s"));
	}
	formula_free(formula);
}

/* What each label of the selector may be. */
struct needs {
	struct strset families, metrics, events, operands;
};

static void need(struct needs *needs, const struct catalog *catalog, const char *name)
{
	const struct metric *metric = catalog_find(catalog, name);
	const char *event = string_after(name, CATALOG_EVENT_PREFIX);

	strset_add(&needs->metrics, name);
	strset_add(&needs->operands, name);
	if (event)
		strset_add(&needs->events, event);
	if (metric && metric->prometheus)
		strset_add(&needs->families, metric->prometheus);
}

static void need_operands(struct needs *needs, const struct prom_discovery *discovery,
			  const char *metric)
{
	size_t index = strset_find(&discovery->formula_metrics, metric);

	for (size_t i = 0; index != SIZE_MAX && i < discovery->operands[index].n; i++)
		need(needs, &discovery->catalog, discovery->operands[index].list[i]);
}

static char *select_needs(const struct prom_discovery *discovery)
{
	static const char *const labelled[] = {
		"hwtally_event_total",
		"hwtally_operand_total",
		"hwtally_custom_total",
		"hwtally_custom_value",
		"hwtally_measured_seconds_total",
		"hwtally_operand_rows",
		"hwtally_formula_info",
		"hwtally_unavailable",
		"hwtally_coverage",
		"hwtally_implausible",
		"hwtally_partial",
	};
	struct needs needs = { 0 };
	struct strset *lists[] = { &needs.families, &needs.metrics, &needs.events,
				   &needs.operands };
	const char *labels[] = { "__name__", "metric", "event", "operand" };
	struct text matchers = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(labelled); i++)
		strset_add(&needs.families, labelled[i]);
	for (size_t i = 0; i < discovery->n_metrics; i++) {
		need(&needs, &discovery->catalog, discovery->metrics[i]->name);
		need_operands(&needs, discovery, discovery->metrics[i]->name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		if (i)
			strset_add(lists[i], "");
		prom_api_match(&matchers, labels[i], lists[i]);
		strset_free(lists[i]);
	}
	char *selector = make_selector(discovery, matchers.data);

	text_free(&matchers);
	return selector;
}

/*
 * Whether the engine can answer by the level that was asked for. As on a node, a named device's
 * values come by device at every level below the node's.
 */
static bool has_level(const struct prom_discovery *discovery)
{
	bool only_devices = true;

	ARRAY_FOR_EACH(instance, discovery->data.instances, discovery->data.keys.n) {
		ARRAY_FOR_EACH(series, instance->series, instance->keys.n) {
			if (series->kind != PROM_COUNTER && series->kind != PROM_GAUGE)
				continue;
			bool of_device = scope_is_of_devices(series->part);

			if (of_device
				    ? discovery->by == LEVEL_DEVICE
				    : string_after(series->part, level_name(discovery->by)) != NULL)
				return true;
			only_devices &= of_device;
		}
	}
	return only_devices;
}

/* What the names that a list of metrics picks can start with: each item up to its wildcard. */
static void list_prefixes(const char *metrics, struct strset *prefixes)
{
	for (const char *item = metrics ?: ""; *(item += strspn(item, ", "));
	     item += strcspn(item, ", "))
		strset_printf(prefixes, "%.*s", (int)strcspn(item, ", *?[\\"), item);
	if (!prefixes->n)
		strset_add(prefixes, "");
}

/*
 * Matches the series that tell which metrics there are beyond those of every node, and their
 * formulas. The engine reads each one's samples, so it leaves out what the list cannot pick.
 */
static void match_definitions(struct text *matchers, const struct catalog *catalog,
			      const char *metrics)
{
	static const char *const labelled[] = { "hwtally_event_total", "hwtally_custom_total",
						"hwtally_custom_value", "hwtally_formula_info",
						"hwtally_unavailable" };
	struct strset prefixes = { 0 }, families = { 0 }, events = { 0 };

	list_prefixes(metrics, &prefixes);
	for (size_t i = 0; i < ARRAY_SIZE(labelled); i++)
		strset_add(&families, labelled[i]);
	for (size_t i = 0; i < prefixes.n; i++) {
		const char *prefix = prefixes.list[i];
		const char *event = string_after(prefix, CATALOG_EVENT_PREFIX);

		if (event || string_after(CATALOG_EVENT_PREFIX, prefix))
			strset_add(&events, event ?: "");
		for (size_t j = 0; j < catalog->n_metrics; j++)
			if (catalog->metrics[j]->absent &&
			    string_after(catalog->metrics[j]->name, prefix))
				strset_add(&families, catalog->metrics[j]->prometheus);
	}
	prom_api_match(matchers, "__name__", &families);
	prom_api_match_prefixes(matchers, "metric", &prefixes);
	prom_api_match_prefixes(matchers, "event", &events);
	strset_free(&prefixes);
	strset_free(&families);
	strset_free(&events);
}

/* Adds to the catalog what the engine has of a list of metrics. NULL stands for all. */
static int learn_metrics(struct prom_discovery *discovery, const char *metrics, int64_t from_ns,
			 int64_t to_ns, struct error *err)
{
	struct text matchers = { 0 };
	struct prom_reply known;

	match_definitions(&matchers, &discovery->catalog, metrics);
	int status = list_series(discovery, "count by (__name__, event, metric, formula)",
				 matchers.data, from_ns, to_ns, &known, err);

	for (size_t i = 0; i < known.n_results; i++)
		learn(discovery, &known.results[i]);
	prom_reply_free(&known);
	text_free(&matchers);
	return status;
}

static int pick_metrics(struct prom_discovery *discovery, const char *metrics, int64_t from_ns,
			int64_t to_ns, struct error *err)
{
	const struct catalog *catalog = &discovery->catalog;
	int status = learn_metrics(discovery, metrics, from_ns, to_ns, err);

	if (status < 0 ||
	    catalog_select(catalog, metrics, &discovery->metrics, &discovery->n_metrics, err) == 0)
		return status;
	/* The error suggests a similar name, for which it needs all of them. */
	status = learn_metrics(discovery, NULL, from_ns, to_ns, err);
	if (status < 0)
		return status;
	free(discovery->metrics);
	return catalog_select(catalog, metrics, &discovery->metrics, &discovery->n_metrics, err);
}

int prom_discovery_metrics(struct prom_discovery *discovery, const char *metrics, int64_t from_ns,
			   int64_t to_ns, struct error *err)
{
	forget_before(discovery, from_ns);
	int status = pick_metrics(discovery, metrics, from_ns, to_ns, err);

	if (status < 0)
		return status;
	char *selector = select_needs(discovery);

	status = prom_data_fetch(&discovery->data, &discovery->engine, &discovery->catalog,
				 selector, from_ns, to_ns, err);
	free(selector);
	if (status == 0 && discovery->by != LEVEL_NODE && !has_level(discovery)) {
		log_warning(
			"the engine has none of these values by %s, so they are given for whole "
			"nodes; --hosts alone asks the nodes",
			level_name(discovery->by));
		discovery->by = LEVEL_NODE;
	}
	return status;
}
