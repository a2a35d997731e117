/* Answers a query to the history that is about jobs. */
#include "store/query/job_history.h"

#include "store/job_table.h"
#include "store/query/node_history.h"

#include <string.h>
#include <sys/param.h>

#define MAX_JOBS 1000
#define NOT_COUNTED "the job was not running, or had no counter for it"
#define TWICE "the clock was set back, so the job's counts cannot be told from others of that time"

struct stored_job {
	int64_t key, start_us, stop_us;
	char *scope;
	struct layout *own; /* or NULL */
	struct job_gpus gpus;
	int64_t unsure_from_us, unsure_to_us; /* both 0 unless the clock was set back */
};

struct job_query {
	struct database *db;
	struct history_request request; /* with the range that is answered */
	struct stored_job *jobs;
	size_t n_jobs;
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
		struct layout *own = NULL;

		for (size_t i = 0; i < job_query->n_jobs && !own; i++)
			if (job_query->jobs[i].own &&
			    (int64_t)job_query->jobs[i].own->id == layout_id)
				own = layout_ref(job_query->jobs[i].own);
		if (!own && layout_id)
			own = database_get_layout(job_query->db, layout_id);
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
	int64_t read_us = database_integer(
		db, SQL("SELECT max(end_us) FROM job_intervals WHERE job = ?", job->key));

