/* Live values by job. Its plan has an output for each metric and job, and no terms. */
#include "daemon/live/live_jobs.h"

#include "daemon/jobs/registry.h"
#include "format/prometheus.h"

#include <string.h>
#include <sys/param.h>

struct member {
	struct job *job;
	struct layout *own;	 /* which the metrics of its events belong to, or NULL */
	struct job_record *rows; /* which the results' sentences belong to */
};

struct job_view {
	struct jobs *jobs;
	struct job_viewer viewer;
	bool fine_energy;
	uint64_t generation;
	struct member *members;
	size_t n;
};

void live_jobs_attach(struct live_eval *view, struct jobs *jobs, struct job_viewer viewer,
		      bool fine_energy)
{
	view->jobs = xzalloc(sizeof(*view->jobs));
	*view->jobs = (struct job_view){ jobs, viewer, fine_energy };
}

bool live_jobs_suits(const struct live_eval *view, struct job_viewer viewer)
{
	return viewer.all || (!view->jobs->viewer.all && viewer.uid == view->jobs->viewer.uid);
}

static void free_members(struct member *members, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		job_unref(members[i].job);
		layout_unref(members[i].own);
		job_record_free(members[i].rows);
	}
	free(members);
}

void live_jobs_free(struct job_view *view)
{
	if (view)
		free_members(view->members, view->n);
	free(view);
}

static void add_member(struct job_view *view, struct job *job)
{
	*ARRAY_PUSH(view->members, view->n) =
		(struct member){ job_ref(job), job->own_to ? layout_ref(job->own_to->layout) : NULL,
				 job_record_new() };
}

/* A job that was named stays the view's own, whatever takes its id later. */
static int choose_jobs(struct job_view *next, const struct job_view *old, const struct query *query,
		       struct error *err)
{
	struct jobs *jobs = next->jobs;

	for (size_t i = 0; i < query->n_jobs; i++) {
		struct job *job =
			old->n ? old->members[i].job : registry_find(jobs, query->jobs[i]);

		if (!job || !job_viewer_sees(next->viewer, job->record->uid))
			return job_unknown(query->jobs[i], err);
		add_member(next, job);
	}
	for (size_t i = 0; i < jobs->n && !query->n_jobs; i++)
		if (job_is_running(jobs->items[i]) &&
		    job_viewer_sees(next->viewer, jobs->items[i]->record->uid))
			add_member(next, jobs->items[i]);
	return 0;
}

static int make_plan(const struct job_view *view, struct layout *node, const char *metrics,
		     struct plan **out, struct error *err)
{
	struct catalog known = { 0 };
	const struct metric **picked;
	size_t n_picked;

	catalog_borrow(&known, &node->catalog);
	for (size_t i = 0; i < view->n; i++)
		if (view->members[i].own)
			catalog_borrow(&known, &view->members[i].own->catalog);
	int status = catalog_select(&known, metrics, &picked, &n_picked, err);
	struct plan *plan = *out =
		plan_for_metrics(node, NULL, 0, LEVEL_NODE, &(struct scope){ 0 });

	for (size_t m = 0; m < n_picked; m++) {
		for (size_t i = 0; i < view->n; i++) {
			const struct member *member = &view->members[i];
			const struct metric *own =
				member->own ? catalog_find(&member->own->catalog, picked[m]->name)
					    : NULL;
			const struct metric *metric = catalog_find(&node->catalog, picked[m]->name);

			if (own && (own->compiled || !metric))
				metric = own;
			if (metric)
				*ARRAY_PUSH(plan->outputs, plan->n_outputs) = (struct plan_output){
					metric, xasprintf("job:%s", member->job->record->id),
					LEVEL_NODE, (int)i
				};
		}
	}
	free(picked);
	free(known.metrics);
	return status;
}

int live_jobs_plan(struct live_eval *view, struct error *err)
{
	struct job_view *old = view->jobs;
	struct jobs *jobs = old->jobs;
	struct layout *node = ring_layout(jobs->ring);
	struct job_view next = { jobs, old->viewer, old->fine_energy };
	struct plan *plan = NULL;
	int status = 0;

	pthread_mutex_lock(&jobs->lock);
	next.generation = jobs->generation;
	bool stale =
		!view->plan || view->plan->layout != node || old->generation != next.generation;

	if (stale)
		status = choose_jobs(&next, old, &view->query, err);
	if (stale && status == 0)
		status = make_plan(&next, node, view->query.metrics, &plan, err);
	pthread_mutex_unlock(&jobs->lock);
	layout_unref(node);
	if (!stale || status < 0) {
		plan_free(plan);
		free_members(next.members, next.n);
		return status;
	}
	live_eval_adopt_plan(view, plan);
	free_members(old->members, old->n);
	*old = next;
	return 0;
}

