/* Jobs' records from the last samples that an engine has of them. */
#include "client/fetch/cluster/cluster.h"
#include "client/fetch/cluster/prom_jobs.h"
#include "job/evaluator.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define LISTED_NS DAY_NS    /* how far back a list reaches without --from */
#define SOUGHT_NS YEAR_NS   /* and the search for one job */
#define LONGEST_SILENCE 600 /* seconds, after which a job is no longer taken to be running */
#define SHORTEST_REPORT 1   /* seconds; the one that is made at a job's start says nothing */
#define LAST_SECOND 9e9

#define FIGURE_COVERAGE_FAMILY JOB_FAMILY "figure_coverage"

struct job_search {
	struct prom_jobs jobs;
	struct job_filter filter;
	const char *patterns;
	int64_t first_ns, last_ns; /* of the jobs */
};

/* One job on one host, while its rows are made. */
struct report_draft {
	const struct job_search *search;
	const struct prom_job *job;
	struct job_record *record;
	double reported; /* the seconds that CPU time, peak memory and the means are about */
	bool behind;	 /* they are fewer than it has run: push has them only every few minutes */
};

/* The metrics that the picked rows rest on. */
static void list_metrics(const struct job_search *search, struct strset *metrics)
{
	const struct catalog *catalog = &search->jobs.catalog;
	size_t n;
	const struct builtin *builtins = builtin_list(&n);

	ARRAY_FOR_EACH(figure, builtins, n)
		if (figure->count_of && job_row_is_picked(search->patterns, figure->name))
			strset_add(metrics, figure->count_of);
	strset_add(metrics, ROW_CPUS_USED); /* see set_row() */
	for (size_t i = 0; i < catalog->n_metrics; i++)
		if (job_row_is_picked(search->patterns, catalog->metrics[i]->name))
			strset_add(metrics, catalog->metrics[i]->name);
}

static int fetch_jobs(struct job_search *search, int64_t from_ns, struct error *err)
{
	static const char *const always[] = { "info",
					      "start_time_seconds",
					      "stop_time_seconds",
					      "wall_seconds",
					      "exit_status",
					      "outcome",
					      "hosts_info",
					      "counters_lost",
					      "reported_seconds",
					      "cpus",
					      "mean",
					      "weight",
					      "coverage",
					      "figure_coverage",
					      "event_total",
					      "custom_total",
					      "cumulative" };
	struct strset families = { 0 }, metrics = { 0 };
	size_t n;
	const struct builtin *builtins = builtin_list(&n);

	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		strset_printf(&families, JOB_FAMILY "%s", always[i]);
	for (enum flag flag = 0; flag < N_FLAGS; flag++)
		strset_add(&families, job_flag_family(flag));
	ARRAY_FOR_EACH(figure, builtins, n)
		if (figure->figure && figure->prometheus)
			strset_add(&families, figure->prometheus);
	list_metrics(search, &metrics);
	for (size_t i = 0; i < metrics.n; i++) {
		const struct metric *metric = catalog_find(&search->jobs.catalog, metrics.list[i]);

		if (metric->additive)
			strset_printf(&families, JOB_FAMILY "%s",
				      metric->prometheus + strlen("hwtally_"));
	}
	int status =
		prom_jobs_fetch_jobs(&search->jobs, &families, search->filter.id, from_ns, err);

	strset_free(&metrics);
	strset_free(&families);
	return status;
}

static struct result explain_absence(const struct report_draft *draft, const char *metric)
{
	const struct job_record *record = draft->record;
	enum reason reason =
		metric ? prom_jobs_reason(&draft->search->jobs, record->host, metric) : REASON_NONE;

	if (reason)
		return result_missing(reason, NULL, 0);
	if (!record->stop_ns)
		return result_missing(REASON_WAITING,
				      "the engine has no value of it for this job yet", 0);
	return result_missing(draft->behind ? REASON_LOST : REASON_UNSUPPORTED,
			      "the engine has no value of it for this job; its node can say why",
			      0);
}

/* The node has stopped giving the job's counters, so their last samples are old. */
static bool counters_are_lost(const struct report_draft *draft)
{
	return prom_job_number(draft->job, JOB_FAMILY "counters_lost", NULL) > 0;
}

