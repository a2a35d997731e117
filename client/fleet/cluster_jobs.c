/* Jobs' records from the last samples that an engine has of them. */
#include "client/fleet/cluster.h"
#include "client/fleet/traces.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define PREFIX "hwtally_job_"
#define LISTED_NS DAY_NS    /* how far back a list reaches without --from */
#define SOUGHT_NS YEAR_NS   /* and the search for one job */
#define LONGEST_SILENCE 600 /* seconds, after which a job is no longer taken to be running */
#define LAST_SECOND 9e9

/* The rows that are no metrics. */
static const struct figure {
	const char *row, *unit, *family;
	const char *like; /* the metric whose coverage, flags and reason it has */
} figures[] = {
	{ "time.wall", "s", PREFIX "wall_seconds" },
	{ "time.user", "s", PREFIX "user_seconds_total" },
	{ "time.system", "s", PREFIX "system_seconds_total" },
	{ "memory.peak", "B", PREFIX "memory_peak_bytes" },
	{ "energy.package", "J", PREFIX "energy_package_joules_total", "power.package" },
	{ "energy.dram", "J", PREFIX "energy_dram_joules_total", "power.dram" },
};

struct search {
	struct engine engine;
	const struct job_filter *filter;
	const char *patterns;
	struct catalog catalog;
	json_t *hosts;	 /* host, then job, then family or "count", perhaps then metric: the last
			    value */
	json_t *reasons; /* host, then metric: why the node lacked it in the time below */
	int64_t first_ns, last_ns; /* of the jobs */
};

static bool is_picked(const struct search *search, const char *name)
{
	char *list = xstrdup(search->patterns), *rest = NULL;
	bool picked = false;

	for (char *item = strtok_r(list, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest))
		picked |= fnmatch(item, name, 0) == 0;
	free(list);
	return picked;
}

static void add_families(const struct search *search, struct names *families)
{
	static const char *const always[] = {
		"info",		"start_time_seconds", "stop_time_seconds",
		"wall_seconds", "exit_status",	      "cpus",
		"mean",		"coverage",	      "shared",
		"event_total",	"custom_total"
	};
	struct names endings = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		names_add(&endings, always[i]);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		if (is_picked(search, figures[i].row))
			names_add(families, figures[i].family);
	for (size_t i = 0; i < search->catalog.n_metrics; i++) {
		const struct metric *metric = search->catalog.metrics[i];

		if (metric->additive && is_picked(search, metric->name))
			names_add(&endings, metric->prometheus + strlen("hwtally_"));
	}
	for (size_t i = 0; i < endings.n; i++) {
		char *family = xasprintf(PREFIX "%s", endings.list[i]);

		names_add(families, family);
		free(family);
	}
	names_free(&endings);
}

/* The object under a key, which is added if it is new. */
static json_t *branch(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new_nocheck(object, key, json_object());
	return json_object_get(object, key);
}

/* A job's user and attribution may become known late, and each change begins another series. */
static void take_info(json_t *job, json_t *labels, double running)
{
	const char *attribution = reply_string(labels, "attribution");
	double rank =
		4 * (running == 0) + 2 * (reply_string(labels, "user") != NULL) +
		(attribution && strcmp(attribution, attribution_names[ATTRIBUTION_NONE]) != 0);

	if (rank < reply_number(json_object_get(job, "rank")))
		return;
	json_object_set_new(job, "rank", json_real(rank));
	json_object_set(job, "labels", labels);
}

static void take_series(struct search *search, const char *host, const json_t *series)
{
	json_t *labels = json_object_get(series, "metric");
	const char *family = reply_string(labels, "__name__"), *id = reply_string(labels, "jobid");
	double value = engine_number(json_object_get(series, "value"));

	if (!family || !id || !job_id_is_valid(id) || isnan(value))
		return;
	json_t *job = branch(branch(search->hosts, host), id);
	const struct metric *metric = traces_learn(&search->catalog, labels);
	bool counter = metric && strstr(family, "_total");

	if (strcmp(family, PREFIX "info") == 0)
		take_info(job, labels, value);
	if (metric)
		json_object_set_new(branch(job, counter ? "count" : family), metric->name,
				    json_real(value));
	if (!metric || counter)
		json_object_set_new(job, family, json_real(value));
}

/* Passes on the last sample of each series in a range. It frees the matchers. */
static int fetch_last(struct search *search, struct text *matchers, int64_t from_ns, int64_t to_ns,
		      void (*take)(struct search *search, const char *host, const json_t *series),
		      struct error *err)
{
	json_t *result, *series;
	size_t i;

	engine_match_hosts(matchers, &search->engine);
	char *query = xasprintf("last_over_time({%s}[%" PRId64 "ms])", matchers->data + 1,
				MAX(to_ns - from_ns, 0) / MS_NS + 1);
	int status = engine_query(&search->engine, query, to_ns, &result, err);

