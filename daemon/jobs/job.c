/* One job's totals, and its values in a window. */
#include "daemon/jobs/job.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define RING_BYTES (4 << 20)
#define MAX_UNSAVED_SEGMENTS 1024
#define UNCERTAIN_SHARE 0.005 /* of a wallclock; a smaller uncertainty is not marked */
#define UNCERTAIN_SECONDS 5   /* unless it is longer than this */

#define TOO_SHORT "the job has not run for one whole interval of the daemon, or one whole second"
#define NO_PROCESS "no process of the job was seen on this node"
#define EXITED "the run's process has ended"
#define OVER_CAP                                                                                   \
	"the job shares its CPUs, and is beyond [jobs] max_counted or the limit on open files"
#define CLIENT_WILL_TELL "hwtally run has not told it yet"
#define CLIENT_SILENT "hwtally run was killed, or could not reach the daemon when the command ended"
#define NOT_RESUMED "the daemon has restarted, and a run is not counted again"

struct job *job_new(enum job_kind kind, const char *id)
{
	struct job *job = xzalloc(sizeof(*job));

	atomic_init(&job->refs, 1);
	job->record = job_record_new();
	job->record->kind = kind;
	snprintf(job->record->id, sizeof(job->record->id), "%s", id);
	cgroup_meter_init(&job->meter);
	run_usage_init(&job->run_usage);
	return job;
}

struct job *job_ref(struct job *job)
{
	atomic_fetch_add(&job->refs, 1);
	return job;
}

void job_unref(struct job *job)
{
	if (!job || atomic_fetch_sub(&job->refs, 1) > 1)
		return;
	job_record_free(job->record);
	job_record_free(job->scraped);
	frame_unref(job->node_from);
	frame_unref(job->own_from);
	frame_unref(job->own_to);
	frame_unref(job->own_saved);
	job_evaluator_free(&job->evaluator);
	gpu_follower_free(&job->follower);
	idset_free(&job->segment.cpus);
	ring_free(job->ring);
	job_segments_free(job->segments, job->n_segments);
	free(job->path);
	free(job);
}

static void replace_frame(struct frame **slot, struct frame *frame)
{
	frame_unref(*slot);
	*slot = frame;
}

/* A run's last interval is read after it has ended. */
static struct layout *own_layout(const struct job *job)
{
	return job->own_to && (job->in_segment || job->record->kind == JOB_RUN)
		       ? job->own_to->layout
		       : NULL;
}

/* One pass over frames, into rows. */
struct fold_pass {
	struct job *job;
	struct job_record *rows;
	bool own;
	bool of_window; /* which may reach back to a time when the job had other GPUs */
	struct ring *slow_rows_ring; /* of a slow source's last interval, or NULL */
	enum grain grain;
	bool skip[2];	  /* by whether a metric is of energy */
	double extension; /* of the counts, as a share of the time that they are about */
};

/* Faults and kills come singly, so their count says nothing about the time before or after. */
static bool counts_incidents(const char *metric)
{
	const struct builtin *builtin = builtin_find(metric);

	return builtin->warning.text && strcmp(builtin->unit, "1/s") == 0;
}

static void take_result(void *context, const struct metric *metric, struct result *result)
{
	const struct fold_pass *pass = context;
	double factor =
		pass->extension != 0 && !counts_incidents(metric->name) ? 1 + pass->extension : 1;

	result->count *= factor;
	result->weight *= factor;
	result->seconds *= factor;
	result->span *= factor;
	result->coverage /= factor;
	if (!pass->skip[metric->energy])
		job_add_result(pass->rows, metric, result);
}

