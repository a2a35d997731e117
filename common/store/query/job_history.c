/* Answers a query to the history that is about jobs. */
#include "store/query/job_history.h"

#include "store/job_records.h"
#include "store/job_table.h"
#include "store/query/node_history.h"

#include <string.h>
#include <sys/param.h>

#define MAX_JOBS 1000
#define LONGEST_STALL_US (60 * MINUTE_US)
#define NOT_COUNTED "the job was not running, or had no counter for it"
#define NOT_FOLLOWED "the job was no longer counted, as after a restart of the daemon"
#define NOT_RECORDED "the job has no record of it that ends in this interval"
#define TWICE "the clock was set back, so the job's counts cannot be told from others of that time"

struct stored_job {
	int64_t key, start_us, stop_us;
	char *scope;
	struct layout *own; /* its last, or NULL */
	struct job_segment *segments;
	size_t n_segments;
	struct job_evaluator evaluator;
	struct job_gpus gpus;
	int64_t unsure_from_us, unsure_to_us; /* both 0 unless the clock was set back */
};

struct job_query {
	struct database *db;
	struct history_request request; /* with the range that is answered */
	struct stored_job *jobs;
	size_t n_jobs;
	struct layout_cache layouts;
	struct selection node; /* of all metrics */
	const struct metric **picked;
	size_t n_picked;
	struct buckets buckets;
	struct series_set *answer; /* its series are by metric, and then by job */
};

#define JOB_COLUMNS                                                                                \
	"SELECT key, start_us, coalesce(stop_us, ?3), layout, id, " JOB_CHECKED " FROM jobs "      \
	"WHERE (?1 OR uid = ?2) AND "
#define NEWEST_OF_EACH_ID                                                                          \
	JOB_COLUMNS                                                                                \
	"key IN (SELECT max(key) FROM " JOBS_IN_RANGE("key, id") " GROUP BY id) "                  \
								 "ORDER BY key LIMIT ?5"

static void take_jobs(struct job_query *job_query, sqlite3_stmt *select)
{
	while (database_step(job_query->db, select)) {
		int64_t layout_id = sqlite3_column_int64(select, 3);
		struct layout *own =
			layout_id ? layout_cache_get(&job_query->layouts, job_query->db, layout_id)
				  : NULL;

		if (!own && layout_id)
			database_damaged(job_query->db, "a layout is missing");
		*ARRAY_PUSH(job_query->jobs, job_query->n_jobs) = (struct stored_job){
			.key = sqlite3_column_int64(select, 0),
			.start_us = MIN(MAX(sqlite3_column_int64(select, 1), 0), RECORD_MAX_US),
			.stop_us = MIN(MAX(sqlite3_column_int64(select, 2), 0), RECORD_MAX_US),
			.scope = xasprintf("job:%s", database_text(select, 4)),
			.own = own,
		};
	}
}

/* Of several jobs with one id, the newest that began before the range's end. */
static int find_jobs(struct job_query *job_query, struct error *err)
{
	struct history_request *request = &job_query->request;
	struct job_viewer viewer = { !request->own_jobs_only, request->uid };
	int64_t to_us = request->to_ns / US_NS;

	if (!request->query.n_jobs)
		take_jobs(job_query,
			  database_query(job_query->db,
					 SQL(NEWEST_OF_EACH_ID, viewer.all, viewer.uid, to_us,
					     request->from_ns / US_NS, MAX_JOBS + 1)));
	if (job_query->n_jobs > MAX_JOBS)
		return error_mistake(err, "too_many_points",
				     "more than %d jobs ran in that range; ask for a shorter one",
				     MAX_JOBS);
	for (size_t i = 0; i < request->query.n_jobs; i++) {
		sqlite3_stmt *select = database_query(
			job_query->db,
			SQL(JOB_COLUMNS "id = ?4 AND start_us <= ?3 ORDER BY key DESC LIMIT 1",
			    viewer.all, viewer.uid, to_us));

		sqlite3_bind_text(select, 4, request->query.jobs[i], -1, SQLITE_STATIC);
		take_jobs(job_query, select);
		if (job_query->n_jobs == i)
			return job_unknown(request->query.jobs[i], err);
	}
	return 0;
}

/* A daemon that has stalled reads a run's events for the last time long after the run's stop. */
static int64_t counted_until(struct database *db, const struct stored_job *job)
{
	return job_records_last_us(db, job->key, job->stop_us + SECOND_US,
				   job->stop_us + LONGEST_STALL_US)
		       ?: job->stop_us;
}

