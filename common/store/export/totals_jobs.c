/*
 * The jobs' part of a page of totals. A job's counts come from the node's records of its CPUs and
 * from its own intervals. They may fall short, but never exceed, and its report has the last word.
 */
#include "store/export/totals_jobs.h"

#include "base/timestamp.h"
#include "store/job_table.h"

#include <string.h>
#include <sys/param.h>

/* An interval that was written later than this has its time from a clock that has stepped back. */
#define LATEST_WRITE_NS MINUTE_NS

struct totals_job {
	struct job_record *record;
	int64_t recorded_ns; /* when that was written */
	struct job_place *places;
	size_t n_places;
	struct plan *own; /* of its own events, or NULL */

	/* For the place that was last looked at. */
	struct plan *plan;
	const struct job_place *planned;
};

/* A job's metrics in one point. */
struct figures {
	struct figure {
		const struct metric *metric;
		struct result result;
	} * list;
	size_t n;
};

static bool has_own(const struct totals_job *job, const char *name)
{
	return job->own && catalog_find_measured(&job->own->layout->catalog, name);
}

/* What a job gets of the node's layout in a place, or without one, of its own. */
static struct plan *plan_job(const struct totals_job *job, struct layout *layout,
			     const struct job_place *place)
{
	struct scope scope = place ? job_scope(&place->cpus, &job->record->gpus, &layout->topology)
				   : (struct scope){ 0 };
	const struct metric **metrics = NULL;
	size_t n = 0;

	for (size_t i = 0; i < layout->catalog.n_metrics && (!place || scope.narrow); i++) {
		const struct metric *metric = layout->catalog.metrics[i];

		if (metric_is_public(metric) && metric->compiled &&
		    (!place || (job_takes_from_node(metric, place->owned) &&
				(place->owned || !has_own(job, metric->name)))))
			*ARRAY_PUSH(metrics, n) = metric;
	}
	struct plan *plan = plan_for_metrics(layout, metrics, n, LEVEL_NODE, &scope);

	scope_free(&scope);
	free(metrics);
	return plan;
}

static struct plan *plan_own(struct totals_jobs *jobs, int64_t layout_id)
{
	struct layout *layout = NULL;

	for (size_t i = 0; i < jobs->n && !layout; i++)
		if (jobs->jobs[i].own && (int64_t)jobs->jobs[i].own->layout->id == layout_id)
			layout = layout_ref(jobs->jobs[i].own->layout);
	if (!layout && layout_id)
		layout = totals_walk_named_layout(jobs->walk, layout_id);
	if (!layout && layout_id)
		database_damaged(jobs->walk->db, "a layout is missing");
	struct plan *plan = layout ? plan_job(NULL, layout, NULL) : NULL;

	layout_unref(layout);
	return plan;
}

static void load_job(struct totals_jobs *jobs, sqlite3_stmt *select)
{
	struct totals_job job = { job_table_report(jobs->walk->db, select),
				  sqlite3_column_int64(select, 2) };

	if (!job.record)
		return;
	job.places = job_table_places(jobs->walk->db, job.record->key, &job.n_places);
	job.own = plan_own(jobs, sqlite3_column_int64(select, 3));
	*ARRAY_PUSH(jobs->jobs, jobs->n) = job;
}

/* Left to itself, SQLite reads every job to save itself the sorting. */
#define JOBS_BY(index)                                                                             \
	"SELECT key, report, recorded_ns, layout, " JOB_CHECKED " FROM jobs INDEXED BY " index     \
	" WHERE (?1 OR uid = ?2) AND "
#define RUNNING_JOBS JOBS_BY("jobs_by_time") "stop_us IS NULL AND start_us <= ?3"
#define ENDED_JOBS                                                                                 \
	JOBS_BY("jobs_by_age")                                                                     \
	"stop_us > ?4 AND recorded_ns >= ?5 AND (start_us <= ?3 OR recorded_ns < ?6)"

