/* A page of totals: parses the request, and writes the points of the node and its jobs as JSON. */
#include "store/export/totals.h"

#include "base/json_writer.h"
#include "base/timestamp.h"
#include "store/export/totals_walk.h"
#include "store/job_records.h"
#include "store/job_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define PAGE_BYTES (4 << 20) /* the point that passes this is the last */

/* An interval that was written later than this has its time from a clock that has stepped back. */
#define LATEST_WRITE_NS MINUTE_NS

static int parse_cursor(const char *text, struct totals_cursor *cursor, struct error *err)
{
	uint64_t parts[3];
	const char *rest = text;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		size_t length = strspn(rest, "0123456789abcdef");

		parts[i] = strtoull(rest, NULL, 16);
		if (length < 1 || length > 16 || rest[length] != (i < 2 ? '-' : '\0') ||
		    (i == 1 && (parts[i] < 1 || parts[i] > BATCH_MAX_NUMBER)) ||
		    (i == 2 && parts[i] > RECORD_MAX_US))
			return error_mistake(err, "bad_value",
					     "after: '%.80s' is not a cursor that this route gave",
					     text);
		rest += length + 1;
	}
	*cursor = (struct totals_cursor){ .database = (int64_t)parts[0],
					  .seq = (int64_t)parts[1],
					  .time_us = (int64_t)parts[2] };
	return 0;
}

int totals_request_parse(struct totals_request *request, const struct totals_words *words,
			 int64_t now_ns, struct error *err)
{
	int64_t from_ns = 0, step_ns = TOTALS_DEFAULT_STEP_NS;
	uint64_t limit = TOTALS_DEFAULT_POINTS;

	*request = (struct totals_request){ .viewer.uid = JOB_NO_UID };
	if (words->after && parse_cursor(words->after, &request->after, err) < 0)
		return -EINVAL;
	if (words->from &&
	    timestamp_parse(words->from, now_ns, TIMESTAMP_ZONE_REQUIRED, &from_ns, err) < 0) {
		error_prefix(err, "from");
		return -EINVAL;
	}
	if (words->step &&
	    (parse_duration_within(words->step, SECOND_NS, TOTALS_MAX_STEP_NS, &step_ns, err) < 0 ||
	     step_ns % SECOND_NS))
		return error_mistake(err, "bad_value", "step: it is whole seconds, from 1s to %s",
				     duration_format(TOTALS_MAX_STEP_NS).text);
	if (words->limit &&
	    (parse_u64(words->limit, &limit, err) < 0 || limit < 1 || limit > TOTALS_MAX_POINTS))
		return error_mistake(err, "bad_value", "limit: it is from 1 to %d",
				     TOTALS_MAX_POINTS);
	request->from_us = MAX(from_ns, 0) / MINUTE_NS * MINUTE_US;
	request->step_us = step_ns / US_NS;
	request->limit = limit;
	return 0;
}

/* To Prometheus an empty label is none, and remote write forbids it. */
static void add_label(struct text *out, const char *name, const char *value)
{
	if (name && *value)
		json_add_string(out, name, value);
}

static void add_labels(struct text *out, const char *series, const struct prom_sample *sample)
{
	text_add(out, out->length ? "," : "");
	text_add_json(out, series);
	text_add(out, ":{\"__name__\":");
	text_add_json(out, sample->family.name);
	add_label(out, sample->family.label, sample->family.value);
	for (size_t i = 0; i < SAMPLE_MAX_LABELS; i++)
		add_label(out, sample->labels[i].name, sample->labels[i].value);
	text_add(out, "}");
}

void totals_members_take(void *context, const struct prom_sample *sample)
{
	struct totals_members *members = context;
	struct text *out = sample->family.counter ? &members->counters : &members->gauges;
	struct text series = { 0 };

	if (!isfinite(sample->number))
		return;
	sample_add_series(sample, &series);
	if (strset_add_new(&members->labels->series, series.data))
		add_labels(&members->labels->members, series.data, sample);
	text_add(out, out->length ? "," : "");
	text_add_json(out, series.data);
	text_add(out, ":");
	text_add_number(out, sample->number);
	text_free(&series);
}

static void write_object(const char *name, struct text *members, struct text *out)
{
	text_printf(out, ",\"%s\":{%s}", name, members->length ? members->data : "");
	text_free(members);
}

void totals_labels_write(struct totals_labels *labels, const char *name, struct text *out)
{
	write_object(name, &labels->members, out);
	strset_free(&labels->series);
}

void totals_members_write(struct totals_members *members, const char *counters, const char *gauges,
			  struct text *out)
{
	write_object(counters, &members->counters, out);
	write_object(gauges, &members->gauges, out);
}

/*
 * A job's counts come from the node's records of its CPUs and from its own intervals. They may be
 * too low but never too high, and the job's final report corrects them.
 */
struct totals_job {
	struct job_record *record;
	int64_t recorded_ns; /* when that was written */
	struct job_segment *segments;
	size_t n_segments;
	struct layout *own; /* its last, or NULL */
	struct job_evaluator evaluator;
	struct job_record *counted; /* in the present point */
};