static void add_interval(void *context, const struct frame *from, const struct frame *to)
{
	const struct fold_pass *pass = context;
	struct job *job = pass->job;
	const struct hold_period period = { .from_ns = from->wall_ns, .to_ns = to->wall_ns };
	const struct job_share share = { .segment = &job->segment,
					 .gpus = &job->record->gpus,
					 .period = pass->of_window ? period : HOLDS_OF_NOW,
					 .own = job->own_to->layout };
	struct delta delta;

	delta_init(&delta, to->layout);
	delta_between(&delta, from, to);
	if (pass->slow_rows_ring)
		ring_fill_slow_rows(pass->slow_rows_ring, pass->grain, to, &delta);
	if (pass->own)
		job_evaluate_own(&job->evaluator, to->layout, &delta, take_result, context);
	else
		job_evaluate_node(&job->evaluator, share, to->layout, &delta, take_result, context);
	delta_free(&delta);
}

static struct result why_missing(const struct job *job, const struct metric *metric,
				 const struct layout *layout)
{
	const struct layout *own = own_layout(job);
	struct result lacking = job_why_missing(metric, own, job->segment.owned);

	if (!own && metric->compiled)
		return job->record->kind == JOB_RUN ? result_missing(REASON_LOST, NOT_RESUMED, 0)
						    : result_missing(REASON_IDLE, NO_PROCESS, 0);
	if (lacking.reason)
		return job->untracked && metric->compiled && !metric->builtin->of_hardware
			       ? result_missing(REASON_BUSY, OVER_CAP, 0)
			       : lacking;
	lacking = job_why_no_gpu(
		(struct job_share){ .gpus = &job->record->gpus, .period = HOLDS_OF_NOW },
		&job->follower, metric, layout);
	if (lacking.reason)
		return lacking;
	if (job_takes_from_node(metric, own, job->segment.owned))
		return result_missing(REASON_WARMING_UP, TOO_SHORT, 0);
	return job_has_exited(job) ? result_missing(REASON_IDLE, EXITED, 0)
				   : result_missing(REASON_WARMING_UP, NULL, 0);
}

/* Gives every metric a row, in the catalog's order, with the reason that it has no value so far. */
static void start_rows(const struct job *job, struct ring *node, struct job_record *rows)
{
	struct layout *layouts[] = { ring_layout(node), own_layout(job) };

	for (size_t l = 0; l < ARRAY_SIZE(layouts) && layouts[l]; l++) {
		for (size_t i = 0; i < layouts[l]->catalog.n_metrics; i++) {
			const struct metric *metric = layouts[l]->catalog.metrics[i];
			const struct job_row *row = job_record_find(rows, metric->name);

			if (!metric_is_public(metric) || metric->absent || !job_can_have(metric) ||
			    (row && (l || !job->in_segment || row->result.span > 0)))
				continue;
			struct result missing = why_missing(job, metric, layouts[l]);

			job_record_set(rows, metric->name, metric->unit, false, &missing);
		}
	}
	layout_unref(layouts[0]);
}

static double node_period(struct ring *node)
{
	struct frame *to = ring_latest(node, GRAIN_SECOND, UINT64_MAX);
	struct frame *from = ring_nearest(node, GRAIN_SECOND, to->mono_ns, to);
	int64_t period_ns = from ? to->mono_ns - from->mono_ns : 0;

	frame_unref(from);
	frame_unref(to);
	return (double)MAX(period_ns, GRAIN_SECOND_NS) / 1e9;
}

/*
 * Less than a period of the node is left out at each end of a segment. Unless until_ns is 0, the
 * counts are extended over those ends at their mean rate. Any longer gap stays a gap.
 */
static void fold_segment(struct fold_pass pass, struct ring *node, struct frame *to,
			 int64_t until_ns)
{
	struct job *job = pass.job;
	double inside = (double)(to->mono_ns - job->node_from->mono_ns) / 1e9;
	double ends = (double)(job->unsampled_ns + MAX(until_ns - to->mono_ns, 0)) / 1e9;

	if (until_ns && inside > 0)
		pass.extension = fmin(ends, 2 * node_period(node)) / inside;
	if (to->layout->id != job->node_from->layout->id)
		ring_visit(node, job->node_from, to, false, add_interval, &pass);
	else if (to->seq > job->node_from->seq)
		add_interval(&pass, job->node_from, to);
}

/*
 * Only whole seconds count, which keeps the totals from giving energy away more finely. At a
 * segment's end, the other metrics go on to the last tenth of a second, as the history does.
 */
