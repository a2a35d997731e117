/*
 * Fetches raw samples. rate() and increase() would be less to move, but each engine has its own
 * idea of them, and Prometheus extrapolates, so neither would give the node's own counts.
 */
#include "client/fetch/cluster/prom_series.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_PAGE_MS INT64_C(120000)
#define PAGE_SAMPLES 200000
#define MOST_PAGE_GROWTH 8
#define MOST_SAMPLES 30000000 /* of 16 bytes */
#define LAST_MS 9e12

static const struct {
	const char *family;
	enum prom_series_kind kind;
	const char *part_label;
} kinds[] = {
	{ "hwtally_seconds_total", TRACE_CLOCK },
	{ "hwtally_start_time_seconds", TRACE_START },
	{ "hwtally_measured_seconds_total", TRACE_SECONDS },
	{ "hwtally_operand_rows", TRACE_ROWS },
	{ "hwtally_coverage", TRACE_COVERAGE },
	{ "hwtally_implausible", TRACE_IMPLAUSIBLE },
	{ "hwtally_partial", TRACE_PARTIAL },
	{ "hwtally_formula_info", TRACE_FORMULA, "formula" },
	{ "hwtally_unavailable", TRACE_UNAVAILABLE, "reason" },
};

/* A site's own gpu="a100" is no level. */
static bool names_level(const json_t *labels, enum level level)
{
	const char *id = level >= LEVEL_DEVICE ? NULL : reply_string(labels, level_name(level));

	return id && !id[strspn(id, "0123456789")];
}

static bool is_our_label(const json_t *labels, const char *name)
{
	for (enum level level = 0; level < LEVEL_DEVICE; level++)
		if (strcmp(name, level_name(level)) == 0)
			return names_level(labels, level);
	return strcmp(name, "__name__") == 0 || strcmp(name, ENGINE_HOST_LABEL) == 0 ||
	       strcmp(name, "device") == 0 || label_names_a_value(name);
}

struct prom_instance *prom_data_origin(struct prom_data *traces, const struct prom_api *engine,
				       const json_t *labels)
{
	char *host = prom_api_host_of(engine, labels);
	json_t *foreign = json_object(), *value;
	const char *name;

	json_object_foreach((json_t *)labels, name, value)
		if (!is_our_label(labels, name) || (host && strcmp(name, ENGINE_HOST_LABEL) == 0 &&
						    json_string_length(value) != strlen(host)))
			json_object_set(foreign, name, value);
	char *spelled = json_dumps(foreign, JSON_COMPACT | JSON_SORT_KEYS);
	char *key = host ? xasprintf("%s%s", spelled, host) : NULL;
	size_t n = traces->keys.n, place = key ? strset_add(&traces->keys, key) : SIZE_MAX;

	if (place == n)
		*ARRAY_PUSH(traces->origins, n) =
			(struct prom_instance){ xstrdup(host), xstrdup(spelled) };
	json_decref(foreign);
	free(spelled);
	free(host);
	free(key);
	return place == SIZE_MAX ? NULL : &traces->origins[place];
}

/* The metric or operand that a series is about, for free(), or NULL. It may be a job's series. */
static char *name_of(const json_t *labels, const struct catalog *catalog)
{
	const char *family = reply_string(labels, "__name__"), *name;

	if ((name = reply_string(labels, "metric")) || (name = reply_string(labels, "operand")))
		return xstrdup(name);
	if ((name = reply_string(labels, "event")))
		return xasprintf(CATALOG_EVENT_PREFIX "%s", name);
	if (!family || (!(name = string_after(family, "hwtally_job_")) &&
			!(name = string_after(family, "hwtally_"))))
		return NULL;
	for (size_t i = 0; i < catalog->n_metrics; i++) {
		const char *known = catalog->metrics[i]->prometheus;

		if (known && strcmp(known + strlen("hwtally_"), name) == 0)
			return xstrdup(catalog->metrics[i]->name);
	}
	return NULL;
}