/* Without a start, a query about named jobs is about their whole time. */
static bool is_about_whole_jobs(const struct history_request *request)
{
	return !request->from_given && request->query.n_jobs;
}

static void span_jobs(struct job_query *job_query)
{
	struct history_request *request = &job_query->request;
	int64_t from_us = RECORD_MAX_US, to_us = 0;

	if (!is_about_whole_jobs(request))
		return;
	for (size_t i = 0; i < job_query->n_jobs; i++) {
		int64_t until_us = counted_until(job_query->db, &job_query->jobs[i]);

		from_us = MIN(from_us, job_query->jobs[i].start_us);
		to_us = MAX(to_us, until_us);
	}
	request->from_ns = from_us * US_NS;
	/* Further by a second, for the point that holds a job's last moments. */
	request->to_ns = MIN(request->to_ns - SECOND_NS, to_us * US_NS) + SECOND_NS;
}

static int pick_metrics(struct job_query *job_query, struct error *err)
{
	struct catalog known = { 0 };

	for (size_t i = 0; i < job_query->node.n_layouts; i++)
		catalog_borrow(&known, &job_query->node.layouts[i]->layout->catalog);
	for (size_t i = 0; i < job_query->n_jobs; i++)
		if (job_query->jobs[i].own)
			catalog_borrow(&known, &job_query->jobs[i].own->catalog);
	int status = job_select_metrics(&known, job_query->request.query.metrics,
					&job_query->picked, &job_query->n_picked, err);

	free(known.metrics);
	return status;
}

static struct result *results_of(const struct job_query *job_query, size_t metric, size_t job)
{
	return job_query->answer->series[metric * job_query->n_jobs + job].results;
}