void live_jobs_measure(struct live_eval *view, struct ring *ring, int64_t from_ns, int64_t to_ns)
{
	struct job_view *mine = view->jobs;
	struct jobs *jobs = mine->jobs;
	int64_t period_ns;
	struct job_window window = {
		ring == live_jobs_ring(view, &period_ns) ? jobs->ring : ring,
		live_eval_grain(view),
		mine->fine_energy ? GRAIN_TICK : GRAIN_SECOND,
		from_ns,
		to_ns,
	};

	jobs_sample(jobs);
	for (size_t i = 0; i < mine->n; i++) {
		job_record_clear_rows(mine->members[i].rows);
		pthread_mutex_lock(&jobs->lock);
		job_measure(mine->members[i].job, &window, mine->members[i].rows);
		pthread_mutex_unlock(&jobs->lock);
	}
	for (size_t i = 0; i < view->plan->n_outputs; i++) {
		const struct plan_output *output = &view->plan->outputs[i];
		const struct job_row *row =
			job_record_find(mine->members[output->id].rows, output->metric->name);
		const struct metric *metric = output->metric;

		view->results[i] = row ? row->result
				   : metric->absent
					   ? result_missing(metric->reason, metric->detail, 0)
					   : result_missing(REASON_WARMING_UP, NULL, 0);
	}
}

struct ring *live_jobs_ring(const struct live_eval *view, int64_t *period_ns)
{
	struct jobs *jobs = view->jobs->jobs;

	if (view->query.n_jobs != 1)
		return NULL;

	const struct job *job = view->jobs->members->job;

	pthread_mutex_lock(&jobs->lock);
	struct ring *ring = job->record->kind == JOB_RUN ? job->ring : NULL;
	int64_t ticks = (GRAIN_TENTH_NS + jobs->tick_ns - 1) / jobs->tick_ns;

	*period_ns = job->interval_ns ? job->interval_ns : ticks * jobs->tick_ns;
	pthread_mutex_unlock(&jobs->lock);
	return ring;
}

int live_jobs_check_running(const struct live_eval *view, struct error *err)
{
	const struct job_view *mine = view->jobs;
	bool running = !view->query.n_jobs;

	pthread_mutex_lock(&mine->jobs->lock);
	for (size_t i = 0; i < mine->n; i++)
		running |= job_is_running(mine->members[i].job);
	pthread_mutex_unlock(&mine->jobs->lock);
	if (running)
		return 0;
	return ERROR_FILL(err, "job_ended", -ESTALE, 0,
			  "the job %s has ended; its report and the history have its values",
			  *view->query.jobs);
}

static bool has_grown(const struct job_record *totals, const struct job_record *before)
{
	if (!before || totals->n_rows != before->n_rows)
		return true;
	for (size_t i = 0; i < totals->n_rows; i++) {
		const struct result *now = &totals->rows[i].result, *then = &before->rows[i].result;

		if (!now->reason && strcmp(totals->rows[i].metric, ROW_WALL) != 0 &&
		    (now->count != then->count || now->value != then->value))
			return true;
	}
	return false;
}

struct job_list live_jobs_totals(const struct live_eval *view)
{
	const struct job_view *mine = view->jobs;
	struct job_list list = { 0 };

	for (size_t i = 0; i < mine->n; i++) {
		struct job *job = mine->members[i].job;

		pthread_mutex_lock(&mine->jobs->lock);
		struct job_record *totals = registry_report(mine->jobs, job, FIT_NOTHING);

		mine->jobs->checkpoint_stale |= has_grown(totals, job->scraped);
		job_record_free(job->scraped);
		job->scraped = job_record_copy(totals);
		pthread_mutex_unlock(&mine->jobs->lock);
		*ARRAY_PUSH(list.records, list.n) = totals;
	}
	return list;
}

/* The report of a run takes back what the node counted after the end that its client tells. */
static void raise_counters(struct job_record *report, const struct job_record *scraped,
			   const struct catalog *catalog)
{
	for (struct job_row *row = report->rows; row < report->rows + report->n_rows; row++) {
		const struct job_row *shown = job_record_find(scraped, row->metric);

		if (!shown || shown->result.count <= row->result.count)
			continue;
		const struct metric *metric = catalog_find(catalog, row->metric);

		if (metric && prometheus_family(metric).counter)
			row->result.count = shown->result.count;
	}
}

bool live_jobs_hold_counters(struct jobs *jobs, struct job_record *report,
			     const struct catalog *catalog)
{
	bool lost = false;

	pthread_mutex_lock(&jobs->lock);
	for (size_t i = 0; i < jobs->n; i++) {
		const struct job *job = jobs->items[i];

		if (job->record->key != report->key)
			continue;
		lost = job->counters_lost;
		if (job->scraped && report->stop_ns)
			raise_counters(report, job->scraped, catalog);
	}
	pthread_mutex_unlock(&jobs->lock);
	return !lost;
}