static void set_lost(const struct report_draft *draft, const char *row, const char *unit,
		     bool additive)
{
	struct result lost = result_missing(
		REASON_LOST,
		"the node lost this job's running totals, so the engine has only older ones", 0);

	job_record_set(draft->record, row, unit, additive, &lost);
}

static struct result whole(double value)
{
	return (struct result){ value, .count = NAN, .coverage = 1 };
}

/* For a value that only the job's report has. */
static struct result as_reported(const struct report_draft *draft, double value)
{
	struct result result = whole(value);

	if (draft->behind && draft->reported < SHORTEST_REPORT)
		result.value = NAN;
	else if (draft->behind)
		result.coverage = draft->reported / draft->record->wallclock;
	return result;
}

/* The row takes its coverage, flags and reason from the metric, or has its own if that is NULL. */
static void set_row(const struct report_draft *draft, const char *row, const char *unit,
		    const char *metric, struct result result)
{
	bool additive = !isnan(result.count);

	result.coverage *= fmin(metric ? prom_job_number(draft->job, JOB_FAMILY "coverage", metric)
				       : prom_job_number(draft->job, FIGURE_COVERAGE_FAMILY, row),
				1);
	for (enum flag flag = 0; flag < N_FLAGS; flag++)
		if (prom_job_number(draft->job, job_flag_family(flag), metric ?: row) > 0)
			result.flags |= 1U << flag;
	/* A job that ran across an upgrade has the flag's last sample from before it. */
	if (builtin_find(row)->own && !isnan(prom_job_number(draft->job, JOB_COUNT, ROW_CPUS_USED)))
		result.flags &= ~(1U << FLAG_SHARED);
	if (!isfinite(result.value))
		result = explain_absence(draft, metric);
	job_record_set(draft->record, row, unit, additive, &result);
}

/* The first release sent no outcome, and its peak of a cgroup includes the page cache. */
static bool is_of_first_release(const struct prom_job *job)
{
	return !prom_job_has(job, FIGURE_COVERAGE_FAMILY);
}

static double read_figure(const struct report_draft *draft, const struct builtin *figure)
{
	if (is_of_first_release(draft->job) && draft->record->kind != JOB_RUN) {
		if (strcmp(figure->name, ROW_PEAK) == 0)
			return NAN;
		if (strcmp(figure->name, ROW_PEAK_WITH_CACHE) == 0)
			figure = builtin_find(ROW_PEAK);
	}
	return prom_job_number(draft->job, figure->prometheus, NULL);
}

static void add_figure(const struct report_draft *draft, const struct builtin *figure)
{
	const char *rate = figure->count_of;

	if (rate ? catalog_find(&draft->search->jobs.catalog, rate)->absent
		 : !figure->prometheus || job_record_find(draft->record, figure->name) ||
			    (figure->of_cgroups && draft->record->kind == JOB_RUN))
		return;
	if (counters_are_lost(draft) && (rate || family_is_counter(figure->prometheus)))
		set_lost(draft, figure->name, figure->unit, false);
	else
		set_row(draft, figure->name, figure->unit, rate,
			rate ? whole(prom_job_number(draft->job, JOB_COUNT, rate))
			     : as_reported(draft, read_figure(draft, figure)));
}

/* A count over the wallclock would be no rate: it lacks pauses, and the time before the daemon. */
static void add_metric(const struct report_draft *draft, const struct metric *metric)
{
	struct result result =
		as_reported(draft, prom_job_number(draft->job, JOB_FAMILY "mean", metric->name));
	double count = prom_job_number(draft->job, JOB_COUNT, metric->name);

	result.count = count;
	result.weight = fmax(prom_job_number(draft->job, JOB_FAMILY "weight", metric->name), 0);
	if (metric->builtin->own && is_of_first_release(draft->job))
		result.flags = 1U << FLAG_SHARED;
	if (count * result.value > 0)
		result.seconds = count / result.value;
	if (counters_are_lost(draft) && metric->additive && isfinite(result.value))
		set_lost(draft, metric->name, metric->unit, true);
	else if ((metric->kind == METRIC_BUILTIN && !metric->absent && job_can_have(metric)) ||
		 isfinite(result.value))
		set_row(draft, metric->name, metric->unit, metric->name, result);
}

