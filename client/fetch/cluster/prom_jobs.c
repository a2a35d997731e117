/* Fetches the last sample of each series about jobs, and sorts them by host and job. */
#include "client/fetch/cluster/prom_jobs.h"

#include "base/parse.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define START JOB_FAMILY "start_time_seconds"
#define STOP JOB_FAMILY "stop_time_seconds"
#define WALL JOB_FAMILY "wall_seconds"
#define LAST_SECOND 9e9

typedef void take_fn(struct prom_jobs *jobs, const char *host, const struct prom_result *result,
		     double value);

/* PromQL that gives one value for each series. */
struct instant_query {
	const char *function;	    /* over each series' samples */
	struct text matchers;	    /* each after a comma */
	const struct strset *hosts; /* that matter; NULL for those of --hosts */
	int64_t from_ns, to_ns;
};

/* A name has one part, or two if second is not NULL. For free(). */
static char *join_name(const char *first, const char *second)
{
	return second ? xasprintf("%s\n%s", first, second) : xstrdup(first);
}

/* NaN if the map lacks the name. */
static double map_get(const struct number_map *map, const char *first, const char *second)
{
	char *name = join_name(first, second);
	size_t index = strset_find(&map->names, name);

	free(name);
	return index == SIZE_MAX ? NAN : map->numbers[index];
}

static void map_set(struct number_map *map, const char *first, const char *second, double number)
{
	char *name = join_name(first, second);
	size_t n = map->names.n, index = strset_add(&map->names, name);

	if (index == n)
		*ARRAY_PUSH(map->numbers, n) = number;
	else
		map->numbers[index] = number;
	free(name);
}

static void map_free(struct number_map *map)
{
	strset_free(&map->names);
	free(map->numbers);
}

/* Leaves only its host and its id. */
static void clear_job(struct prom_job *job)
{
	map_free(&job->values);
	free(job->kind);
	free(job->user);
	free(job->attribution);
	free(job->allocated_hosts);
	*job = (struct prom_job){ .host = job->host, .id = job->id };
}

int prom_jobs_open(struct prom_jobs *jobs, const struct args *args, struct error *err)
{
	*jobs = (struct prom_jobs){ 0 };
	prom_data_know_builtin(&jobs->catalog);
	return prom_api_open(&jobs->engine, args, err);
}

void prom_jobs_close(struct prom_jobs *jobs)
{
	for (size_t i = 0; i < jobs->version_keys.n; i++) {
		clear_job(&jobs->versions[i]);
		free(jobs->versions[i].host);
		free(jobs->versions[i].id);
	}
	for (size_t i = 0; i < jobs->host_names.n; i++) {
		strset_free(&jobs->hosts[i].ids);
		free(jobs->hosts[i].jobs);
	}
	strset_free(&jobs->version_keys);
	strset_free(&jobs->host_names);
	free(jobs->versions);
	free(jobs->hosts);
	map_free(&jobs->reasons);
	catalog_free(&jobs->catalog);
	prom_api_close(&jobs->engine);
}

double prom_job_number(const struct prom_job *job, const char *family, const char *metric)
{
	return map_get(&job->values, family, metric);
}

bool prom_job_has(const struct prom_job *job, const char *family)
{
	return strset_has(&job->values.names, family);
}

enum reason prom_jobs_reason(const struct prom_jobs *jobs, const char *host, const char *metric)
{
	double reason = map_get(&jobs->reasons, host, metric);

	return isnan(reason) ? REASON_NONE : (enum reason)reason;
}

/* Passes each series of the reply to take, and frees the query's matchers. */
static int run_query(struct prom_jobs *jobs, struct instant_query *query, take_fn *take,
		     struct error *err)
{
	struct prom_api *engine = &jobs->engine;
	struct prom_reply reply;

	prom_api_match_hosts(&query->matchers, query->hosts ? query->hosts : &engine->hosts.names);
	char *text = xasprintf("%s({%s}[%" PRId64 "ms])", query->function, query->matchers.data + 1,
			       MAX(query->to_ns - query->from_ns, 0) / MS_NS + 1);
	int status = prom_api_query(engine, text, query->to_ns, &reply, err);

	for (size_t i = 0; i < reply.n_results; i++) {
		const struct prom_result *result = &reply.results[i];
		char *host = prom_api_host_of(engine, result);

		if (host && result->n_samples)
			take(jobs, host, result, result->samples->value);
		free(host);
	}
	prom_reply_free(&reply);
	free(text);
	text_free(&query->matchers);
	return status;
}