static void add_node_segment(struct job *job, struct ring *node, int64_t until_ns,
			     struct job_record *rows)
{
	if (!job_anchor(job, node))
		return;

	struct frame *second = ring_latest(node, GRAIN_SECOND, UINT64_MAX);
	struct frame *tenth = ring_latest(node, GRAIN_TENTH, UINT64_MAX);
	bool finer = until_ns && rows == job->record && tenth->seq > second->seq;

	fold_segment((struct fold_pass){ .job = job, .rows = rows, .skip[false] = finer }, node,
		     second, until_ns);
	if (finer)
		fold_segment((struct fold_pass){ .job = job, .rows = rows, .skip[true] = true },
			     node, tenth, until_ns);
	frame_unref(second);
	frame_unref(tenth);
}

static void add_segment(struct job *job, struct ring *node, int64_t until_ns,
			struct job_record *rows)
{
	start_rows(job, node, rows);
	if (job->in_segment)
		add_node_segment(job, node, until_ns, rows);
	if (job->in_segment && job->own_to != job->own_from)
		add_interval(&(struct fold_pass){ .job = job, .rows = rows, .own = true },
			     job->own_from, job->own_to);
}

static void record_segment(struct job *job, int64_t wall_ns, bool begins)
{
	if (job->n_segments == MAX_UNSAVED_SEGMENTS)
		return;
	*ARRAY_PUSH(job->segments, job->n_segments) = (struct job_segment){
		.from_ns = wall_ns,
		.cpus = begins ? idset_copy(&job->segment.cpus) : (struct idset){ 0 },
		.owned = job->segment.owned,
	};
	job->unsaved = true;
}

bool job_anchor(struct job *job, struct ring *node)
{
	if (job->node_from || !job->in_segment)
		return job->node_from;
	job->node_from =
		ring_next(node, GRAIN_SECOND, &(struct frame){ 0 }, job->segment_start_ns + 1);
	if (!job->node_from)
		return false;
	job->unsampled_ns = job->node_from->mono_ns - job->segment_start_ns;
	record_segment(job, job->node_from->wall_ns, true);
	return true;
}

void job_reanchor(struct job *job, struct ring *node)
{
	if (!job->node_from)
		return;
	add_node_segment(job, node, 0, job->record);
	replace_frame(&job->node_from, ring_latest(node, GRAIN_SECOND, UINT64_MAX));
	job->follower.settled_ns = job->node_from->wall_ns / US_NS * US_NS; /* as it is stored */
}

/* Without counters, the frame has the layout given. */
static struct frame *read_frame(struct job *job, struct layout *layout, bool last, int64_t now_ns,
				int64_t wall_ns)
{
	struct frame *frame =
		job->counters ? task_counters_read(job->counters, last) : frame_new(layout);

	frame->mono_ns = job->counters ? frame->mono_ns : now_ns;
	frame->wall_ns = wall_ns;
	frame->seq = job->own_to ? job->own_to->seq + 1 : 0;
	return frame;
}

static void publish(struct job *job, struct frame *frame, bool last)
{
	job_usage_fill(&job->usage, frame, last);
	replace_frame(&job->own_to, frame_ref(frame));
	ring_publish(job->ring, frame, GRAIN_SECOND);
}

void job_sample(struct job *job, int64_t now_ns, int64_t wall_ns)
{
	publish(job, read_frame(job, job->own_to->layout, false, now_ns, wall_ns), false);
}

static void hold_cpus(struct job *job, struct ring *node)
{
	struct layout *layout = ring_layout(node);

	idset_free(&job->segment.cpus);
	job->segment.owned = job->record->attribution == ATTRIBUTION_CPUS;
	ARRAY_FOR_EACH(cpu, layout->topology.cpus, layout->topology.n_cpus)
		if (job->record->kind == JOB_RUN ||
		    idset_has(&job->record->cpus, cpu->ids[LEVEL_CPU]))
			idset_add(&job->segment.cpus, cpu->ids[LEVEL_CPU]);
	layout_unref(layout);
}

