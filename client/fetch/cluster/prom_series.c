/*
 * Fetches raw samples. rate() and increase() would be less to move, but each engine has its own
 * idea of them, and Prometheus extrapolates, so neither would give the node's own counts.
 */
#include "client/fetch/cluster/prom_series.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_PAGE_MS INT64_C(300000)
#define SHORTEST_PAGE_MS INT64_C(120000)
#define PAGE_SAMPLES 200000
#define MOST_PAGE_GROWTH 8
#define MOST_SAMPLES 30000000 /* of 16 bytes */

static const struct {
	const char *family;
	enum prom_series_kind kind;
	const char *part_label;
} kinds[] = {
	{ "hwtally_seconds_total", PROM_CLOCK },
	{ "hwtally_start_time_seconds", PROM_START },
	{ "hwtally_measured_seconds_total", PROM_SECONDS },
	{ "hwtally_operand_rows", PROM_ROWS },
	{ "hwtally_coverage", PROM_COVERAGE },
	{ "hwtally_implausible", PROM_IMPLAUSIBLE },
	{ "hwtally_partial", PROM_PARTIAL },
	{ "hwtally_formula_info", PROM_FORMULA, "formula" },
	{ "hwtally_unavailable", PROM_UNAVAILABLE, "reason" },
};

/* A label such as gpu="a100", which a scraper may add, names no level. */
static bool is_level_id(const char *value)
{
	return value && !value[strspn(value, "0123456789")];
}

/* Whether a scraper or pusher added the label, and it says more than the host's name does. */
static bool tells_instances_apart(const struct prom_label *label, const char *host)
{
	if (strcmp(label->name, ENGINE_HOST_LABEL) == 0)
		return strcmp(label->value, host) != 0;
	for (enum level level = 0; level < LEVEL_DEVICE; level++)
		if (strcmp(label->name, level_name(level)) == 0)
			return !is_level_id(label->value);
	return strcmp(label->name, "__name__") != 0 && strcmp(label->name, "device") != 0 &&
	       !label_names_a_value(label->name);
}

struct prom_instance *prom_data_instance(struct prom_data *data, const struct prom_api *engine,
					 const struct prom_result *result)
{
	char *host = prom_api_host_of(engine, result);
	struct text key = { 0 };

	if (!host)
		return NULL;
	prom_result_spell(result, tells_instances_apart, host, &key);
	size_t labels_length = key.length, n = data->keys.n;

	text_add(&key, host);
	size_t index = strset_add(&data->keys, key.data);

	if (index == n)
		*ARRAY_PUSH(data->instances, n) =
			(struct prom_instance){ .host = xstrdup(host),
						.labels = xstrndup(key.data, labels_length) };
	text_free(&key);
	free(host);
	return &data->instances[index];
}

/* The metric or operand that a series is about, for free(), or NULL. It may be a job's series. */
static char *name_of(const struct prom_result *result, const struct catalog *catalog)
{
	const char *family = prom_result_label(result, "__name__"), *name;

	if ((name = prom_result_label(result, "metric")) ||
	    (name = prom_result_label(result, "operand")))
		return xstrdup(name);
	if ((name = prom_result_label(result, "event")))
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

struct metric *prom_data_learn(struct catalog *catalog, const struct prom_result *result)
{
	const char *family = prom_result_label(result, "__name__");
	char *name = name_of(result, catalog);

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

static char *scope_of(const struct prom_result *result, const struct catalog *catalog,
		      const char *name)
{
	const char *scope = prom_result_label(result, "scope");
	const char *device = prom_result_label(result, "device");
	const struct metric *metric = device ? catalog_find(catalog, name) : NULL;

	if (metric && metric->builtin->device_kind) {
		struct text spelled = { 0 };

		text_printf(&spelled, "%s:", metric->builtin->device_kind);
		scope_add_device(&spelled, device);
		return spelled.data;
	}
	for (enum level level = 0; level < LEVEL_DEVICE; level++) {
		const char *id = prom_result_label(result, level_name(level));

		if (is_level_id(id))
			return xasprintf("%s%s", level_name(level), id);
	}
	return xstrdup(scope ? scope : "node");
}

static char *key_of(enum prom_series_kind kind, const char *name, const char *part)
{
	return xasprintf("%d %s %s", kind, name, part);
}

static struct prom_series *series_for(struct prom_instance *instance, const struct catalog *catalog,
				      const struct prom_result *result, const char *family)
{
	struct prom_series new = { family_is_counter(family) ? PROM_COUNTER : PROM_GAUGE,
				   name_of(result, catalog) };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(family, kinds[i].family) != 0)
			continue;
		new.kind = kinds[i].kind;
		if (kinds[i].part_label)
			new.part = xstrdup(prom_result_label(result, kinds[i].part_label));
	}
	new.name = new.name ? new.name : xstrdup("");
	new.part = new.part ? new.part : scope_of(result, catalog, new.name);

	char *key = key_of(new.kind, new.name, new.part);
	size_t n = instance->keys.n, index = strset_add(&instance->keys, key);

	free(key);
	if (index == n) {
		*ARRAY_PUSH(instance->series, n) = new;
	} else {
		free(new.name);
		free(new.part);
	}
	return &instance->series[index];
}

