/* Finds out which hosts and metrics an engine has, and fetches no more than a question needs. */
#include "client/fetch/cluster/prom_discover.h"

#include "base/log.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

int prom_discovery_open(struct prom_discovery *survey, const struct args *args,
			const struct query *query, struct error *err)
{
	*survey = (struct prom_discovery){ .formulas = json_object(), .by = query->by };
	prom_data_know_builtin(&survey->catalog);
	if (query->of_jobs)
		return error_mistake(
			err, "usage",
			"--cluster shows jobs through 'hwtally jobs' and 'hwtally report'");
	if (query->scope.narrow)
		return error_mistake(
			err, "usage",
			"--scope needs the nodes themselves, so use it with --hosts alone");
	return prom_api_open(&survey->engine, args, err);
}

void prom_discovery_close(struct prom_discovery *survey)
{
	for (size_t i = 0; i < survey->n_hosts; i++) {
		free(survey->hosts[i].name);
		free(survey->hosts[i].ticks.list);
	}
	free(survey->hosts);
	free(survey->metrics);
	prom_data_free(&survey->traces);
	json_decref(survey->formulas);
	catalog_free(&survey->catalog);
	prom_api_close(&survey->engine);
}

/* For free(). */
static char *select_families(const struct prom_discovery *survey, const char *pattern)
{
	struct text selector = { 0 };

	text_printf(&selector, "{__name__=~\"%s\"", pattern);
	prom_api_match_hosts(&selector, &survey->engine.hosts.names);
	text_add(&selector, "}");
	return text_take(&selector);
}

