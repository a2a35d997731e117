/* Fetches the last sample of each series about jobs, and sorts them by host and job. */
#include "client/fetch/cluster/prom_jobs.h"

#include "base/parse.h"
#include "job/record.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define START JOB_FAMILY "start_time_seconds"
#define STOP JOB_FAMILY "stop_time_seconds"
#define WALL JOB_FAMILY "wall_seconds"
#define FIRST_START "first start"
#define LAST_SECOND 9e9

typedef void take_fn(struct prom_jobs *sightings, const char *host, json_t *labels, double value);

struct question {
	const char *function;	    /* over each series' samples */
	struct text matchers;	    /* each after a comma */
	const struct strset *hosts; /* that matter; NULL for those of --hosts */
	int64_t from_ns, to_ns;
};

int prom_jobs_open(struct prom_jobs *sightings, const struct args *args, struct error *err)
{
	*sightings = (struct prom_jobs){ .hosts = json_object(),
					 .versions = json_object(),
					 .reasons = json_object() };
	prom_data_know_builtin(&sightings->catalog);
	return prom_api_open(&sightings->engine, args, err);
}

void prom_jobs_close(struct prom_jobs *sightings)
{
	json_decref(sightings->hosts);
	json_decref(sightings->versions);
	json_decref(sightings->reasons);
	catalog_free(&sightings->catalog);
	prom_api_close(&sightings->engine);
}

double prom_job_number(const json_t *job, const char *family, const char *metric)
{
	const json_t *value = json_object_get(job, family);

	return reply_number(metric ? json_object_get(value, metric) : value);
}

const char *prom_job_label(const json_t *job, const char *label)
{
	return reply_string(json_object_get(job, "labels"), label);
}

bool prom_job_has_namesake(const json_t *job)
{
	return json_object_get(job, "namesake") != NULL;
}

const char *prom_job_hosts(const json_t *job)
{
	return reply_string(job, "hosts");
}

void prom_job_take_outcome(const json_t *job, struct job_record *record)
{
	double outcome = prom_job_number(job, "outcome", NULL);

	if (isnan(outcome))
		return;
	record->outcome = (enum job_outcome)outcome;
	record->signal = (int)prom_job_number(job, "signal", NULL);
}

/* The object under a key, which is added if it is new. */
static json_t *branch(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new_nocheck(object, key, json_object());
	return json_object_get(object, key);
}

/* It frees the matchers. */
static int ask(struct prom_jobs *sightings, struct question *question, take_fn *take,
	       struct error *err)
{
	struct prom_api *engine = &sightings->engine;
	json_t *result, *series;
	size_t i;

	prom_api_match_hosts(&question->matchers,
			     question->hosts ? question->hosts : &engine->hosts.names);
	char *query = xasprintf("%s({%s}[%" PRId64 "ms])", question->function,
				question->matchers.data + 1,
				MAX(question->to_ns - question->from_ns, 0) / MS_NS + 1);
	int status = prom_api_query(engine, query, question->to_ns, &result, err);

	json_array_foreach(result, i, series) {
		json_t *labels = json_object_get(series, "metric");
		double value = prom_api_number(json_object_get(series, "value"));
		char *host = prom_api_host_of(engine, labels);

		if (host && !isnan(value))
			take(sightings, host, labels, value);
		free(host);
	}
	json_decref(result);
	free(query);
	text_free(&question->matchers);
	return status;
}

/* A job's user and attribution may become known late, and each change begins another series. */
static void take_info(json_t *job, json_t *labels, double running)
{
	const char *attribution = reply_string(labels, "attribution");
	double rank =
		4 * (running == 0) + 2 * (reply_string(labels, "user") != NULL) +
		(attribution && strcmp(attribution, attribution_names[ATTRIBUTION_NONE]) != 0);

	if (rank < prom_job_number(job, "rank", NULL))
		return;
	json_object_set_new(job, "rank", json_real(rank));
	json_object_set(job, "labels", labels);
}

/* Each amendment of the outcome begins another series, and the engine does not say which is last.
 */