struct totals_jobs {
	struct totals_walk *walk;
	struct totals_labels labels;
	struct layout_cache layouts;
	struct totals_job *jobs;
	int64_t *keys;
	size_t n;
};

static void load_job(struct totals_jobs *jobs, sqlite3_stmt *select)
{
	struct database *db = jobs->walk->db;
	int64_t layout_id = sqlite3_column_int64(select, 3);
	struct totals_job job = { .record = job_table_report(db, select),
				  .recorded_ns = sqlite3_column_int64(select, 2) };
	size_t n = jobs->n;

	if (!job.record)
		return;
	job.segments = job_table_segments(db, job.record->key, &job.n_segments);
	job.own = layout_id ? layout_cache_get(&jobs->layouts, db, layout_id) : NULL;
	if (layout_id && !job.own)
		database_damaged(db, "a layout is missing");
	job.counted = job_record_new();
	*ARRAY_PUSH(jobs->keys, n) = job.record->key;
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

/* Reads the jobs that the viewer may see, and that matter to any of the walk's points. */
static struct totals_jobs totals_jobs_load(struct totals_walk *walk)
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

static void totals_jobs_free(struct totals_jobs *jobs)
{
	for (size_t i = 0; i < jobs->n; i++) {
		struct totals_job *job = &jobs->jobs[i];

		job_record_free(job->record);
		job_segments_free(job->segments, job->n_segments);
		job_record_free(job->counted);
		job_evaluator_free(&job->evaluator);
	}
	layout_cache_free(&jobs->layouts);
	free(jobs->jobs);
	free(jobs->keys);
}

static void add_period(struct totals_walk *walk, struct totals_job *job, struct job_share share,
		       const struct totals_point *point, const struct delta *node)
{
	int64_t from_us = share.period.from_ns / US_NS, to_us = share.period.to_ns / US_NS;
	struct delta part = { 0 };

	/* Round to whole seconds, or subtracting the job from the node would show finer detail. */
	if (walk->request->coarse_only) {
		from_us = share.period.from_ns == share.segment->from_ns
				  ? step_end(from_us, SECOND_US)
				  : from_us - from_us % SECOND_US;
		to_us -= to_us % SECOND_US;
	}
	if (from_us >= point->last_us || to_us <= point->start_us)
		return;
	if (from_us > point->start_us || to_us < point->last_us)
		totals_walk_sum(walk, point, from_us, to_us, &part);
	job_evaluate_node(&job->evaluator, share, walk->layout, part.words ? &part : node,
			  job_add_result, job->counted);
	delta_free(&part);
}

static void add_segment(struct totals_walk *walk, struct totals_job *job,
			const struct job_segment *segment, const struct totals_point *point,
			const struct delta *node)
{
	bool last = segment == &job->segments[job->n_segments - 1];
	int64_t stop_ns = job->record->stop_ns, to_ns = last ? stop_ns : segment[1].from_ns;
	struct job_share share = { .segment = segment,
				   .gpus = &job->record->gpus,
				   .period = { .to_ns = segment->from_ns },
				   .own = job->own };

	/* A daemon that has stalled ends a run's segment long after the run's stop. */
	if (stop_ns)
		to_ns = MIN(to_ns, stop_ns);
	while (job_gpus_next_period(share.gpus, to_ns ?: RECORD_MAX_US * US_NS, &share.period))
		add_period(walk, job, share, point, node);
}

static void add_own(void *context, size_t index, size_t point, struct layout *layout,
		    const struct delta *delta)
{
	struct totals_job *job = &((struct totals_jobs *)context)->jobs[index];

	job_evaluate_own(&job->evaluator, layout, delta, job_add_result, job->counted);
}

/* A job's age at a point: by the wall clock, or by recorded time if that clock has stepped. */
static double wallclock_at(const struct totals_job *job, const struct totals_point *point)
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
			   struct totals_job *job, const struct totals_point *point,
			   const struct delta *node)
{
	struct job_record then = *job->record;

	then.stop_ns = 0;
	then.wallclock = wallclock_at(job, point);
	expose_job(sink, &then);
	/* A job's counts are found by wall time, so repeated times would count twice. */
	if (point->repeated)
		return;
	for (size_t i = 0; i < job->n_segments; i++)
		add_segment(walk, job, &job->segments[i], point, node);
	expose_job_values(sink, &then, job->counted, &walk->layout->catalog);
}

/* A report belongs to the point in which it was written, so that each is given exactly once. */
static bool write_job(struct totals_jobs *jobs, struct totals_job *job,
		      const struct totals_point *point, const struct delta *node, const char *comma,
		      struct text *out)
{
	struct totals_walk *walk = jobs->walk;
	const struct job_record *record = job->record;
	const struct catalog *catalog = &walk->layout->catalog;
	bool past = job->recorded_ns < point->recorded_from_ns;
	bool reported = !past && job->recorded_ns < point->recorded_to_ns;
	bool ended = reported && record->stop_ns;
	struct totals_members now = { .labels = &jobs->labels }, report = now;
	struct prom_sink to_now = { totals_members_take, &now },
			 to_report = { totals_members_take, &report };