struct totals_jobs totals_jobs_load(struct totals_walk *walk)
{
	struct totals_jobs jobs = { walk };
	struct job_viewer viewer = walk->request->viewer;
	int64_t last_us = 0;

	if (!walk->n_points)
		return jobs;
	for (size_t i = 0; i < walk->n_points; i++)
		last_us = MAX(last_us, walk->points[i].last_us);
	sqlite3_stmt *select = database_query(
		walk->db,
		SQL(RUNNING_JOBS " UNION ALL " ENDED_JOBS " ORDER BY key", viewer.all, viewer.uid,
		    last_us, walk->request->from_us, walk->points[0].recorded_from_ns,
		    walk->points[walk->n_points - 1].recorded_to_ns));

	while (database_step(walk->db, select))
		load_job(&jobs, select);
	return jobs;
}

void totals_jobs_free(struct totals_jobs *jobs)
{
	for (size_t i = 0; i < jobs->n; i++) {
		struct totals_job *job = &jobs->jobs[i];

		job_record_free(job->record);
		job_places_free(job->places, job->n_places);
		plan_free(job->own);
		plan_free(job->plan);
	}
	free(jobs->jobs);
}

static void add_folded(struct figures *figures, const struct plan *plan, const struct delta *delta,
		       const struct job_place *place, const struct job_gpus *gpus)
{
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));

	fold(plan, delta, results);
	for (size_t i = 0; i < plan->n_outputs; i++) {
		const struct metric *metric = plan->outputs[i].metric;
		size_t at = 0;

		if (results[i].reason)
			continue;
		if (place &&
		    job_shares(metric, &plan->layout->topology, &place->cpus, place->owned, gpus))
			results[i].flags |= 1U << FLAG_SHARED;
		while (at < figures->n && strcmp(figures->list[at].metric->name, metric->name) != 0)
			at++;
		if (at == figures->n)
			ARRAY_PUSH(figures->list, figures->n)->metric = metric;
		result_merge(&figures->list[at].result, &results[i]);
	}
	free(results);
}

static void add_place(struct figures *figures, struct totals_walk *walk, struct totals_job *job,
		      const struct job_place *place, const struct stretch *point,
		      const struct delta *node)
{
	bool last = place == &job->places[job->n_places - 1];
	int64_t stop_ns = job->record->stop_ns, to_ns = last ? stop_ns : place[1].from_ns;

	/* A daemon that has stalled ends a run's place long after the run's stop. */
	if (stop_ns)
		to_ns = MIN(to_ns, stop_ns);
	int64_t from_us = place->from_ns / US_NS, to_us = to_ns ? to_ns / US_NS : RECORD_MAX_US;
	struct delta part = { 0 };

	/* Or the difference from the node's counts would resolve less than a second. */
	if (walk->request->coarse_only) {
		from_us = step_end(from_us, SECOND_US);
		to_us -= to_us % SECOND_US;
	}
	if (from_us >= point->last_us || to_us <= point->start_us)
		return;
	if (job->planned != place || job->plan->layout != walk->layout) {
		plan_free(job->plan);
		job->plan = plan_job(job, walk->layout, place);
		job->planned = place;
	}
	if (from_us > point->start_us || to_us < point->last_us)
		totals_walk_pool(walk, point, from_us, to_us, &part);
	add_folded(figures, job->plan, part.words ? &part : node, place, &job->record->gpus);
	delta_free(&part);
}

static void add_own(struct figures *figures, struct database *db, const struct totals_job *job,
		    const struct stretch *point)
{
	const struct layout *layout = job->own->layout;
	size_t n_columns = record_columns(layout);
	uint64_t *pooled = xcalloc(2 * n_columns, sizeof(*pooled)), *record = pooled + n_columns;
	sqlite3_stmt *select = database_query(
		db, SQL("SELECT record, " JOB_INTERVAL_CHECKED " FROM job_intervals "
			"WHERE job = ? AND end_us > ? AND end_us <= ? AND "
			"recorded_ns BETWEEN ? AND ? AND layout = ? AND "
			"length(record) = ? AND typeof(record) = 'blob' ORDER BY end_us",
			job->record->key, point->start_us, point->last_us, point->recorded_from_ns,
			point->recorded_to_ns + LATEST_WRITE_NS, (int64_t)layout->id,
			(int64_t)(n_columns * sizeof(*record))));
	struct delta delta;

	while (job_table_next_interval(db, select, record, n_columns))
		record_extend(pooled, record, layout);
	delta_init(&delta, layout);
	record_to_delta(pooled, layout, &delta);
	add_folded(figures, job->own, &delta, NULL, NULL);
	delta_free(&delta);
	free(pooled);
}