static void add_rows(const struct report_draft *draft)
{
	const struct catalog *catalog = &draft->search->jobs.catalog;
	size_t n;
	const struct builtin *builtins = builtin_list(&n);

	set_row(draft, ROW_WALL, "s", NULL, whole(draft->record->wallclock));
	ARRAY_FOR_EACH(builtin, builtins, n)
		if (builtin->figure)
			add_figure(draft, builtin);
	for (size_t i = 0; i < catalog->n_metrics; i++)
		add_metric(draft, catalog->metrics[i]);
}

static int choose(const char *word, const char *const *names, size_t n)
{
	struct error ignored;

	return word ? parse_choice(word, names, n, &ignored) : -1;
}

/* NULL if the engine has too little of it. */
static struct job_record *make_record(const struct prom_job *job)
{
	int kind = choose(job->kind, job_kind_names, N_JOB_KINDS);
	int attribution = choose(job->attribution, attribution_names, N_ATTRIBUTIONS);
	double start = prom_job_number(job, JOB_FAMILY "start_time_seconds", NULL);
	double stop = prom_job_number(job, JOB_FAMILY "stop_time_seconds", NULL);
	double wall = prom_job_number(job, JOB_FAMILY "wall_seconds", NULL);
	double exit_status = prom_job_number(job, JOB_FAMILY "exit_status", NULL);

	if (kind < 0 || !(start > 0 && wall >= 0 && start + wall < LAST_SECOND))
		return NULL;
	struct job_record *record = job_record_new();

	snprintf(record->id, sizeof(record->id), "%s", job->id);
	record->kind = (enum job_kind)kind;
	record->attribution = (enum attribution)MAX(attribution, 0);
	record->user = xstrdup(job->user);
	record->host = xstrdup(job->host);
	record->allocated_hosts = xstrdup(job->allocated_hosts);
	record->start_ns = llround(start * 1e6) * US_NS;
	record->wallclock = wall;
	/* An end before the start is that of an earlier job with this id. */
	if (stop >= start && stop < LAST_SECOND) {
		record->stop_ns = llround(stop * 1e6) * US_NS;
		if (exit_status >= 0 && exit_status <= INT32_MAX)
			record->exit_status = (int)exit_status;
		if (is_of_first_release(job))
			record->outcome = job_outcome_of_status(record->kind, record->exit_status);
		if (job->has_outcome) {
			record->outcome = job->outcome;
			record->signal = job->signal;
		}
	}
	return record;
}

static int64_t last_seen(const struct job_record *record)
{
	return record->start_ns + (int64_t)(record->wallclock * 1e9);
}

/*
 * A list marks old values by their coverage. A report must be incomplete too, or it would take old
 * CPU time over the present wallclock for idle CPUs.
 */
static void add_notes(const struct report_draft *draft, bool lost)
{
	struct job_record *record = draft->record;

	if (lost)
		job_record_note(record,
				"the engine never got the end of job %s on %s, so its stop and its "
				"figures are those of its last sample",
				record->id, record->host);
	if (draft->job->has_namesake)
		job_record_note(record,
				"under other labels, the engine has an older job %s on a host %s, "
				"which is left out",
				record->id, record->host);
	if (draft->behind && *draft->search->filter.id)
		job_record_note(record,
				"push sends a running job's CPU time, peak memory and means "
				"only every 5 minutes, so they may be that old");
	record->incomplete = record->notes.n > 0;
}

/* False if the filter leaves the job out. */
static bool fill_record(const struct job_search *search, const struct prom_job *job,
			struct job_record *record)
{
	double reported = prom_job_number(job, JOB_FAMILY "reported_seconds", NULL);
	const struct report_draft draft = { .search = search,
					    .job = job,
					    .record = record,
					    .reported = reported,
					    .behind = reported <
						      record->wallclock - SHORTEST_REPORT };
	bool lost = !record->stop_ns &&
		    search->jobs.engine.now_ns - last_seen(record) > LONGEST_SILENCE * SECOND_NS;