static void take_outcome(json_t *job, const json_t *labels)
{
	struct error ignored;
	int outcome = parse_choice(reply_string(labels, "outcome") ?: "", job_outcome_names,
				   N_OUTCOMES, &ignored);
	int signal = signal_from_name(reply_string(labels, "signal") ?: "");
	double known = prom_job_number(job, "outcome", NULL);

	if (outcome < 0 || outcome < known || (outcome == known && !signal))
		return;
	json_object_set_new(job, "outcome", json_real(outcome));
	json_object_set_new(job, "signal", json_real(signal));
}

/* Spells the labels that a scraper or pusher has added. For free(). */
static char *spell_origin(json_t *labels)
{
	static const char *const ours[] = { "__name__", "kind",	  "user", "attribution",
					    "outcome",	"signal", "hosts" };
	json_t *foreign = json_object(), *value;
	const char *name;

	json_object_foreach(labels, name, value)
		/* Prometheus renames one of ours in this way if the scraper has it too. */
		if (!label_names_a_value(name) && !string_after(name, "exported_"))
			json_object_set(foreign, name, value);
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
		json_object_del(foreign, ours[i]);
	char *spelled = json_dumps(foreign, JSON_COMPACT | JSON_SORT_KEYS);

	json_decref(foreign);
	return spelled;
}

/* The version of a job that a series belongs to, which is added if it is new. NULL without an id.
 */
static json_t *version_of(struct prom_jobs *sightings, const char *host, json_t *labels)
{
	const char *id = reply_string(labels, "jobid");

	if (!id || !job_id_is_valid(id))
		return NULL;
	char *origin = spell_origin(labels), *key = xasprintf("%s %s", id, origin);
	json_t *version = branch(sightings->versions, key);

	if (!json_object_size(version)) {
		json_object_set_new(version, "host", json_string(host));
		json_object_set_new(version, "id", json_string(id));
	}
	free(origin);
	free(key);
	return branch(version, "job");
}

static void take_job(struct prom_jobs *sightings, const char *host, json_t *labels, double value)
{
	const char *family = reply_string(labels, "__name__");
	json_t *job = family ? version_of(sightings, host, labels) : NULL;

	if (!job)
		return;
	const struct metric *metric = prom_data_learn(&sightings->catalog, labels);

	if (strcmp(family, JOB_FAMILY "info") == 0)
		take_info(job, labels, value);
	if (strcmp(family, JOB_FAMILY "outcome") == 0)
		take_outcome(job, labels);
	/* An epilog's list has the last word, since a prolog may get only that of one step. */
	if (strcmp(family, JOB_FAMILY "hosts_info") == 0 && (value == 0 || !prom_job_hosts(job)))
		json_object_set(job, "hosts", json_object_get(labels, "hosts"));
	if (metric)
		json_object_set_new(
			branch(job, prom_data_has_count(family) ? SIGHTING_COUNT : family),
			metric->name, json_real(value));
	else
		json_object_set_new(job, family, json_real(value));
}

static void take_first_start(struct prom_jobs *sightings, const char *host, json_t *labels,
			     double value)
{
	json_t *job = version_of(sightings, host, labels);

	if (job)
		json_object_set_new(job, FIRST_START, json_real(value));
}

static struct question about_jobs(const struct prom_jobs *sightings, const char *function,
				  const struct strset *families, const char *id, int64_t from_ns)
{
	struct question question = { function, .from_ns = from_ns,
				     .to_ns = sightings->engine.now_ns };

	prom_api_match(&question.matchers, "__name__", families);
	if (*id) {
		text_add(&question.matchers, ",jobid=");
		text_add_label(&question.matchers, id);
	}
	return question;
}

/* Empties each job that has followed another of its id. Gives those ids, with their new starts. */
static json_t *forget_requeued(struct prom_jobs *sightings)
{
	json_t *starts = json_object(), *version;
	const char *key;

	json_object_foreach(sightings->versions, key, version) {
		json_t *job = json_object_get(version, "job");
		const char *id = reply_string(version, "id");
		double start = prom_job_number(job, START, NULL);

		if (!(prom_job_number(job, FIRST_START, NULL) < start - 1 && start > 0 &&
		      start < LAST_SECOND))
			continue;
		json_object_set_new(starts, id,
				    json_real(fmin(start, prom_job_number(starts, id, NULL))));
		json_object_clear(job);
	}
	return starts;
}