/* By the wall time, unless the job's report and the recorded time show that the clock has stepped.
 */
static double wallclock_at(const struct totals_job *job, const struct stretch *point)
{
	double by_clock = (double)(point->last_us * US_NS - job->record->start_ns) / 1e9;
	double since_report = (double)(point->recorded_to_ns - job->recorded_ns) / 1e9;
	double by_report = job->record->wallclock + since_report;
	double slack = (double)LATEST_WRITE_NS / 1e9;
	/* Before the report, the daemon may have been down, and that time is not recorded. */
	bool behind = by_clock < 0 || (since_report >= 0 && by_clock < by_report - slack);

	return behind || by_clock > by_report + slack ? MAX(by_report, 0) : by_clock;
}

static void expose_running(const struct prom_sink *sink, struct totals_walk *walk,
			   struct totals_job *job, const struct stretch *point,
			   const struct delta *node)
{
	struct job_record then = *job->record;
	struct figures figures = { 0 };

	then.stop_ns = 0;
	then.wallclock = wallclock_at(job, point);
	expose_job(sink, &then);
	/* A job's part is found by the wall time, so it would get that of both passes. */
	if (point->repeated)
		return;
	for (size_t i = 0; i < job->n_places; i++)
		add_place(&figures, walk, job, &job->places[i], point, node);
	if (job->own)
		add_own(&figures, walk->db, job, point);
	for (size_t i = 0; i < figures.n; i++)
		expose_job_result(sink, &then, figures.list[i].metric, &figures.list[i].result);
	free(figures.list);
}

/* A report belongs to the point in which it was written, so that each is given exactly once. */
static bool write_job(struct totals_walk *walk, struct totals_job *job, const struct stretch *point,
		      const struct delta *node, const char *comma, struct text *out)
{
	const struct job_record *record = job->record;
	const struct catalog *catalog = &walk->layout->catalog;
	bool past = job->recorded_ns < point->recorded_from_ns;
	bool reported = !past && job->recorded_ns < point->recorded_to_ns;
	bool ended = reported && record->stop_ns;
	struct totals_members now = { 0 }, report = { 0 };
	struct prom_sink to_now = { totals_members_take, &now },
			 to_report = { totals_members_take, &report };

	if (!ended && (record->start_ns / US_NS > point->last_us ||
		       (record->stop_ns && (past || record->stop_ns / US_NS <= point->start_us))))
		return false;
	if (ended) {
		expose_job(&to_now, record);
		expose_job_counts(&to_report, record, catalog);
	} else {
		expose_running(&to_now, walk, job, point, node);
	}
	if (reported)
		expose_job_report(&to_report, record, catalog);
	text_printf(out, "%s{\"key\":\"%lld\",\"start\":\"%s\",\"ended\":%s", comma,
		    (long long)record->key, timestamp_format(record->start_ns).text,
		    ended ? "true" : "false");
	totals_members_write(&now, "counts", "values", out);
	totals_members_write(&report, "totals", "summary", out);
	text_add(out, "}");
	return true;
}

void totals_jobs_write(struct totals_jobs *jobs, const struct stretch *point,
		       const struct delta *node, struct text *out)
{
	const char *comma = "";

	text_add(out, "[");
	for (size_t i = 0; i < jobs->n; i++)
		if (write_job(jobs->walk, &jobs->jobs[i], point, node, comma, out))
			comma = ",";
	text_add(out, "]");
}
