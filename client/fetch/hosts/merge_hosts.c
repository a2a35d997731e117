/* Joins the hosts' snapshots, histories and lists of jobs. */
#include "client/fetch/hosts/merge_hosts.h"

#include "base/host.h"
#include "base/json_writer.h"
#include "format/json.h"
#include "job/report_reader.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define FEWEST_DEFAULT_POINTS 60
#define MOST_VALUES 4000000   /* of a history, which bounds its memory */
#define DELIVERY_NS MINUTE_NS /* from a reading until a history shows it, with room to spare */

/* For a failed host: a series of each metric that a host can measure, or of all if none can. */
static void find_stand_ins(const struct host_replies *all, struct series_set *stand_ins)
{
	struct strset metrics = { 0 };

	for (int any = 0; any <= 1 && !metrics.n; any++) {
		for (size_t host = 0; host < all->n; host++) {
			const struct series_set *values = &all->replies[host].values;

			ARRAY_FOR_EACH(series, values->series, values->n_series)
				if ((any || !series_is_unmeasurable(series)) &&
				    strset_add_new(&metrics, series->metric))
					series_set_add(
						stand_ins,
						(struct series){ .metric = series->metric,
								 .scope = "node",
								 .unit = series->unit,
								 .additive = series->additive,
								 .stand_in = true });
		}
	}
	strset_free(&metrics);
}

static void add_stand_ins(struct series_set *merged, const struct series_set *stand_ins,
			  const struct host_reply *failed)
{
	for (size_t i = 0; i < stand_ins->n_series; i++) {
		struct series series = stand_ins->series[i];

		series.host = failed->host;
		series.reason = reason_from_name(failed->reason) ?: REASON_LOST;
		series.other_reason = failed->reason;
		series.detail = failed->detail;
		series.results = NULL;
		struct result *results = series_set_add(merged, series)->results;

		for (size_t point = 0; point < merged->n_points; point++)
			results[point] = result_missing(series.reason, series.detail, 0);
	}
}

static int compare_times(const void *left, const void *right)
{
	int64_t a = ((const struct point *)left)->time_ns,
		b = ((const struct point *)right)->time_ns;

	return (a > b) - (a < b);
}

/*
 * Snapshots have one point between them, the latest. Histories share their steps, but each leaves
 * out those before and after what it has stored. A point has the longest of the hosts' seconds.
 */
static void unite_points(const struct host_replies *all, struct series_set *merged)
{
	struct series_set every = { 0 };

	for (size_t host = 0; host < all->n; host++) {
		const struct series_set *values = &all->replies[host].values;

		if (all->replies[host].reason)
			continue;
		merged->kind = values->kind;
		merged->from_ns = values->from_ns;
		merged->to_ns = values->to_ns;
		merged->step_ns = values->step_ns;
		merged->statistic = values->statistic;
		for (size_t i = 0; i < values->n_points; i++)
			series_set_add_point(&every, values->points[i].time_ns,
					     values->points[i].seconds);
	}
	if (every.n_points)
		qsort(every.points, every.n_points, sizeof(*every.points), compare_times);
	ARRAY_FOR_EACH(point, every.points, every.n_points) {
		struct point *last =
			merged->n_points ? &merged->points[merged->n_points - 1] : NULL;

		if (last && (merged->kind != SERIES_HISTORY || last->time_ns == point->time_ns))
			*last = (struct point){ .time_ns = point->time_ns,
						.seconds = fmax(last->seconds, point->seconds) };
		else
			series_set_add_point(merged, point->time_ns, point->seconds);
	}
	series_set_free(&every);
}

/* Puts a host's results at their times among those of all hosts. */
static void spread_results(const struct series_set *merged, const struct series_set *own,
			   const struct result *from, struct result *to)
{
	int64_t last_ns = own->n_points ? own->points[own->n_points - 1].time_ns : 0;
	/* A host whose last step has only just ended is not offline: its next one is on the way. */
	bool recent = last_ns >= host_now(host_linux(), CLOCK_REALTIME) - DELIVERY_NS;

	for (size_t i = 0; i < merged->n_points; i++)
		to[i] = result_missing(recent && merged->points[i].time_ns > last_ns
					       ? REASON_WAITING
					       : REASON_OFFLINE,
				       NULL, 0);
	for (size_t i = 0; i < own->n_points; i++) {
		const struct point *point =
			bsearch(&own->points[i], merged->points, merged->n_points, sizeof(*point),
				compare_times);

		to[point ? point - merged->points : 0] = from[i];
	}
}

static void add_host(struct series_set *merged, const struct host_reply *reply)
{
	const struct series_set *own = &reply->values;

	for (size_t i = 0; i < own->n_series; i++) {
		struct series series = own->series[i];

		series.host = reply->host;
		if (merged->kind == SERIES_SNAPSHOT)
			series.time_ns = own->points->time_ns;
		else
			series.results = NULL;
		struct result *results = series_set_add(merged, series)->results;

		if (!series.results)
			spread_results(merged, own, own->series[i].results, results);
	}
}