/* Of two versions of one job, the one with the job's end, or else with more of its time. */
static bool knows_more(const json_t *job, const json_t *other)
{
	bool ended = json_object_get(job, STOP), other_ended = json_object_get(other, STOP);

	if (ended != other_ended)
		return ended;
	return prom_job_number(job, WALL, NULL) > prom_job_number(other, WALL, NULL);
}

/* A node may be both scraped and pushed, and two clusters may each have an n1 with a job 7. */
static void choose_versions(struct prom_jobs *sightings)
{
	json_t *version;
	const char *key;

	json_object_foreach(sightings->versions, key, version) {
		const char *id = reply_string(version, "id");
		json_t *jobs = branch(sightings->hosts, reply_string(version, "host"));
		json_t *job = json_object_get(version, "job"), *other = json_object_get(jobs, id);
		double start = prom_job_number(job, START, NULL);
		double later = start - prom_job_number(other, START, NULL);
		bool unlike = fabs(later) > 1, namesake = unlike || prom_job_has_namesake(other);

		if (isnan(start))
			continue;
		if (!other || (unlike ? later > 0 : knows_more(job, other)))
			json_object_set(jobs, id, job);
		if (namesake)
			json_object_set_new(json_object_get(jobs, id), "namesake", json_true());
	}
	json_object_clear(sightings->versions);
}

/* A series that only the earlier of two such jobs had would be taken for the later one's. */
int prom_jobs_fetch_jobs(struct prom_jobs *sightings, const struct strset *families, const char *id,
			 int64_t from_ns, struct error *err)
{
	struct question question = about_jobs(sightings, "last_over_time", families, id, from_ns);
	struct strset start_family = { 0 };
	int status = ask(sightings, &question, take_job, err);

	if (status < 0 || !json_object_size(sightings->versions))
		return status;
	strset_add(&start_family, START);
	question = about_jobs(sightings, "min_over_time", &start_family, id, from_ns);
	status = ask(sightings, &question, take_first_start, err);
	strset_free(&start_family);

	json_t *starts = forget_requeued(sightings), *start;

	json_object_foreach(starts, id, start) {
		if (status < 0)
			break;
		question = about_jobs(sightings, "last_over_time", families, id,
				      (int64_t)(json_real_value(start) * 1e9));
		status = ask(sightings, &question, take_job, err);
	}
	json_decref(starts);
	choose_versions(sightings);
	return status;
}

/* Of several reasons, the more lasting one has the lower number. */
static void take_reason(struct prom_jobs *sightings, const char *host, json_t *labels, double value)
{
	const char *metric = reply_string(labels, "metric"), *name = reply_string(labels, "reason");
	enum reason reason = metric && name ? reason_from_name(name) : REASON_NONE;
	json_t *known = branch(sightings->reasons, host);

	if (!reason || prom_job_number(known, metric, NULL) < (double)reason)
		return;
	json_object_set_new(known, metric, json_real(reason));
	prom_data_learn(&sightings->catalog, labels);
}

int prom_jobs_fetch_reasons(struct prom_jobs *sightings, const struct strset *metrics,
			    int64_t from_ns, int64_t to_ns, struct error *err)
{
	struct strset hosts = { 0 };
	struct question question = { "last_over_time", .hosts = &hosts, from_ns, to_ns };
	const char *host;
	json_t *jobs;

	json_object_foreach(sightings->hosts, host, jobs)
		strset_add(&hosts, host);
	text_add(&question.matchers, ",__name__=\"hwtally_unavailable\"");
	prom_api_match(&question.matchers, "metric", metrics);
	int status = ask(sightings, &question, take_reason, err);

	strset_free(&hosts);
	return status;
}

static void take_host(struct prom_jobs *sightings, const char *host, json_t *labels, double value)
{
	branch(sightings->hosts, host);
}

int prom_jobs_fetch_hosts(struct prom_jobs *sightings, int64_t from_ns, int64_t to_ns,
			  struct error *err)
{
	struct question question = { "last_over_time", .from_ns = from_ns, .to_ns = to_ns };

	text_add(&question.matchers, ",__name__=\"hwtally_seconds_total\"");
	return ask(sightings, &question, take_host, err);
}