void job_begin_segment(struct job *job, enum attribution attribution,
		       struct task_counters *counters, struct layout *usage_only, struct ring *node,
		       int64_t now_ns, int64_t wall_ns)
{
	struct usage_reading first = cgroup_meter_reading(&job->meter);

	job->record->attribution = attribution;
	job->in_segment = job->unsaved = true;
	job->segment_start_ns = now_ns;
	job->due_ns = now_ns + job->interval_ns;
	job->counters = counters;
	job->ring = job->ring ?: ring_new(RING_BYTES);
	hold_cpus(job, node);

	struct frame *frame = read_frame(job, usage_only, false, now_ns, wall_ns);

	frame->baseline = true;
	frame->seq -= job->own_to != NULL;
	first.cpu_seconds = job->record->kind == JOB_RUN ? 0 : first.cpu_seconds;
	job_usage_init(&job->usage, frame, first);
	publish(job, frame, false);
	replace_frame(&job->own_from, frame_ref(frame));
	job->own_saved = job->own_saved ?: frame_ref(frame);
}

struct task_counters *job_end_segment(struct job *job, struct ring *node, int64_t now_ns,
				      int64_t wall_ns)
{
	struct task_counters *counters = job->counters;

	if (!job->in_segment)
		return NULL;
	/* A cgroup that was seen empty has used no more since. */
	if (job->meter.empty)
		job_usage_take(&job->usage,
			       (struct usage_reading){
				       .mono_ns = now_ns,
				       .cpu_seconds = cgroup_meter_reading(&job->meter).cpu_seconds,
				       .bytes = NAN });
	publish(job, read_frame(job, job->own_to->layout, true, now_ns, wall_ns), true);
	add_segment(job, node, now_ns, job->record);
	if (job->node_from)
		record_segment(job, wall_ns, false);
	job->follower.settled_ns = wall_ns;
	replace_frame(&job->node_from, NULL);
	job_evaluator_free(&job->evaluator);
	job->counters = NULL;
	job->in_segment = job->untracked = false;
	return counters;
}

static double longest_wallclock(const struct job *job, const struct job_record *report)
{
	int64_t later_ns = job_is_running(job) ? 0 : MAX(job->end_uncertainty_ns, 0);

	return report->wallclock + (double)(job->start_uncertainty_ns + later_ns) / 1e9;
}

/* The coverage is the share of the longest possible time in which the job is known to have run. */
static void set_wall_time(const struct job *job, struct job_record *report)
{
	struct result wall = { .value = report->wallclock, .coverage = 1 };
	int64_t end_uncertainty_ns = job_is_running(job) ? 0 : llabs(job->end_uncertainty_ns);
	double uncertainty = (double)(job->start_uncertainty_ns + end_uncertainty_ns) / 1e9;
	double longest = longest_wallclock(job, report);

	if (uncertainty > fmin(UNCERTAIN_SHARE * longest, UNCERTAIN_SECONDS)) {
		wall.flags = 1U << FLAG_ESTIMATED;
		wall.coverage = fmax(0, 1 - uncertainty / longest);
	}
	job_record_set_figure(report, ROW_WALL, wall);
}

static void set_usage(const struct job *job, int64_t now_ns, struct job_record *report)
{
	set_wall_time(job, report);
	if (job->record->kind != JOB_RUN) {
		cgroup_meter_report(&job->meter, job_has_cgroup(job) ? now_ns : 0,
				    longest_wallclock(job, report), report);
		return;
	}

	/* What the client has told replaces these. */
	const struct result unreported =
		job_is_running(job) ? result_missing(REASON_WAITING, CLIENT_WILL_TELL, 0)
				    : result_missing(REASON_LOST, CLIENT_SILENT, 0);

	job_record_set_figure(report, ROW_USER, unreported);
	job_record_set_figure(report, ROW_SYSTEM, unreported);
	job_record_set_figure(report, ROW_PEAK, unreported);
}