	return read_us > job->stop_us + SECOND_US ? MIN(read_us, RECORD_MAX_US) : job->stop_us;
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

static const struct metric *own_metric(const struct stored_job *job, const char *name)
{
	return job->own ? catalog_find_measured(&job->own->catalog, name) : NULL;
}

static void list_series(struct job_query *job_query)
{
	struct series_set *answer = job_query->answer;

	buckets_start_set(&job_query->buckets, job_query->db, &job_query->request, answer);
	for (size_t i = 0; i < job_query->n_picked * job_query->n_jobs; i++) {
		const struct stored_job *job = &job_query->jobs[i % job_query->n_jobs];
		const struct metric *metric = job_query->picked[i / job_query->n_jobs];

		metric = own_metric(job, metric->name) ? own_metric(job, metric->name) : metric;
		struct series *series =
			series_set_add(answer, series_of_metric(metric, job->scope));

		for (size_t point = 0; point < answer->n_points; point++)
			series->results[point] =
				metric->compiled
					? result_missing(REASON_IDLE, NOT_COUNTED, 0)
					: result_missing(metric->reason, metric->detail, 0);
	}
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

static void add_result(struct job_query *job_query, size_t job, const char *metric, size_t point,
		       struct result result)
{
	result.detail = result.reason ? series_set_keep(job_query->answer, result.detail) : NULL;
	for (size_t m = 0; m < job_query->n_picked && point < job_query->answer->n_points; m++)
		if (strcmp(job_query->picked[m]->name, metric) == 0)
			aggregate_merge(&results_of(job_query, m, job)[point], &result,
					job_query->picked[m]);
}

static char *metrics_of_node(const struct job_query *job_query, const struct stored_job *job,
			     bool owned)
{
	struct text names = { 0 };

	for (size_t m = 0; m < job_query->n_picked; m++) {
		const struct metric *metric = job_query->picked[m];

		if (metric->compiled && catalog_find(&job_query->node.known, metric->name) &&
		    job_takes_from_node(metric, owned) && (owned || !own_metric(job, metric->name)))
			text_printf(&names, "%s,", metric->name);
	}
	return names.data;
}

/*
 * Time that the clock went through twice is all the job's own if it lies well inside a placement.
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
 * Adds the node's history on the CPUs of one placement, with the same steps. If the query is
 * invalid for these CPUs, the job has no history there.
 */
static void add_placement(struct job_query *job_query, size_t job,
			  const struct job_place *placement, int64_t to_us)
{
	struct topology topology = job_query->node.layouts[0]->layout->topology;
	const struct buckets *buckets = &job_query->buckets;
	const struct job_gpus *gpus = &job_query->jobs[job].gpus;
	struct history_request request = job_query->request;
	struct node_history part;
	struct error err;

	node_history_init(&part, job_query->db, &request);
	/* So that the GPUs have the numbers that the scope knows them by. */
	topology.gpus = job_query->node.all.gpus;
	topology_copy(&part.selection.all, &job_query->node.all);
	request.query =
		(struct query){ metrics_of_node(job_query, &job_query->jobs[job], placement->owned),
				LEVEL_NODE, job_scope(&placement->cpus, gpus, &topology) };
	request.from_ns = MAX(request.from_ns, placement->from_ns);
	request.to_ns = MIN(request.to_ns, to_us * US_NS);
	request.step_ns = request.total ? 0 : buckets->step_us * US_NS;
	bool answered = request.query.metrics && request.query.scope.narrow &&
			request.from_ns < request.to_ns && node_history_read(&part, &err) == 0 &&
			part.results;

	for (size_t i = 0; answered && i < part.selection.n_series; i++) {
		const struct metric *metric = part.selection.series[i].output->metric;
		bool shared =
			job_shares(metric, &topology, &placement->cpus, placement->owned, gpus);

		for (size_t point = 0; point < part.buckets.n_points; point++) {
			struct result result = part.results[i * part.buckets.n_points + point];

			result.flags |= shared && !result.reason ? 1U << FLAG_SHARED : 0;
			add_result(job_query, job, metric->name,
				   point_at(buckets, part.buckets.points[point].time_us), result);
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

static void add_placements(struct job_query *job_query, size_t job)
{
	size_t n;
	struct job_place *placements =
		job_table_places(job_query->db, job_query->jobs[job].key, &n);

	if (n && job_query->node.all.gpus.n)
		read_gpus(job_query->db, &job_query->jobs[job]);

	const struct stored_job *stored = &job_query->jobs[job];

	for (size_t i = 0; i < n; i++) {
		int64_t left_us = i + 1 < n ? placements[i + 1].from_ns / US_NS : RECORD_MAX_US;

		add_placement(job_query, job, &placements[i], MIN(left_us, stored->stop_us));
	}

	/* If the clock was set back so far that the job's end sorts first, no placement is sure. */
	if (n && !idset_count(&placements->cpus))
		withdraw(job_query, job, stored->start_us, stored->stop_us);
	else if (stored->unsure_to_us)
		withdraw(job_query, job, stored->unsure_from_us, stored->unsure_to_us);
	job_places_free(placements, n);
}

static void fold_point(struct job_query *job_query, size_t job, const struct plan *plan,
		       uint64_t *pooled, size_t point)
{
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));
	struct delta delta;

	delta_init(&delta, plan->layout);
	record_to_delta(pooled, plan->layout, &delta);
	fold(plan, &delta, results);
	for (size_t i = 0; i < plan->n_outputs && pooled[RECORD_INTERVALS]; i++)
		add_result(job_query, job, plan->outputs[i].metric->name, point, results[i]);
	memset(pooled, 0, record_columns(plan->layout) * sizeof(*pooled));
	delta_free(&delta);
	free(results);
}

static void add_own_intervals(struct job_query *job_query, size_t job)
{
	struct layout *layout = job_query->jobs[job].own;
	size_t n_columns = record_columns(layout), n = 0, point = 0;
	uint64_t *pooled = xcalloc(2 * n_columns, sizeof(*pooled)), *record = pooled + n_columns;
	const struct metric **metrics = xcalloc(job_query->n_picked, sizeof(*metrics));

	for (size_t m = 0; m < job_query->n_picked; m++)
		if ((metrics[n] = own_metric(&job_query->jobs[job], job_query->picked[m]->name)))
			n++;

	struct plan *plan = plan_for_metrics(layout, metrics, n, LEVEL_NODE, &(struct scope){ 0 });
	sqlite3_stmt *select = database_query(
		job_query->db,
		SQL("SELECT record, end_us, " JOB_INTERVAL_CHECKED " FROM job_intervals "
		    "WHERE job = ? AND layout = ? AND end_us > ? AND end_us <= ? AND "
		    "length(record) = ? AND "
		    "typeof(record) = 'blob' ORDER BY end_us",
		    job_query->jobs[job].key, (int64_t)layout->id,
		    job_query->request.from_ns / US_NS, job_query->request.to_ns / US_NS,
		    (int64_t)(n_columns * sizeof(*record))));

	while (job_table_next_interval(job_query->db, select, record, n_columns)) {
		size_t here = point_at(&job_query->buckets, sqlite3_column_int64(select, 1));

		/* The node's interval that holds a job's last moments may end after the range. */
		if (here && here == job_query->buckets.n_points &&
		    is_about_whole_jobs(&job_query->request))
			here--;
		if (here != point)
			fold_point(job_query, job, plan, pooled, point);
		point = here;
		record_extend(pooled, record, layout);
	}
	fold_point(job_query, job, plan, pooled, point);
	plan_free(plan);
	free(metrics);
	free(pooled);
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
		list_series(&job_query);
	for (size_t i = 0; status == 0 && job_query.n_picked && i < job_query.n_jobs; i++) {
		add_placements(&job_query, i);
		if (job_query.jobs[i].own)
			add_own_intervals(&job_query, i);
	}
	series_set_explain(out);
	series_set_keep_all(out);
	for (size_t i = 0; i < job_query.n_jobs; i++) {
		free(job_query.jobs[i].scope);
		layout_unref(job_query.jobs[i].own);
		job_gpus_free(&job_query.jobs[i].gpus);
	}
	buckets_free(&job_query.buckets);
	selection_free(&job_query.node);
	free(job_query.picked);
	free(job_query.jobs);
	return status;
}