void prom_data_know_builtin(struct catalog *catalog)
{
	catalog_add_builtin(catalog);
	for (size_t i = 0; i < catalog->n_metrics; i++)
		catalog->metrics[i]->additive = family_is_counter(catalog->metrics[i]->prometheus);
}

bool prom_data_has_count(const char *family)
{
	return family_is_counter(family) || strcmp(family, "hwtally_job_cumulative") == 0;
}

struct metric *prom_data_learn(struct catalog *catalog, const json_t *labels)
{
	const char *family = reply_string(labels, "__name__");
	char *name = name_of(labels, catalog);

	if (!name)
		return NULL;
	struct metric *metric = catalog_find(catalog, name);
	bool event = string_after(name, CATALOG_EVENT_PREFIX) != NULL;

	if (!metric)
		metric = catalog_add(catalog, event ? METRIC_EVENT : METRIC_CUSTOM, name, "ratio");
	metric->absent = false;
	if (metric->kind != METRIC_BUILTIN && (event || (family && prom_data_has_count(family)))) {
		metric->additive = true;
		string_replace(&metric->unit, xstrdup("1/s"));
	}
	free(name);
	return metric;
}

static char *scope_of(const json_t *labels, const struct metric *metric)
{
	const char *scope = reply_string(labels, "scope"), *device = reply_string(labels, "device");

	if (device && metric && metric->device_kind) {
		struct text spelled = { 0 };

		text_printf(&spelled, "%s:", metric->device_kind);
		scope_add_device(&spelled, device);
		return spelled.data;
	}
	for (enum level level = 0; level < N_LEVELS; level++)
		if (names_level(labels, level))
			return xasprintf("%s%s", level_name(level),
					 reply_string(labels, level_name(level)));
	return xstrdup(scope ? scope : "node");
}

static char *key_of(enum prom_series_kind kind, const char *name, const char *part)
{
	return xasprintf("%d %s %s", kind, name, part);
}

static struct prom_series *trace_for(struct prom_instance *origin, const struct catalog *catalog,
				     const json_t *labels, const char *family)
{
	struct prom_series new = { family_is_counter(family) ? TRACE_COUNTER : TRACE_GAUGE,
				   name_of(labels, catalog) };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(family, kinds[i].family) != 0)
			continue;
		new.kind = kinds[i].kind;
		if (kinds[i].part_label)
			new.part = xstrdup(reply_string(labels, kinds[i].part_label));
	}
	new.name = new.name ? new.name : xstrdup("");
	new.part = new.part ? new.part : scope_of(labels, catalog_find(catalog, new.name));

	char *key = key_of(new.kind, new.name, new.part);
	size_t n = origin->keys.n, place = strset_add(&origin->keys, key);

	free(key);
	if (place == n) {
		*ARRAY_PUSH(origin->traces, n) = new;
	} else {
		free(new.name);
		free(new.part);
	}
	return &origin->traces[place];
}

void prom_data_add(struct prom_data *traces, const struct prom_api *engine,
		   const struct catalog *catalog, const json_t *result)
{
	json_t *series, *sample;
	size_t i, j;

	json_array_foreach(result, i, series) {
		const json_t *labels = json_object_get(series, "metric");
		const char *family = reply_string(labels, "__name__");
		struct prom_instance *origin =
			family ? prom_data_origin(traces, engine, labels) : NULL;

		if (!origin)
			continue;
		struct prom_series *trace = trace_for(origin, catalog, labels, family);

		json_array_foreach(json_object_get(series, "values"), j, sample) {
			double ms = reply_number(json_array_get(sample, 0)) * 1e3;
			double value = prom_api_number(sample);

			if (isnan(value) || !(ms >= 0 && ms < LAST_MS))
				continue;
			*ARRAY_PUSH(trace->samples, trace->n) =
				(struct prom_point){ llround(ms), value };
			traces->n_samples++;
		}
	}
}