	if (lost)
		record->stop_ns = last_seen(record);
	if (!job_filter_passes(&search->filter, record))
		return false;
	add_rows(&draft);
	add_notes(&draft, lost);
	record->n_cpus =
		(size_t)fmin(fmax(prom_job_number(job, JOB_FAMILY "cpus", NULL), 0), IDSET_MAX_ID);
	return true;
}

static void find_times(struct job_search *search)
{
	int64_t first_ns = INT64_MAX, last_ns = 0;

	for (size_t i = 0; i < search->jobs.host_names.n; i++) {
		const struct prom_host_jobs *host = &search->jobs.hosts[i];

		for (size_t j = 0; j < host->ids.n; j++) {
			struct job_record *record = make_record(host->jobs[j]);

			if (record) {
				first_ns = MIN(first_ns, record->start_ns - MINUTE_NS);
				last_ns = MAX(last_ns, last_seen(record) + MINUTE_NS);
			}
			job_record_free(record);
		}
	}
	search->first_ns = first_ns;
	search->last_ns = MIN(last_ns, search->jobs.engine.now_ns);
}

static int fetch_reasons(struct job_search *search, struct error *err)
{
	struct strset metrics = { 0 };

	strset_add(&metrics, "");
	list_metrics(search, &metrics);
	int status = prom_jobs_fetch_reasons(&search->jobs, &metrics, search->first_ns,
					     search->last_ns, err);

	strset_free(&metrics);
	return status;
}

/* Tells a node without jobs from one of which the engine has no samples. */
static int check_hosts(struct job_search *search, int64_t from_ns, struct error *err)
{
	struct prom_jobs *jobs = &search->jobs;
	int64_t to_ns = MIN(jobs->engine.now_ns, search->filter.to_ns);
	bool one_job = *search->filter.id;

	if (!jobs->engine.hosts.names.n && (one_job || jobs->host_names.n))
		return 0;
	if (one_job && search->last_ns) {
		from_ns = search->first_ns;
		to_ns = search->last_ns;
	}
	int status = prom_jobs_fetch_hosts(jobs, from_ns, to_ns, err);

	if (status == 0 && !jobs->engine.hosts.names.n && !jobs->host_names.n)
		status = prom_api_lacks_samples(&jobs->engine, from_ns, to_ns, err);
	return status;
}

static void add_host(struct host_replies *all, const struct job_search *search, size_t index)
{
	const struct prom_host_jobs *host = &search->jobs.hosts[index];
	struct job_list *list = &host_replies_add(all, search->jobs.host_names.list[index])->jobs;

	for (size_t i = 0; i < host->ids.n; i++) {
		struct job_record *record = make_record(host->jobs[i]);

		if (record && fill_record(search, host->jobs[i], record))
			*ARRAY_PUSH(list->records, list->n) = record;
		else
			job_record_free(record);
	}
}

static void add_hosts(struct host_replies *all, const struct job_search *search)
{
	const struct strset *named = &search->jobs.engine.hosts.names;

	for (size_t i = 0; i < search->jobs.host_names.n; i++)
		add_host(all, search, i);
	for (size_t i = 0; i < named->n; i++)
		if (!strset_has(&search->jobs.host_names, named->list[i]))
			host_replies_add_offline(all, named->list[i],
						 "the engine has no samples of it from that time");
}

int cluster_jobs(struct host_replies *all, const struct args *args, const struct job_filter *filter,
		 const char *metrics, struct error *err)
{
	struct job_search search = { .filter = *filter, .patterns = metrics };
	int status = prom_jobs_open(&search.jobs, args, err);
	int64_t from_ns = filter->from_ns;

	if (!from_ns)
		from_ns = MIN(search.jobs.engine.now_ns, filter->to_ns) -
			  (*filter->id ? SOUGHT_NS : LISTED_NS);
	search.filter.viewer.all = true;
	if (status == 0)
		status = fetch_jobs(&search, from_ns, err);
	find_times(&search);
	if (status == 0 && search.last_ns)
		status = fetch_reasons(&search, err);
	if (status == 0)
		status = check_hosts(&search, from_ns, err);
	if (status == 0)
		add_hosts(all, &search);
	prom_jobs_close(&search.jobs);
	return status;
}