static void fit_to_wall(struct job_record *counted, bool shorten)
{
	for (size_t i = 0; i < counted->n_rows; i++) {
		struct result *result = &counted->rows[i].result;
		double gap = counted->wallclock - result->span;

		if (result->reason || result->span <= 0)
			continue;
		/* The daemon heard late of a run's end, so the node's counts go beyond it. */
		if (gap < 0 && shorten && job_row_is_per_host(&counted->rows[i]) &&
		    !counts_incidents(counted->rows[i].metric)) {
			result->count *= counted->wallclock / result->span;
			result->seconds *= counted->wallclock / result->span;
			result->flags |= -gap > 0.05 * result->span ? 1U << FLAG_ESTIMATED : 0;
		}
		if (gap > 0)
			result->coverage *= result->span / counted->wallclock;
	}
}

/* The share of a run's time that its client has told of. A running one is always a little behind.
 */
static double told_coverage(const struct job *run, int64_t until_ns)
{
	if (job_is_running(run) && until_ns - run->told_ns <= USAGE_VALID_NS)
		return 1;
	return fmin((double)(run->told_ns - run->start_ns) / (double)(until_ns - run->start_ns), 1);
}

struct job_record *job_report(struct job *job, struct ring *node, int64_t now_ns, enum job_fit fit)
{
	struct job_record *counted = job_record_copy(job->record);
	int64_t until_ns = job_has_exited(job) ? job->seen_ns : now_ns;

	if (job_is_running(job))
		counted->wallclock = (double)(until_ns - job->start_ns) / 1e9;
	add_segment(job, node, fit == FIT_NODE_COUNTS ? until_ns : 0, counted);
	if (fit != FIT_NOTHING)
		fit_to_wall(counted, fit == FIT_NODE_COUNTS && counted->kind == JOB_RUN);

	/* The same record, with the rows that are no metrics in front. */
	struct job_record *report = counted;
	struct job_record metrics = { .rows = counted->rows, .n_rows = counted->n_rows };

	report->rows = NULL;
	report->n_rows = 0;
	set_usage(job, now_ns, report);
	job_record_add_counted(report, &metrics);
	job_record_clear_rows(&metrics);
	if (job->told_ns)
		run_usage_show(&job->run_usage, told_coverage(job, until_ns), report);
	else if (report->kind == JOB_RUN)
		run_usage_apply(&job->run_usage, job->own_to, report);
	return report;
}

/* At least one interval, and none that began before since_ns. */
static void measure_ring(struct fold_pass *pass, struct ring *ring, const struct job_window *window,
			 int64_t since_ns)
{
	struct frame *to = ring_latest(ring, pass->grain, UINT64_MAX);
	struct frame *near = ring_nearest(ring, pass->grain, window->to_ns, to);

	if (near && !near->baseline && window->to_ns - near->mono_ns < to->mono_ns - window->to_ns)
		replace_frame(&to, frame_ref(near));
	frame_unref(near);

	struct frame *from = ring_nearest(ring, pass->grain, window->from_ns, to);

	if (from && from->mono_ns < since_ns)
		replace_frame(&from, ring_next(ring, pass->grain, from, since_ns));
	if (from && from->seq < to->seq)
		ring_visit(ring, from, to, false, add_interval, pass);
	frame_unref(from);
	frame_unref(to);
}

void job_measure(struct job *job, const struct job_window *window, struct job_record *rows)
{
	bool owned = job->segment.owned;

	start_rows(job, window->node, rows);
	for (int energy = 0; energy <= 1 && own_layout(job); energy++) {
		struct fold_pass pass = { .job = job,
					  .rows = rows,
					  .of_window = true,
					  .slow_rows_ring = window->node,
					  .grain = energy ? window->energy_grain : window->grain,
					  .skip = { energy, !energy } };

		measure_ring(&pass, window->node, window, owned ? job->segment_start_ns : 0);
	}
	if (own_layout(job) && !(job_has_exited(job) && window->from_ns >= job->own_to->mono_ns))
		measure_ring(&(struct fold_pass){ .job = job, .rows = rows, .own = true },
			     job->ring, window, job->segment_start_ns);
}