static int compare_samples(const void *left, const void *right)
{
	const struct prom_point *a = left, *b = right;

	return (a->ms > b->ms) - (a->ms < b->ms);
}

/* A sample on the border of two pages comes twice. */
static void sort_trace(struct prom_series *trace)
{
	size_t n = 1;

	if (!trace->n)
		return;
	qsort(trace->samples, trace->n, sizeof(*trace->samples), compare_samples);
	for (size_t i = 1; i < trace->n; i++)
		if (trace->samples[i].ms != trace->samples[n - 1].ms)
			trace->samples[n++] = trace->samples[i];
	trace->n = n;
}

void prom_data_sort(struct prom_data *traces)
{
	for (size_t i = 0; i < traces->keys.n; i++)
		for (size_t j = 0; j < traces->origins[i].keys.n; j++)
			sort_trace(&traces->origins[i].traces[j]);
}

/* From the end backwards, so that the pages are sized where there are samples. */
int prom_data_fetch(struct prom_data *traces, struct prom_api *engine,
		    const struct catalog *catalog, const char *selector, int64_t from_ns,
		    int64_t to_ns, struct error *err)
{
	int64_t from_ms = MAX(from_ns / MS_NS - 1, 0), page_ms = FIRST_PAGE_MS;
	int status = 0;

	to_ns = MIN(to_ns, engine->now_ns + MINUTE_NS); /* the nodes' clocks may be ahead */
	for (int64_t end_ms = to_ns / MS_NS; end_ms > from_ms && status == 0;) {
		int64_t length_ms = MIN(page_ms, end_ms - from_ms);
		/* Engines differ in whether a range holds its start. */
		char *query = xasprintf("%s[%" PRId64 "ms]", selector, length_ms + 1);
		size_t n_before = traces->n_samples;
		json_t *result;

		status = prom_api_query(engine, query, end_ms * MS_NS, &result, err);
		prom_data_add(traces, engine, catalog, result);
		json_decref(result);
		free(query);
		if (traces->n_samples > MOST_SAMPLES)
			status =
				error_mistake(err, "too_many_points",
					      "that takes over %d of the engine's samples; ask for "
					      "fewer metrics or hosts, or for less time",
					      MOST_SAMPLES);
		end_ms -= length_ms;
		page_ms = MAX(
			(int64_t)((double)length_ms *
				  fmin(PAGE_SAMPLES / (double)(traces->n_samples - n_before + 1),
				       MOST_PAGE_GROWTH)),
			FIRST_PAGE_MS);
	}
	prom_data_sort(traces);
	return status;
}

void prom_data_free(struct prom_data *traces)
{
	for (size_t i = 0; i < traces->keys.n; i++) {
		struct prom_instance *origin = &traces->origins[i];

		for (size_t j = 0; j < origin->keys.n; j++) {
			free(origin->traces[j].name);
			free(origin->traces[j].part);
			free(origin->traces[j].samples);
		}
		strset_free(&origin->keys);
		free(origin->traces);
		free(origin->labels);
		free(origin->host);
	}
	strset_free(&traces->keys);
	free(traces->origins);
	*traces = (struct prom_data){ 0 };
}

const struct prom_series *prom_instance_find(const struct prom_instance *origin,
					     enum prom_series_kind kind, const char *name,
					     const char *part)
{
	char *key = key_of(kind, name, part);
	size_t place = strset_find(&origin->keys, key);

	free(key);
	return place == SIZE_MAX ? NULL : &origin->traces[place];
}

const struct prom_point *prom_series_until(const struct prom_series *trace, int64_t ms)
{
	size_t low = 0, high = trace ? trace->n : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (trace->samples[middle].ms <= ms)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &trace->samples[low - 1] : NULL;
}

const struct prom_point *prom_series_at(const struct prom_series *trace, int64_t ms)
{
	const struct prom_point *sample = prom_series_until(trace, ms);

	return sample && sample->ms == ms ? sample : NULL;
}