/* The series that have samples in that time. around is an aggregation, or "". */
static int list_series(struct prom_discovery *survey, const char *around, const char *families,
		       int64_t from_ns, int64_t to_ns, json_t **result, struct error *err)
{
	char *selector = select_families(survey, families);
	char *query = xasprintf("%s(last_over_time(%s[%" PRId64 "ms]))", around, selector,
				(to_ns - from_ns) / MS_NS + 1);
	int status = prom_api_query(&survey->engine, query, to_ns, result, err);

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
static void name_hosts(struct prom_discovery *survey, int64_t from_ns)
{
	const struct strset *named = &survey->engine.hosts.names;
	const struct prom_data *traces = &survey->traces;
	struct strset seen = { 0 }, repeated = { 0 };

	for (size_t i = 0; i < traces->keys.n; i++)
		if (!strset_add_new(&seen, traces->origins[i].host))
			strset_add(&repeated, traces->origins[i].host);
	for (size_t i = 0; i < traces->keys.n; i++) {
		const struct prom_instance *origin = &traces->origins[i];
		const char *labels = strset_has(&repeated, origin->host) ? origin->labels : "";

		*ARRAY_PUSH(survey->hosts, survey->n_hosts) =
			(struct prom_host){ xasprintf("%s%s", origin->host, labels), i,
					    derive_ticks(origin, from_ns) };
	}
	for (size_t i = 0; i < named->n; i++)
		if (!strset_has(&seen, named->list[i]))
			*ARRAY_PUSH(survey->hosts, survey->n_hosts) =
				(struct prom_host){ xstrdup(named->list[i]), SIZE_MAX };
	if (survey->n_hosts)
		qsort(survey->hosts, survey->n_hosts, sizeof(*survey->hosts), compare_hosts);
	strset_free(&seen);
	strset_free(&repeated);
}

int prom_discovery_hosts(struct prom_discovery *survey, int64_t known_ns, int64_t from_ns,
			 int64_t to_ns, struct error *err)
{
	char *selector =
		select_families(survey, "hwtally_seconds_total|hwtally_start_time_seconds");
	json_t *known = NULL, *series;
	size_t i;
	int status = prom_data_fetch(&survey->traces, &survey->engine, &survey->catalog, selector,
				     from_ns, to_ns, err);

	if (status == 0 && known_ns < from_ns)
		status = list_series(survey, "", "hwtally_seconds_total", known_ns, to_ns, &known,
				     err);
	json_array_foreach(known, i, series)
		prom_data_origin(&survey->traces, &survey->engine,
				 json_object_get(series, "metric"));
	name_hosts(survey, from_ns);
	if (status == 0 && !survey->n_hosts)
		status = prom_api_lacks_samples(&survey->engine, known_ns, to_ns, err);
	json_decref(known);
	free(selector);
	return status;
}

/* A series' first sample counts from 0 only if none can have been passed over since then. */
static void forget_before(struct prom_discovery *survey, int64_t from_ns)
{
	for (size_t i = 0; i < survey->n_hosts; i++)
		for (size_t j = 0; j < survey->hosts[i].ticks.n; j++)
			if (survey->hosts[i].ticks.list[j].zero_ms * MS_NS < from_ns)
				survey->hosts[i].ticks.list[j].zero_ms = -1;
}

static void learn(struct prom_discovery *survey, const json_t *labels)
{
	struct metric *metric = prom_data_learn(&survey->catalog, labels);
	const char *text = reply_string(labels, "formula");
	struct formula *formula = metric && text ? derive_compile(text) : NULL;

	if (!formula)
		return;
	if (!json_object_get(survey->formulas, metric->name))
		json_object_set_new(survey->formulas, metric->name, json_object());
	json_object_set_new(json_object_get(survey->formulas, metric->name), text, json_true());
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

static void need_operands(struct needs *needs, const struct prom_discovery *survey,
			  const char *metric)
{
	const char *text;
	json_t *unused;

	json_object_foreach(json_object_get(survey->formulas, metric), text, unused) {
		struct formula *formula = derive_compile(text);

		for (size_t i = 0; i < formula->n_operands; i++)
			need(needs, &survey->catalog, formula->operands[i].name);
		formula_free(formula);
	}
}

static char *select_needs(const struct prom_discovery *survey)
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
	struct text selector = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(labelled); i++)
		strset_add(&needs.families, labelled[i]);
	for (size_t i = 0; i < survey->n_metrics; i++) {
		need(&needs, &survey->catalog, survey->metrics[i]->name);
		need_operands(&needs, survey, survey->metrics[i]->name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		if (i)
			strset_add(lists[i], "");
		prom_api_match(&selector, labels[i], lists[i]);
		strset_free(lists[i]);
	}
	prom_api_match_hosts(&selector, &survey->engine.hosts.names);
	text_add(&selector, "}");
	selector.data[0] = '{';
	return text_take(&selector);
}

static void warn_of_level(const struct prom_discovery *survey)
{
	const char *level = level_name(survey->by);

	for (size_t i = 0; i < survey->traces.keys.n; i++)
		for (size_t j = 0; j < survey->traces.origins[i].keys.n; j++)
			if (string_after(survey->traces.origins[i].traces[j].part, level) ||
			    (survey->by == LEVEL_DEVICE &&
			     scope_is_of_devices(survey->traces.origins[i].traces[j].part)))
				return;
	log_warning("the engine has none of these values by %s; --hosts alone asks the nodes",
		    level);
}

/* Of the families that tell which metrics there are beyond those of every node. For free(). */
static char *telling_families(const struct catalog *catalog)
{
	struct text pattern = { 0 };

	text_add(&pattern,
		 "hwtally_(event_total|custom_total|custom_value|formula_info|unavailable)");
	for (size_t i = 0; i < catalog->n_metrics; i++)
		if (catalog->metrics[i]->absent)
			text_printf(&pattern, "|%s", catalog->metrics[i]->prometheus);
	return text_take(&pattern);
}

int prom_discovery_metrics(struct prom_discovery *survey, const char *metrics, int64_t from_ns,
			   int64_t to_ns, struct error *err)
{
	char *families = telling_families(&survey->catalog);
	json_t *known = NULL, *series;
	size_t i;

	forget_before(survey, from_ns);
	int status = list_series(survey, "count by (__name__, event, metric, formula)", families,
				 from_ns, to_ns, &known, err);

	free(families);
	json_array_foreach(known, i, series)
		learn(survey, json_object_get(series, "metric"));
	json_decref(known);
	if (status == 0)
		status = catalog_select(&survey->catalog, metrics, &survey->metrics,
					&survey->n_metrics, err);
	if (status < 0)
		return status;
	char *selector = select_needs(survey);

	status = prom_data_fetch(&survey->traces, &survey->engine, &survey->catalog, selector,
				 from_ns, to_ns, err);
	free(selector);
	if (status == 0 && survey->by != LEVEL_NODE)
		warn_of_level(survey);
	return status;
}