	if (!ended && (record->start_ns / US_NS > point->last_us ||
		       (record->stop_ns && (past || record->stop_ns / US_NS <= point->start_us))))
		return false;
	if (ended) {
		expose_job(&to_now, record);
		expose_job_values(&to_report, record, record, catalog);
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

/* Appends a JSON array. node is what the whole point counted, in the walk's present layout. */
static void totals_jobs_write(struct totals_jobs *jobs, const struct totals_point *point,
			      const struct delta *node, struct text *out)
{
	const char *comma = "";

	job_records_scan(
		jobs->walk->db, &jobs->layouts,
		&(struct job_scan){ .keys = jobs->keys,
				    .n_jobs = jobs->n,
				    .from_us = point->start_us,
				    .to_us = point->last_us,
				    .recorded_from_ns = point->recorded_from_ns,
				    .recorded_to_ns = point->recorded_to_ns + LATEST_WRITE_NS,
				    .whole = true,
				    .take = add_own,
				    .context = jobs });
	text_add(out, "[");
	ARRAY_FOR_EACH(job, jobs->jobs, jobs->n) {
		if (write_job(jobs, job, point, node, comma, out))
			comma = ",";
		job_record_clear_rows(job->counted);
	}
	text_add(out, "]");
}

static void write_point(struct totals_jobs *jobs, const struct totals_point *point,
			const struct plan *plan, struct text *out)
{
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));
	struct totals_members members = { .labels = &jobs->labels };
	struct delta delta;

	totals_walk_sum(jobs->walk, point, 0, RECORD_MAX_US, &delta);
	fold(plan, &delta, results);
	for (size_t i = 0; i < plan->n_outputs; i++)
		results[i].seconds = exposition_measured_seconds(&plan->outputs[i], &delta);
	expose_node(&(struct prom_sink){ totals_members_take, &members }, plan, results,
		    delta.seconds);

	text_printf(out, "{\"start\":\"%s\",\"time\":\"%s\",\"early\":%s",
		    timestamp_format(point->start_us * US_NS).text,
		    timestamp_format(point->last_us * US_NS).text, point->early ? "true" : "false");
	totals_members_write(&members, "counts", "values", out);
	text_add(out, ",\"jobs\":");
	totals_jobs_write(jobs, point, &delta, out);
	text_add(out, "}");
	delta_free(&delta);
	free(results);
}

/* Returns how many of the walk's points fitted. */
static size_t write_points(struct totals_walk *walk, struct text *out)
{
	struct totals_jobs jobs = totals_jobs_load(walk);
	struct plan *plan = NULL;
	size_t n = 0;

	text_add(out, ",\"points\":[");
	for (; n < walk->n_points && out->length < PAGE_BYTES; n++) {
		struct layout *layout = totals_walk_layout(walk, &walk->points[n]);

		if (!layout)
			break;
		if (!plan || plan->layout != layout) {
			plan_free(plan);
			plan = exposition_plan(layout, LEVEL_NODE, &(struct scope){ 0 });
		}
		text_add(out, n ? "," : "");
		write_point(&jobs, &walk->points[n], plan, out);
	}
	text_add(out, "]");
	totals_labels_write(&jobs.labels, "labels", out);
	plan_free(plan);
	totals_jobs_free(&jobs);
	return n;
}

static void write_page(struct totals_walk *walk, struct text *out)
{
	const struct totals_cursor *after = &walk->request->after;
	size_t n = write_points(walk, out);
	struct totals_cursor next =
		totals_walk_cursor(walk, n ? walk->points[n - 1].end_seq : walk->seq);

	text_printf(out, ",\"cursor\":\"%" PRIx64 "-%" PRIx64 "-%" PRIx64 "\"",
		    (uint64_t)next.database, (uint64_t)next.seq, (uint64_t)next.time_us);
	text_printf(out, ",\"more\":%s,\"lost\":%" PRId64 ",\"database\":\"%s\"",
		    walk->more || n < walk->n_points ? "true" : "false", walk->lost,
		    after->seq && after->database != next.database ? "new"
		    : walk->rewound				   ? "rewound"
								   : "same");
}

int totals_answer(const char *path, const struct totals_request *request, struct text *out,
		  struct error *err)
{
	struct database db;
	struct totals_walk walk;

	if (database_inspect(&db, path, embedded_sql) == 0)
		database_fail(&db, -EAGAIN, "nothing is stored in %s yet", path);
	int refusal = totals_walk_plan(&walk, &db, request, err);

	if (refusal == 0)
		write_page(&walk, out);
	totals_walk_free(&walk);
	int status = database_finish(&db, err);

	database_close(&db);
	return status < 0 ? status : refusal;
}
