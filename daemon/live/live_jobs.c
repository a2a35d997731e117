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

struct live_jobs {
	struct jobs *jobs;
	const struct query *query;
	struct job_viewer viewer;
	bool fine_energy;
	uint64_t generation;
	struct member *members;
	size_t n;
};

struct live_jobs *live_jobs_new(struct jobs *jobs, const struct query *query,
				struct job_viewer viewer, bool fine_energy)
{
	struct live_jobs *live = xzalloc(sizeof(*live));

	*live = (struct live_jobs){ jobs, query, viewer, fine_energy };
	return live;
}

bool live_jobs_suits(const struct live_jobs *live, struct job_viewer viewer)
{
	return viewer.all || (!live->viewer.all && viewer.uid == live->viewer.uid);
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

void live_jobs_free(struct live_jobs *live)
{
	if (live)
		free_members(live->members, live->n);
	free(live);
}

static void add_member(struct live_jobs *live, struct job *job)
{
	*ARRAY_PUSH(live->members, live->n) =
		(struct member){ job_ref(job), job->own_to ? layout_ref(job->own_to->layout) : NULL,
				 job_record_new() };
}

/* A job that was named stays the same job, whatever takes its id later. */
static int choose_jobs(struct live_jobs *next, const struct live_jobs *old, struct error *err)
{
	const struct query *query = next->query;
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

static int make_plan(const struct live_jobs *live, struct layout *node, const char *metrics,
		     struct plan **out, struct error *err)
{
	struct catalog known = { 0 };
	const struct metric **picked;
	size_t n_picked;

	catalog_borrow(&known, &node->catalog);
	for (size_t i = 0; i < live->n; i++)
		if (live->members[i].own)
			catalog_borrow(&known, &live->members[i].own->catalog);
	int status = job_select_metrics(&known, metrics, &picked, &n_picked, err);
	struct plan *plan = *out =
		plan_for_metrics(node, NULL, 0, LEVEL_NODE, &(struct scope){ 0 });

	for (size_t m = 0; m < n_picked; m++) {
		for (size_t i = 0; i < live->n; i++) {
			const struct member *member = &live->members[i];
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

int live_jobs_plan(struct live_jobs *live, const struct plan *current, struct plan **out,
		   struct error *err)
{
	struct jobs *jobs = live->jobs;
	struct layout *node = ring_layout(jobs->ring);
	struct live_jobs next = { jobs, live->query, live->viewer, live->fine_energy };
	struct plan *plan = NULL;
	int status = 0;

	pthread_mutex_lock(&jobs->lock);
	next.generation = jobs->generation;
	bool stale = !current || current->layout != node || live->generation != next.generation;

	if (stale)
		status = choose_jobs(&next, live, err);
	if (stale && status == 0)
		status = make_plan(&next, node, live->query->metrics, &plan, err);
	pthread_mutex_unlock(&jobs->lock);
	layout_unref(node);
	if (!stale || status < 0) {
		plan_free(plan);
		free_members(next.members, next.n);
		return status;
	}
	free_members(live->members, live->n);
	*live = next;
	*out = plan;
	return 0;
}

void live_jobs_measure(struct live_jobs *live, const struct plan *plan, struct job_window window,
		       struct result *results)
{
	struct jobs *jobs = live->jobs;
	int64_t period_ns;

	if (window.node == live_jobs_ring(live, &period_ns))
		window.node = jobs->ring;
	window.energy_grain = live->fine_energy ? GRAIN_TICK : GRAIN_SECOND;
	jobs_sample(jobs);
	for (size_t i = 0; i < live->n; i++) {
		job_record_clear_rows(live->members[i].rows);
		pthread_mutex_lock(&jobs->lock);
		job_measure(live->members[i].job, &window, live->members[i].rows);
		pthread_mutex_unlock(&jobs->lock);
	}
	for (size_t i = 0; i < plan->n_outputs; i++) {
		const struct plan_output *output = &plan->outputs[i];
		const struct job_row *row =
			job_record_find(live->members[output->id].rows, output->metric->name);
		const struct metric *metric = output->metric;

		results[i] = row	      ? row->result
			     : metric->absent ? result_missing(metric->reason, metric->detail, 0)
					      : result_missing(REASON_WARMING_UP, NULL, 0);
	}
}

struct ring *live_jobs_ring(const struct live_jobs *live, int64_t *period_ns)
{
	struct jobs *jobs = live->jobs;

	if (live->query->n_jobs != 1)
		return NULL;

	const struct job *job = live->members->job;

	pthread_mutex_lock(&jobs->lock);
	struct ring *ring = job->record->kind == JOB_RUN ? job->ring : NULL;
	int64_t ticks = (GRAIN_TENTH_NS + jobs->tick_ns - 1) / jobs->tick_ns;

	*period_ns = job->interval_ns ? job->interval_ns : ticks * jobs->tick_ns;
	pthread_mutex_unlock(&jobs->lock);
	return ring;
}

int live_jobs_check_running(const struct live_jobs *live, struct error *err)
{
	bool running = !live->query->n_jobs;

	pthread_mutex_lock(&live->jobs->lock);
	for (size_t i = 0; i < live->n; i++)
		running |= job_is_running(live->members[i].job);
	pthread_mutex_unlock(&live->jobs->lock);
	if (running)
		return 0;
	return ERROR_FILL(err, "job_ended", -ESTALE, 0,
			  "the job %s has ended; its report and the history have its values",
			  *live->query->jobs);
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

struct job_list live_jobs_totals(const struct live_jobs *live)
{
	struct job_list list = { 0 };

	for (size_t i = 0; i < live->n; i++) {
		struct job *job = live->members[i].job;

		pthread_mutex_lock(&live->jobs->lock);
		struct job_record *totals = registry_report(live->jobs, job, FIT_NOTHING);

		live->jobs->checkpoint_stale |= has_grown(totals, job->scraped);
		job_record_free(job->scraped);
		job->scraped = job_record_copy(totals);
		pthread_mutex_unlock(&live->jobs->lock);
		*ARRAY_PUSH(list.records, list.n) = totals;
	}
	return list;
}

/* The last word of a run's client takes back what was counted after its end, or told too high. */
static void raise_counters(struct job_record *report, const struct job_record *scraped,
			   const struct catalog *catalog)
{
	ARRAY_FOR_EACH(row, report->rows, report->n_rows) {
		const struct job_row *shown = job_record_find(scraped, row->metric);
		const struct metric *metric = catalog_find(catalog, row->metric);
		const char *family = builtin_find(row->metric)->prometheus;

		if (!shown || shown->result.reason)
			continue;
		if (metric && prometheus_family(metric).counter)
			row->result.count = MAX(row->result.count, shown->result.count);
		else if (family && family_is_counter(family))
			row->result.value = MAX(row->result.value, shown->result.value);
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