int merge_hosts_values(const struct host_replies *all, struct series_set *merged, struct error *err)
{
	struct series_set stand_ins = { 0 };
	size_t n_series = 0;
	int status = host_replies_require_one(all, err);

	if (status < 0)
		return status;
	host_replies_list(all, merged);
	unite_points(all, merged);
	find_stand_ins(all, &stand_ins);
	for (size_t i = 0; i < all->n; i++)
		n_series +=
			(all->replies[i].reason ? &stand_ins : &all->replies[i].values)->n_series;
	if (merged->kind == SERIES_SNAPSHOT && !merged->n_points)
		series_set_add_point(merged, 0, 0);
	status = merge_hosts_check_size(n_series, merged->n_points, err);
	for (size_t i = 0; i < all->n && status == 0; i++) {
		if (all->replies[i].reason)
			add_stand_ins(merged, &stand_ins, &all->replies[i]);
		else
			add_host(merged, &all->replies[i]);
	}
	series_set_free(&stand_ins);
	return status;
}

int merge_hosts_check_size(size_t n_series, size_t n_points, struct error *err)
{
	if (n_series && n_points > MOST_VALUES / n_series)
		return error_mistake(
			err, "too_many_points",
			"%zu series of %zu points are over the limit of %d values; ask "
			"for fewer metrics or hosts, or a longer --step",
			n_series, n_points, MOST_VALUES);
	return 0;
}

int64_t merge_hosts_default_step(const struct history_request *request, size_t n_hosts,
				 int64_t at_least_ns)
{
	static const int seconds[] = { 1,   2,	  5,	10,   20,    60,    120,  300,
				       600, 1200, 3600, 7200, 21600, 43200, 86400 };
	size_t n_points = MAX(HISTORY_DEFAULT_POINTS / MAX(n_hosts, 1), FEWEST_DEFAULT_POINTS);
	int64_t least_ns =
		MAX((request->to_ns - request->from_ns) / (int64_t)n_points, at_least_ns);

	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
		if (seconds[i] * SECOND_NS >= least_ns)
			return seconds[i] * SECOND_NS;
	return roundup(least_ns, DAY_NS);
}

struct host_job {
	struct job_record *record; /* its key is its place among all hosts' jobs */
	const char *host;
};

static int compare_starts(const void *left, const void *right)
{
	const struct job_record *a = ((const struct host_job *)left)->record;
	const struct job_record *b = ((const struct host_job *)right)->record;

	return a->start_ns != b->start_ns
		       ? (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns)
		       : (a->key < b->key) - (a->key > b->key);
}

/* Appends the member "jobs", and frees the records. A job_list needs keys that grow with the start.
 */
static void add_jobs(struct host_job *jobs, size_t n, const struct job_filter *filter,
		     const char *metrics, struct text *body)
{
	struct job_list ranked = { 0 };

	if (n)
		qsort(jobs, n, sizeof(*jobs), compare_starts);
	for (size_t i = n; i-- > 0;) {
		jobs[i].record->key = (int64_t)i;
		job_list_add(&ranked, filter, jobs[i].record);
	}
	text_add(body, ",\"jobs\":[");
	for (size_t i = 0; jobs && i < ranked.n; i++) {
		text_add(body, i ? "," : "");
		job_record_start_json(ranked.records[i], metrics, NULL, body);
		json_add_string(body, "host", jobs[ranked.records[i]->key].host);
		text_add(body, "}");
	}
	text_add(body, "]");
	job_list_free(&ranked);
}

int merge_hosts_jobs(struct host_replies *all, const struct job_filter *filter, const char *metrics,
		     struct text *body, struct error *err)
{
	struct series_set hosts = { 0 };
	struct host_job *jobs = NULL;
	double untracked = 0;
	size_t n = 0;

	ARRAY_FOR_EACH(reply, all->replies, all->n) {
		ARRAY_FOR_EACH(record, reply->jobs.records, reply->jobs.n) {
			(*record)->key = (int64_t)n;
			*ARRAY_PUSH(jobs, n) =
				(struct host_job){ .record = *record, .host = reply->host };
			*record = NULL;
		}
		untracked += fmax(reply->untracked, 0);
	}
	host_replies_list(all, &hosts);
	text_clear(body);
	series_set_start_json(&hosts, body);
	series_set_free(&hosts);
	add_jobs(jobs, n, filter, metrics, body);
	free(jobs);
	if (untracked > 0)
		json_add_number(body, "untracked", untracked);
	text_add(body, "}");
	return host_replies_require_one(all, err);
}