/* The first point that ends at or after a time, or their number. */
static size_t point_at(const struct buckets *buckets, int64_t time_us)
{
	size_t low = 0, high = buckets->n_points;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (buckets->points[middle].time_us < time_us)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_series(struct job_query *job_query, const struct stored_job *job,
		       const struct metric *metric)
{
	struct series_set *answer = job_query->answer;
	const struct metric *own =
		job->own ? catalog_find_measured(&job->own->catalog, metric->name) : NULL;
	struct series *series = series_set_add(answer, series_of_metric(own ?: metric, job->scope));
	size_t first = point_at(&job_query->buckets, job->start_us);
	size_t last = point_at(&job_query->buckets, job->stop_us);
	/* Only a job with frames of its own is known to have run at each point in between. */
	bool has_frames = job->own && catalog_find_measured(&job->own->catalog, ROW_CPUS_USED);
	int64_t counted_until_us = job->stop_us;
	bool owned = false;

	ARRAY_FOR_EACH(segment, job->segments, job->n_segments) {
		owned |= segment->owned;
		counted_until_us =
			idset_count(&segment->cpus) ? job->stop_us : segment->from_ns / US_NS;
	}
	struct result lacking = job_why_missing(metric, job->own, owned);

	for (size_t point = 0; point < answer->n_points; point++) {
		const struct hold_period period = {
			.from_ns = point ? job_query->buckets.points[point - 1].time_us * US_NS : 0,
			.to_ns = job_query->buckets.points[point].time_us * US_NS
		};
		struct result no_gpu =
			job_why_no_gpu((struct job_share){ .gpus = &job->gpus, .period = period },
				       NULL, metric, NULL);

		if (lacking.reason)
			series->results[point] = lacking;
		else if (!has_frames || point < first || point > last)
			series->results[point] = result_missing(REASON_IDLE, NOT_COUNTED, 0);
		else if (no_gpu.reason)
			series->results[point] = no_gpu;
		else if (point > point_at(&job_query->buckets, counted_until_us))
			series->results[point] = result_missing(REASON_LOST, NOT_FOLLOWED, 0);
		else
			series->results[point] = result_missing(REASON_WAITING, NOT_RECORDED, 0);
	}
}

/* Where a job's results go. */
struct destination {
	struct job_query *job_query;
	size_t job, point;
};

static void add_result(void *context, const struct metric *metric, struct result *result)
{
	const struct destination *to = context;
	struct job_query *job_query = to->job_query;

	for (size_t m = 0; m < job_query->n_picked && to->point < job_query->answer->n_points;
	     m++) {
		if (strcmp(job_query->picked[m]->name, metric->name) != 0)
			continue;
		if (result->reason)
			result->detail = series_set_keep(job_query->answer, result->detail);
		aggregate_merge(&results_of(job_query, m, to->job)[to->point], result,
				job_query->picked[m]);
	}
}

static char *metrics_of_node(const struct job_query *job_query, struct job_share share)
{
	struct text names = { 0 };

	for (size_t m = 0; m < job_query->n_picked; m++) {
		const struct metric *metric = job_query->picked[m];

		if (catalog_find(&job_query->node.known, metric->name) &&
		    job_takes_from_node(metric, share.own, share.segment->owned))
			text_printf(&names, "%s,", metric->name);
	}
	return names.data;
}

/*
 * Time that the clock went through twice is all the job's own if it lies well inside a segment.
 * At an edge, one of the two passes may be another job's.
 */
static void note_step_back(struct stored_job *job, const struct node_history *part)
{
	int64_t from_us = part->buckets.twice_from_us, to_us = part->buckets.twice_to_us;

	if (!to_us || (from_us > part->request->from_ns / US_NS + MINUTE_US &&
		       to_us < part->request->to_ns / US_NS - MINUTE_US))
		return;
	job->unsure_from_us = job->unsure_to_us ? MIN(job->unsure_from_us, from_us) : from_us;
	job->unsure_to_us = MAX(job->unsure_to_us, to_us);
}

static void withdraw(struct job_query *job_query, size_t job, int64_t from_us, int64_t to_us)
{
	const struct buckets *buckets = &job_query->buckets;
	size_t end = MIN(point_at(buckets, to_us) + 1, buckets->n_points);

	for (size_t m = 0; m < job_query->n_picked; m++) {
		struct result *series = results_of(job_query, m, job);

		for (size_t point = point_at(buckets, from_us); point < end; point++)
			if (!series[point].reason)
				series[point] =
					result_missing(REASON_LOST, TWICE, series[point].span);
	}
}

/*
 * Adds the node's history in a part of one segment, with the same steps. If the query is
 * invalid for its CPUs, the job has no history there.
 */
static void add_period(struct job_query *job_query, size_t job, const struct job_segment *segment,
		       struct hold_period period)
{
	struct topology topology = job_query->node.layouts[0]->layout->topology;
	const struct buckets *buckets = &job_query->buckets;
	const struct job_share share = { .segment = segment,
					 .gpus = &job_query->jobs[job].gpus,
					 .period = period,
					 .own = job_query->jobs[job].own };
	struct history_request request = job_query->request;
	struct destination to = { .job_query = job_query, .job = job };
	struct node_history part;
	struct error err;

	node_history_init(&part, job_query->db, &request);
	/* So that the scope has every device of the range, and the GPUs by the answer's numbers. */
	topology.gpus = job_query->node.all.gpus;
	topology.devices = job_query->node.all.devices;
	topology_copy(&part.selection.all, &job_query->node.all);
	request.query = (struct query){ .metrics = metrics_of_node(job_query, share),
					.by = LEVEL_NODE,
					.scope = job_scope(share, &topology) };
	request.from_ns = MAX(request.from_ns, period.from_ns);
	request.to_ns = MIN(request.to_ns, period.to_ns);
	request.step_ns = request.total ? 0 : buckets->step_us * US_NS;
	bool answered = request.query.metrics && request.query.scope.narrow &&
			request.from_ns < request.to_ns && node_history_read(&part, &err) == 0 &&
			part.results;

	for (size_t i = 0; answered && i < part.selection.n_series; i++) {
		const struct metric *metric = part.selection.series[i].output->metric;
		bool shared = job_shares(share, metric, &topology);

		for (size_t point = 0; point < part.buckets.n_points; point++) {
			struct result result = part.results[i * part.buckets.n_points + point];

			result.flags |= shared && !result.reason ? 1U << FLAG_SHARED : 0;
			to.point = point_at(buckets, part.buckets.points[point].time_us);
			add_result(&to, metric, &result);
		}
	}
	note_step_back(&job_query->jobs[job], &part);
	node_history_free(&part);
	query_free(&request.query);
}

static void read_gpus(struct database *db, struct stored_job *job)
{
	sqlite3_stmt *select =
		database_query(db, SQL("SELECT key, report FROM jobs WHERE key = ?", job->key));

	while (database_step(db, select)) {
		struct job_record *record = job_table_report(db, select);

		if (record)
			job->gpus = job_gpus_copy(&record->gpus);
		job_record_free(record);
	}
}

static void add_segments(struct job_query *job_query, size_t job)
{
	struct stored_job *stored = &job_query->jobs[job];
	const struct job_segment *segments = stored->segments;
	size_t n = stored->n_segments;

	for (size_t i = 0; i < n; i++) {
		int64_t left_us = i + 1 < n ? segments[i + 1].from_ns / US_NS : RECORD_MAX_US;
		struct hold_period period = { .to_ns = segments[i].from_ns };

		while (job_gpus_next_period(&stored->gpus, MIN(left_us, stored->stop_us) * US_NS,
					    &period))
			add_period(job_query, job, &segments[i], period);
	}

	/* If the clock was set back so far that the job's end sorts first, no segment is sure. */
	if (n && !idset_count(&segments->cpus))
		withdraw(job_query, job, stored->start_us, stored->stop_us);
	else if (stored->unsure_to_us)
		withdraw(job_query, job, stored->unsure_from_us, stored->unsure_to_us);
}

static size_t point_of_record(void *context, int64_t end_us)
{
	const struct job_query *job_query = context;
	size_t point = point_at(&job_query->buckets, end_us);

	/* The node's interval that holds a job's last moments may end after the range. */
	return point - (point && point == job_query->buckets.n_points &&
			is_about_whole_jobs(&job_query->request));
}

static void add_own_delta(void *context, size_t job, size_t point, struct layout *layout,
			  const struct delta *delta)
{
	struct destination to = { .job_query = context, .job = job, .point = point };

	job_evaluate_own(&to.job_query->jobs[job].evaluator, layout, delta, add_result, &to);
}

static void add_values(struct job_query *job_query)
{
	int64_t *keys = xcalloc(job_query->n_jobs, sizeof(*keys));

	for (size_t i = 0; i < job_query->n_jobs; i++) {
		struct stored_job *job = &job_query->jobs[i];

		keys[i] = job->key;
		job->segments = job_table_segments(job_query->db, job->key, &job->n_segments);
		if (job_query->node.all.gpus.n)
			read_gpus(job_query->db, job);
	}
	for (size_t m = 0; m < job_query->n_picked; m++)
		ARRAY_FOR_EACH(job, job_query->jobs, job_query->n_jobs)
			add_series(job_query, job, job_query->picked[m]);
	for (size_t i = 0; i < job_query->n_jobs; i++)
		add_segments(job_query, i);
	job_records_scan(job_query->db, &job_query->layouts,
			 &(struct job_scan){ .keys = keys,
					     .n_jobs = job_query->n_jobs,
					     .from_us = job_query->request.from_ns / US_NS,
					     .to_us = job_query->request.to_ns / US_NS,
					     .recorded_from_ns = INT64_MIN,
					     .recorded_to_ns = INT64_MAX,
					     .point_of = point_of_record,
					     .take = add_own_delta,
					     .context = job_query });
	free(keys);
}

static int plan_points(struct job_query *job_query, struct error *err)
{
	const struct history_request *request = &job_query->request;
	struct pager pager = { job_query->db, request->cancelled, request->context };
	struct stored_range extent = buckets_extent(job_query->db, request, false);
	int64_t floor_ns = request->min_step_ns;
	int status = selection_resolve(&job_query->node, extent.seq, extent.end_seq, err);

	if (status == 0 && job_query->node.n_layouts)
		status = pick_metrics(job_query, err);
	for (size_t m = 0; m < job_query->n_picked; m++)
		floor_ns = MAX(floor_ns,
			       job_query->picked[m]->energy ? request->min_energy_step_ns : 0);
	if (status < 0)
		return status;
	return buckets_plan(&job_query->buckets, &pager, request, &extent,
			    job_query->n_picked * job_query->n_jobs, floor_ns, err);
}

int job_history_answer(struct database *db, const struct history_request *request,
		       struct series_set *out, struct error *err)
{
	const struct query everything = { .by = LEVEL_NODE };
	struct job_query job_query = { .db = db, .request = *request, .answer = out };

	selection_init(&job_query.node, db, &everything);
	int status = find_jobs(&job_query, err);

	if (status == 0) {
		span_jobs(&job_query);
		status = plan_points(&job_query, err);
	}
	if (status == 0)
		buckets_start_set(&job_query.buckets, db, &job_query.request, out);
	if (status == 0 && job_query.n_picked)
		add_values(&job_query);
	series_set_explain(out);
	series_set_keep_all(out);
	for (size_t i = 0; i < job_query.n_jobs; i++) {
		free(job_query.jobs[i].scope);
		job_segments_free(job_query.jobs[i].segments, job_query.jobs[i].n_segments);
		job_evaluator_free(&job_query.jobs[i].evaluator);
		job_gpus_free(&job_query.jobs[i].gpus);
	}
	layout_cache_free(&job_query.layouts);
	buckets_free(&job_query.buckets);
	selection_free(&job_query.node);
	free(job_query.picked);
	free(job_query.jobs);
	return status;
}