	json_array_foreach(result, i, series) {
		char *host = engine_host_of(&search->engine, json_object_get(series, "metric"));

		if (host)
			take(search, host, series);
		free(host);
	}
	json_decref(result);
	free(query);
	text_free(matchers);
	return status;
}

static int fetch_jobs(struct search *search, int64_t from_ns, struct error *err)
{
	struct names families = { 0 };
	struct text matchers = { 0 };

	add_families(search, &families);
	engine_match(&matchers, "__name__", &families);
	names_free(&families);
	if (*search->filter->id) {
		text_add(&matchers, ",jobid=");
		text_add_label(&matchers, search->filter->id);
	}
	return fetch_last(search, &matchers, from_ns, search->engine.now_ns, take_series, err);
}

/* Of several reasons, the more lasting one has the lower number. */
static void take_reason(struct search *search, const char *host, const json_t *series)
{
	const json_t *labels = json_object_get(series, "metric");
	const char *metric = reply_string(labels, "metric"), *name = reply_string(labels, "reason");
	enum reason reason = metric && name ? reason_from_name(name) : REASON_NONE;
	json_t *known = branch(search->reasons, host);

	if (reason && !(reply_number(json_object_get(known, metric)) < (double)reason))
		json_object_set_new(known, metric, json_real(reason));
}

/* A job has no series for what it lacks, but its node has. */
static int fetch_reasons(struct search *search, struct error *err)
{
	struct names metrics = { 0 };
	struct text matchers = { 0 };

	names_add(&metrics, "");
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		if (figures[i].like && is_picked(search, figures[i].row))
			names_add(&metrics, figures[i].like);
	for (size_t i = 0; i < search->catalog.n_metrics; i++)
		if (is_picked(search, search->catalog.metrics[i]->name))
			names_add(&metrics, search->catalog.metrics[i]->name);
	text_add(&matchers, ",__name__=\"hwtally_unavailable\"");
	engine_match(&matchers, "metric", &metrics);
	names_free(&metrics);
	return fetch_last(search, &matchers, search->first_ns - MINUTE_NS,
			  MIN(search->last_ns + MINUTE_NS, search->engine.now_ns), take_reason,
			  err);
}

static double number_of(const json_t *job, const char *family, const char *metric)
{
	const json_t *value = json_object_get(job, family);

	return reply_number(metric ? json_object_get(value, metric) : value);
}

static struct result explain_absence(const struct search *search, const struct job_record *record,
				     const char *metric)
{
	double reason = metric ? number_of(search->reasons, record->host, metric) : NAN;

	if (!isnan(reason))
		return result_missing((enum reason)reason, NULL, 0);
	if (!record->stop_ns)
		return result_missing(REASON_WAITING,
				      "the engine has no value of it for this job yet", 0);
	return result_missing(REASON_UNSUPPORTED,
			      "the engine has no value of it for this job; its node can say why",
			      0);
}

static void set_row(struct job_record *record, const struct search *search, const json_t *job,
		    const struct figure *row, struct result result)
{
	double coverage = row->like ? number_of(job, PREFIX "coverage", row->like) : NAN;
	bool additive = !isnan(result.count);

	result.coverage = isnan(coverage) ? 1 : coverage;
	if (row->like && number_of(job, PREFIX "shared", row->like) > 0)
		result.flags = 1U << FLAG_SHARED;
	if (!isfinite(result.value))
		result = explain_absence(search, record, row->like);
	job_record_set(record, row->row, row->unit, additive, &result);
}

static void add_rows(struct job_record *record, const struct search *search, const json_t *job)
{
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		set_row(record, search, job, &figures[i],
			(struct result){ number_of(job, figures[i].family, NULL), .count = NAN });
	for (size_t i = 0; i < search->catalog.n_metrics; i++) {
		const struct metric *metric = search->catalog.metrics[i];
		struct result result = { number_of(job, PREFIX "mean", metric->name),
					 .count = number_of(job, "count", metric->name) };

		if (metric->additive && (isnan(result.value) || isnan(result.count)))
			result.value = result.count / record->wallclock;
		if (result.count * result.value > 0)
			result.seconds = result.count / result.value;
		if (metric->kind == METRIC_BUILTIN || isfinite(result.value))
			set_row(record, search, job,
				&(struct figure){ metric->name, metric->unit, NULL, metric->name },
				result);
	}
}

static int choose(const json_t *labels, const char *key, const char *const *names, size_t n)
{
	struct error ignored;

	return reply_string(labels, key)
		       ? parse_choice(reply_string(labels, key), names, n, &ignored)
		       : -1;
}