/* A job's user and attribution may become known late, and each change begins another series. */
static void take_info(struct prom_job *job, const struct prom_result *result, double running)
{
	const char *attribution = prom_result_label(result, "attribution");
	const char *user = prom_result_label(result, "user");
	int rank = 4 * (running == 0) + 2 * (user != NULL) +
		   (attribution && strcmp(attribution, attribution_names[ATTRIBUTION_NONE]) != 0);

	if (rank < job->info_rank)
		return;
	job->info_rank = rank;
	string_replace(&job->kind, xstrdup(prom_result_label(result, "kind")));
	string_replace(&job->user, xstrdup(user));
	string_replace(&job->attribution, xstrdup(attribution));
}

/* Each amendment of the outcome begins another series, and the reply does not say which is last. */
static void take_outcome(struct prom_job *job, const struct prom_result *result)
{
	struct error ignored;
	int outcome = parse_choice(prom_result_label(result, "outcome") ?: "", job_outcome_names,
				   N_OUTCOMES, &ignored);
	int signal = signal_from_name(prom_result_label(result, "signal") ?: "");
	int known = job->has_outcome ? (int)job->outcome : -1;

	if (outcome < 0 || outcome < known || (outcome == known && !signal))
		return;
	job->has_outcome = true;
	job->outcome = (enum job_outcome)outcome;
	job->signal = signal;
}

/* Whether a scraper or pusher has added the label. */
static bool is_added_label(const struct prom_label *label, const char *host)
{
	static const char *const ours[] = { "__name__", "kind",	  "user", "attribution",
					    "outcome",	"signal", "hosts" };

	for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
		if (strcmp(label->name, ours[i]) == 0)
			return false;
	/* Prometheus renames one of ours in this way if the scraper has it too. */
	return !label_names_a_value(label->name) && !string_after(label->name, "exported_");
}

/* The version of a job that a series belongs to, which is added if new. NULL without an id. */
static struct prom_job *version_of(struct prom_jobs *jobs, const char *host,
				   const struct prom_result *result)
{
	const char *id = prom_result_label(result, "jobid");
	struct text key = { 0 };

	if (!id || !job_id_is_valid(id))
		return NULL;
	prom_result_spell(result, is_added_label, host, &key);
	text_add(&key, id);
	size_t n = jobs->version_keys.n, index = strset_add(&jobs->version_keys, key.data);

	if (index == n)
		*ARRAY_PUSH(jobs->versions, n) =
			(struct prom_job){ .host = xstrdup(host), .id = xstrdup(id) };
	text_free(&key);
	return &jobs->versions[index];
}

static void take_job(struct prom_jobs *jobs, const char *host, const struct prom_result *result,
		     double value)
{
	const char *family = prom_result_label(result, "__name__");
	const char *hosts = prom_result_label(result, "hosts");
	struct prom_job *job = family ? version_of(jobs, host, result) : NULL;

	if (!job)
		return;
	const struct metric *metric = prom_data_learn(&jobs->catalog, result);

	if (strcmp(family, JOB_FAMILY "info") == 0)
		take_info(job, result, value);
	if (strcmp(family, JOB_FAMILY "outcome") == 0)
		take_outcome(job, result);
	/* An epilog's list is preferred, since a prolog may get only that of one step. */
	if (strcmp(family, JOB_FAMILY "hosts_info") == 0 && hosts &&
	    (value == 0 || !job->allocated_hosts))
		string_replace(&job->allocated_hosts, xstrdup(hosts));
	map_set(&job->values, family, NULL, metric ? NAN : value);
	if (metric)
		map_set(&job->values, prom_data_has_count(family) ? JOB_COUNT : family,
			metric->name, value);
}

static void take_first_start(struct prom_jobs *jobs, const char *host,
			     const struct prom_result *result, double value)
{
	struct prom_job *job = version_of(jobs, host, result);

	if (job)
		job->first_start = value;
}

static struct instant_query about_jobs(const struct prom_jobs *jobs, const char *function,
				       const struct strset *families, const char *id,
				       int64_t from_ns)
{
	struct instant_query query = { .function = function,
				       .from_ns = from_ns,
				       .to_ns = jobs->engine.now_ns };

	prom_api_match(&query.matchers, "__name__", families);
	if (*id) {
		text_add(&query.matchers, ",jobid=");
		text_add_label(&query.matchers, id);
	}
	return query;
}

/* Empties each job that has followed another of its id. Gives those ids, with their new starts. */
static struct number_map forget_requeued(struct prom_jobs *jobs)
{
	struct number_map starts = { 0 };