void prom_data_add(struct prom_data *data, const struct prom_api *engine,
		   const struct catalog *catalog, const struct prom_reply *reply)
{
	for (size_t i = 0; i < reply->n_results; i++) {
		const struct prom_result *result = &reply->results[i];
		const char *family = prom_result_label(result, "__name__");
		struct prom_instance *instance =
			family ? prom_data_instance(data, engine, result) : NULL;

		if (!instance)
			continue;
		struct prom_series *series = series_for(instance, catalog, result, family);

		for (size_t j = 0; j < result->n_samples; j++)
			*ARRAY_PUSH(series->samples, series->n) = result->samples[j];
		data->n_samples += result->n_samples;
	}
}

static int compare_samples(const void *left, const void *right)
{
	const struct prom_point *a = left, *b = right;

	return (a->ms > b->ms) - (a->ms < b->ms);
}

/* A sample on the border of two pages comes twice. */
static void sort_series(struct prom_series *series)
{
	size_t n = 1;

	if (!series->n)
		return;
	qsort(series->samples, series->n, sizeof(*series->samples), compare_samples);
	for (size_t i = 1; i < series->n; i++)
		if (series->samples[i].ms != series->samples[n - 1].ms)
			series->samples[n++] = series->samples[i];
	series->n = n;
}

void prom_data_sort(struct prom_data *data)
{
	for (size_t i = 0; i < data->keys.n; i++)
		for (size_t j = 0; j < data->instances[i].keys.n; j++)
			sort_series(&data->instances[i].series[j]);
}

/*
 * From the end backwards, so that the pages are sized where there are samples. Each page costs the
 * engine a search for every series, so the first is long, at the risk of being too large.
 */
int prom_data_fetch(struct prom_data *data, struct prom_api *engine, const struct catalog *catalog,
		    const char *selector, int64_t from_ns, int64_t to_ns, struct error *err)
{
	int64_t from_ms = MAX(from_ns / MS_NS - 1, 0), page_ms = FIRST_PAGE_MS;
	int status = 0;

	to_ns = MIN(to_ns, engine->now_ns + MINUTE_NS); /* the nodes' clocks may be ahead */
	for (int64_t end_ms = to_ns / MS_NS; end_ms > from_ms && status == 0;) {
		int64_t length_ms = MIN(page_ms, end_ms - from_ms);
		/* Engines differ in whether a range holds its start. */
		char *query = xasprintf("%s[%" PRId64 "ms]", selector, length_ms + 1);
		size_t n_before = data->n_samples;
		struct prom_reply reply;

		status = prom_api_query(engine, query, end_ms * MS_NS, &reply, err);
		prom_data_add(data, engine, catalog, &reply);
		prom_reply_free(&reply);
		free(query);
		if (status == -EFBIG && length_ms > SHORTEST_PAGE_MS) {
			page_ms = SHORTEST_PAGE_MS;
			status = 0;
			continue;
		}
		if (data->n_samples > MOST_SAMPLES)
			status =
				error_mistake(err, "too_many_points",
					      "that takes over %d of the engine's samples; ask for "
					      "fewer metrics or hosts, or for less time",
					      MOST_SAMPLES);
		end_ms -= length_ms;
		page_ms =
			MAX((int64_t)((double)length_ms *
				      fmin(PAGE_SAMPLES / (double)(data->n_samples - n_before + 1),
					   MOST_PAGE_GROWTH)),
			    SHORTEST_PAGE_MS);
	}
	prom_data_sort(data);
	return status;
}

void prom_data_free(struct prom_data *data)
{
	for (size_t i = 0; i < data->keys.n; i++) {
		struct prom_instance *instance = &data->instances[i];

		for (size_t j = 0; j < instance->keys.n; j++) {
			free(instance->series[j].name);
			free(instance->series[j].part);
			free(instance->series[j].samples);
		}
		strset_free(&instance->keys);
		free(instance->series);
		free(instance->labels);
		free(instance->host);
	}
	strset_free(&data->keys);
	free(data->instances);
	*data = (struct prom_data){ 0 };
}

const struct prom_series *prom_instance_find(const struct prom_instance *instance,
					     enum prom_series_kind kind, const char *name,
					     const char *part)
{
	char *key = key_of(kind, name, part);
	size_t index = strset_find(&instance->keys, key);

	free(key);
	return index == SIZE_MAX ? NULL : &instance->series[index];
}

const struct prom_point *prom_series_until(const struct prom_series *series, int64_t ms)
{
	size_t low = 0, high = series ? series->n : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (series->samples[middle].ms <= ms)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &series->samples[low - 1] : NULL;
}

const struct prom_point *prom_series_at(const struct prom_series *series, int64_t ms)
{
	const struct prom_point *sample = prom_series_until(series, ms);

	return sample && sample->ms == ms ? sample : NULL;
}