/* NULL if the engine has too little of it. */
static struct job_record *make_record(const json_t *job, const char *host, const char *id)
{
	const json_t *labels = json_object_get(job, "labels");
	int kind = choose(labels, "kind", job_kind_names, N_JOB_KINDS);
	int attribution = choose(labels, "attribution", attribution_names, N_ATTRIBUTIONS);
	double start = number_of(job, PREFIX "start_time_seconds", NULL);
	double stop = number_of(job, PREFIX "stop_time_seconds", NULL);
	double wall = number_of(job, PREFIX "wall_seconds", NULL);
	double exit_status = number_of(job, PREFIX "exit_status", NULL);

	if (kind < 0 || !(start > 0 && wall >= 0 && start + wall < LAST_SECOND))
		return NULL;
	struct job_record *record = job_record_new();

	snprintf(record->id, sizeof(record->id), "%s", id);
	record->kind = (enum job_kind)kind;
	record->attribution = (enum attribution)MAX(attribution, 0);
	record->user = xstrdup(reply_string(labels, "user"));
	record->host = xstrdup(host);
	record->start_ns = llround(start * 1e6) * US_NS;
	record->wallclock = wall;
	/* An end before the start is that of an earlier job with this id. */
	if (stop >= start && stop < LAST_SECOND) {
		record->stop_ns = llround(stop * 1e6) * US_NS;
		if (exit_status >= 0 && exit_status <= INT32_MAX)
			record->exit_status = (int)exit_status;
	}
	return record;
}

static int64_t last_seen(const struct job_record *record)
{
	return record->start_ns + (int64_t)(record->wallclock * 1e9);
}

static json_t *job_json(const struct search *search, const json_t *job, struct job_record *record)
{
	int64_t seen_ns = last_seen(record);
	bool lost =
		!record->stop_ns && search->engine.now_ns - seen_ns > LONGEST_SILENCE * SECOND_NS;
	struct text text = { 0 };

	if (lost)
		record->stop_ns = seen_ns;
	if (!job_filter_passes(search->filter, record))
		return NULL;
	add_rows(record, search, job);
	job_record_add_json(record, search->patterns, &text);
	json_t *json = json_loads(text.data, JSON_DECODE_INT_AS_REAL, NULL);

	json_object_set_new(json, "cpus", json_null());
	json_object_set(json, "n_cpus", json_object_get(job, PREFIX "cpus"));
	if (lost) {
		json_object_set_new(json, "incomplete", json_true());
		json_object_set_new(
			json, "notes",
			json_pack(
				"[o]",
				json_sprintf("the engine never got the end of job %s on %s, so its "
					     "stop and its figures are those of its last sample",
					     record->id, record->host)));
	}
	text_free(&text);
	return json;
}

static void find_times(struct search *search)
{
	const char *host, *id;
	json_t *jobs, *job;

	json_object_foreach(search->hosts, host, jobs) {
		json_object_foreach(jobs, id, job) {
			struct job_record *record = make_record(job, host, id);

			if (record) {
				search->first_ns = MIN(search->first_ns, record->start_ns);
				search->last_ns = MAX(search->last_ns, last_seen(record));
			}
			job_record_free(record);
		}
	}
}

static void add_host(struct gathering *all, const struct search *search, const char *host)
{
	json_t *list = json_array(), *job;
	const char *id;

	json_object_foreach(json_object_get(search->hosts, host), id, job) {
		struct job_record *record = make_record(job, host, id);

		if (record)
			json_array_append_new(list, job_json(search, job, record));
		job_record_free(record);
	}
	gather_add(all, host, json_pack("{s:o}", "jobs", list));
}

int cluster_jobs(struct gathering *all, const struct args *args, const struct job_filter *filter,
		 const char *metrics, struct error *err)
{
	struct job_filter open = *filter;
	struct search search = { .filter = &open,
				 .patterns = metrics,
				 .hosts = json_object(),
				 .reasons = json_object(),
				 .first_ns = INT64_MAX };
	int status = engine_open(&search.engine, args, err);
	int64_t usual_ns =
		MIN(search.engine.now_ns, filter->to_ns) - (*filter->id ? SOUGHT_NS : LISTED_NS);
	const char *host;
	json_t *jobs;

	open.viewer.all = true;
	traces_know_builtin(&search.catalog);
	if (status == 0)
		status = fetch_jobs(&search, filter->from_ns ? filter->from_ns : usual_ns, err);
	find_times(&search);
	if (status == 0 && search.last_ns)
		status = fetch_reasons(&search, err);
	json_object_foreach(search.hosts, host, jobs)
		add_host(all, &search, host);
	json_decref(search.hosts);
	json_decref(search.reasons);
	catalog_free(&search.catalog);
	engine_close(&search.engine);
	return status;
}