	for (size_t i = 0; i < jobs->version_keys.n; i++) {
		struct prom_job *job = &jobs->versions[i];
		double start = prom_job_number(job, START, NULL);

		if (!(job->first_start > 0 && job->first_start < start - 1 && start < LAST_SECOND))
			continue;
		map_set(&starts, job->id, NULL, fmin(start, map_get(&starts, job->id, NULL)));
		clear_job(job);
	}
	return starts;
}

/* Of two versions of one job, the one with the job's end, or else with more of its time. */
static bool knows_more(const struct prom_job *job, const struct prom_job *other)
{
	if (prom_job_has(job, STOP) != prom_job_has(other, STOP))
		return prom_job_has(job, STOP);
	return prom_job_number(job, WALL, NULL) > prom_job_number(other, WALL, NULL);
}

/* The host is added if it is new. */
static struct prom_host_jobs *jobs_of_host(struct prom_jobs *jobs, const char *host)
{
	size_t n = jobs->host_names.n, index = strset_add(&jobs->host_names, host);

	return index == n ? ARRAY_PUSH(jobs->hosts, n) : &jobs->hosts[index];
}

/* A node may be both scraped and pushed, and two clusters may each have an n1 with a job 7. */
static void choose_version(struct prom_host_jobs *host, struct prom_job *job)
{
	double start = prom_job_number(job, START, NULL);

	if (isnan(start))
		return;
	size_t n = host->ids.n, index = strset_add(&host->ids, job->id);

	if (index == n) {
		*ARRAY_PUSH(host->jobs, n) = job;
		return;
	}
	const struct prom_job *other = host->jobs[index];
	double later = start - prom_job_number(other, START, NULL);
	bool unlike = fabs(later) > 1;

	if (unlike ? later > 0 : knows_more(job, other))
		host->jobs[index] = job;
	host->jobs[index]->has_namesake = unlike || other->has_namesake;
}

/* A requeued job is fetched again from its start, to leave out the series of its earlier run. */
int prom_jobs_fetch_jobs(struct prom_jobs *jobs, const struct strset *families, const char *id,
			 int64_t from_ns, struct error *err)
{
	struct instant_query query = about_jobs(jobs, "last_over_time", families, id, from_ns);
	struct strset start_family = { 0 };
	int status = run_query(jobs, &query, take_job, err);

	if (status < 0 || !jobs->version_keys.n)
		return status;
	strset_add(&start_family, START);
	query = about_jobs(jobs, "min_over_time", &start_family, id, from_ns);
	status = run_query(jobs, &query, take_first_start, err);
	strset_free(&start_family);

	struct number_map starts = forget_requeued(jobs);

	for (size_t i = 0; i < starts.names.n && status == 0; i++) {
		query = about_jobs(jobs, "last_over_time", families, starts.names.list[i],
				   (int64_t)(starts.numbers[i] * 1e9));
		status = run_query(jobs, &query, take_job, err);
	}
	map_free(&starts);
	for (size_t i = 0; i < jobs->version_keys.n; i++)
		choose_version(jobs_of_host(jobs, jobs->versions[i].host), &jobs->versions[i]);
	return status;
}

/* Of several reasons, the more lasting one has the lower number. */
static void take_reason(struct prom_jobs *jobs, const char *host, const struct prom_result *result,
			double value)
{
	const char *metric = prom_result_label(result, "metric");
	const char *name = prom_result_label(result, "reason");
	enum reason reason = metric && name ? reason_from_name(name) : REASON_NONE;

	if (!reason || map_get(&jobs->reasons, host, metric) < (double)reason)
		return;
	map_set(&jobs->reasons, host, metric, reason);
	prom_data_learn(&jobs->catalog, result);
}

int prom_jobs_fetch_reasons(struct prom_jobs *jobs, const struct strset *metrics, int64_t from_ns,
			    int64_t to_ns, struct error *err)
{
	struct instant_query query = { .function = "last_over_time",
				       .hosts = &jobs->host_names,
				       .from_ns = from_ns,
				       .to_ns = to_ns };

	text_add(&query.matchers, ",__name__=\"hwtally_unavailable\"");
	prom_api_match(&query.matchers, "metric", metrics);
	return run_query(jobs, &query, take_reason, err);
}

static void take_host(struct prom_jobs *jobs, const char *host, const struct prom_result *result,
		      double value)
{
	jobs_of_host(jobs, host);
}

int prom_jobs_fetch_hosts(struct prom_jobs *jobs, int64_t from_ns, int64_t to_ns, struct error *err)
{
	struct instant_query query = { .function = "last_over_time",
				       .from_ns = from_ns,
				       .to_ns = to_ns };

	text_add(&query.matchers, ",__name__=\"hwtally_seconds_total\"");
	return run_query(jobs, &query, take_host, err);
}
