/* Counts a node's GPUs for one run, with the sources and the rules that the daemon has. */
#include "client/run/run_gpus.h"

#include "job/evaluator.h"
#include "source/gpu/gpu.h"
#include "source/gpu/gpu_survey.h"
#include "source/meter.h"
#include "source/scanner.h"

#include <math.h>
#include <sys/param.h>

#define PERIOD_NS (250 * MS_NS)
#define SEARCH_REST_FACTOR 200 /* after a search, wait this many times its CPU time */
#define LONGEST_REST_NS (2 * SECOND_NS)

struct run_gpus {
	struct host *host;
	const struct process_tree *tree;
	int64_t due_ns;

	struct layout *layout;	 /* NULL until one is needed */
	struct scanner *scanner; /* NULL until the command opens a GPU, as is the rest */
	struct source_set *set;
	struct meter *meter;
	struct frame *latest, *settled, *shown;
	struct gpu_survey survey;

	struct job_segment segment; /* a run touches all CPUs, and owns none */
	struct gpu_follower follower;
	struct job_evaluator evaluator;
	struct job_record *totals; /* with its rows up to the frame settled */
};

static const struct source_kind *const kinds[] = { &gpu_kind, NULL };

struct run_gpus *run_gpus_new(const struct process_tree *tree)
{
	if (!gpu_any_is_bound(tree->host))
		return NULL;

	struct run_gpus *gpus = xzalloc(sizeof(*gpus));

	*gpus = (struct run_gpus){ .host = tree->host, .tree = tree, .totals = job_record_new() };
	gpus->totals->gpus.has_holds = true;
	return gpus;
}

void run_gpus_free(struct run_gpus *gpus)
{
	if (!gpus)
		return;
	frame_unref(gpus->latest);
	frame_unref(gpus->settled);
	frame_unref(gpus->shown);
	meter_free(gpus->meter);
	source_set_free(gpus->set);
	scanner_free(gpus->scanner);
	layout_unref(gpus->layout);
	gpu_survey_free(&gpus->survey);
	idset_free(&gpus->segment.cpus);
	gpu_follower_free(&gpus->follower);
	job_evaluator_free(&gpus->evaluator);
	job_record_free(gpus->totals);
	free(gpus);
}

static void replace_frame(struct frame **slot, struct frame *frame)
{
	frame_ref(frame);
	frame_unref(*slot);
	*slot = frame;
}

static struct job_share share_of(const struct run_gpus *gpus, struct hold_period period)
{
	return (struct job_share){ .segment = &gpus->segment,
				   .gpus = &gpus->totals->gpus,
				   .period = period };
}

static void evaluate(struct run_gpus *gpus, const struct frame *from, struct hold_period period,
		     struct job_record *values)
{
	struct delta delta;

	if (from == gpus->latest || from->layout->id != gpus->layout->id)
		return;
	delta_init(&delta, gpus->layout);
	delta_between(&delta, from, gpus->latest);
	job_evaluate_node(&gpus->evaluator, share_of(gpus, period), gpus->layout, &delta,
			  job_add_result, values);
	delta_free(&delta);
}

static void settle(struct run_gpus *gpus)
{
	evaluate(gpus, gpus->settled, HOLDS_OF_NOW, gpus->totals);
	replace_frame(&gpus->settled, gpus->latest);
	gpus->follower.settled_ns = gpus->latest->wall_ns;
}

static void take_frame(struct run_gpus *gpus, int64_t now_ns)
{
	frame_unref(gpus->latest);
	gpus->latest = frame_copy(meter_totals(gpus->meter));
	gpus->latest->mono_ns = now_ns;
	gpus->latest->wall_ns = host_now(gpus->host, CLOCK_REALTIME);
}

/* Intel's OA unit serves one program at a time, and the command may be that one. */
static struct source_set *scan(struct scanner *scanner, bool paused)
{
	const struct settings settings = {
		.interval_ns = SECOND_NS, .defaults = true, .paused = paused, .oa = OA_OFF
	};

	return scanner_scan(scanner, &settings);
}

static void rescan(struct run_gpus *gpus, int64_t now_ns)
{
	struct source_set *set = scan(gpus->scanner, false);
	bool comparable = gpus->latest && gpus->layout->id == set->layout->id;

	if (gpus->latest && !comparable)
		settle(gpus);
	meter_free(gpus->meter);
	source_set_free(gpus->set);
	scanner_settle(gpus->scanner);
	layout_unref(gpus->layout);
	gpus->set = set;
	gpus->layout = layout_ref(set->layout);
	gpus->meter = meter_new(set, NULL, gpus->latest, now_ns);
	ARRAY_FOR_EACH(cpu, set->layout->topology.cpus, set->layout->topology.n_cpus)
		idset_add(&gpus->segment.cpus, cpu->ids[LEVEL_CPU]);
	take_frame(gpus, now_ns);
	if (comparable)
		return;
	replace_frame(&gpus->settled, gpus->latest);
	replace_frame(&gpus->shown, gpus->latest);
}

static bool belongs(const void *tree, const struct gpu_user *user)
{
	ARRAY_FOR_EACH(process, user->lineage, user->n_lineage)
		if (process_tree_find(tree, process->pid))
			return true;
	return false;
}

static void read_gpus(struct run_gpus *gpus, int64_t now_ns, bool last)
{
	struct gpu_survey *survey = &gpus->survey;
	struct job_record *totals = gpus->totals;
	bool broken = meter_read(gpus->meter, now_ns, now_ns + PERIOD_NS);

	take_frame(gpus, now_ns);
	if (!last)
		gpu_survey_list(survey, gpus->scanner, gpus->host);
	gpu_survey_take_faults(survey, gpus->scanner, last && totals->gpus.n);
	if (!last) {
		struct gpu_sighting *sightings = gpu_survey_sight(survey, belongs, gpus->tree);

		if (gpu_follower_must_settle(&gpus->follower, &totals->gpus, sightings, survey->n))
			settle(gpus);
		gpu_follower_update(&gpus->follower, &totals->gpus, sightings, survey->n,
				    gpus->latest->wall_ns + 1);
		free(sightings);
	}
	ARRAY_FOR_EACH(fault, survey->faults.list, survey->faults.n)
		if (gpu_follower_owns_fault(&gpus->follower, &totals->gpus,
					    survey->gpus[fault->gpu].address, fault->time_ns))
			gpu_faults_add(&totals->gpu_faults, fault);
	/* Only a scan gives a failure its sentence. */
	if (broken)
		rescan(gpus, now_ns);
}

static bool has_opened_a_gpu(const struct run_gpus *gpus)
{
	ARRAY_FOR_EACH(process, gpus->tree->list, gpus->tree->n)
		if (gpu_is_open_in(gpus->host, process->pid))
			return true;
	return false;
}

int64_t run_gpus_work(struct run_gpus *gpus)
{
	if (!gpus)
		return INT64_MAX;

	int64_t now_ns = host_now(gpus->host, CLOCK_MONOTONIC);

	if (now_ns < gpus->due_ns)
		return gpus->due_ns;
	int64_t cpu_ns = host_now(gpus->host, CLOCK_THREAD_CPUTIME_ID);

	gpus->due_ns = now_ns + PERIOD_NS;
	if (gpus->scanner) {
		read_gpus(gpus, now_ns, false);
	} else if (has_opened_a_gpu(gpus)) {
		gpus->scanner = scanner_new_for(gpus->host, kinds);
		rescan(gpus, now_ns);
		gpu_survey_list(&gpus->survey, gpus->scanner, gpus->host);
	} else {
		cpu_ns = host_now(gpus->host, CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
		gpus->due_ns = MAX(gpus->due_ns,
				   now_ns + MIN(SEARCH_REST_FACTOR * cpu_ns, LONGEST_REST_NS));
	}
	return gpus->due_ns;
}

/* A paused scan tells which metrics the node has, without loading NVML. */
static const struct layout *know_layout(struct run_gpus *gpus)
{
	if (gpus->layout)
		return gpus->layout;

	struct scanner *scanner = scanner_new_for(gpus->host, kinds);
	struct source_set *set = scan(scanner, true);

	gpus->layout = layout_ref(set->layout);
	source_set_free(set);
	scanner_free(scanner);
	return gpus->layout;
}

/* Gives each GPU metric its row in measured, or else the reason why it has none. */
static void set_rows(struct run_gpus *gpus, const struct job_record *measured,
		     struct job_record *values)
{
	const struct layout *layout = know_layout(gpus);

	ARRAY_FOR_EACH(each, layout->catalog.metrics, layout->catalog.n_metrics) {
		const struct metric *metric = *each;
		const struct job_row *row = job_record_find(measured, metric->name);

		if (!metric_is_public(metric) || !metric->compiled)
			continue;
		struct result missing = job_why_no_gpu(share_of(gpus, HOLDS_OF_NOW),
						       &gpus->follower, metric, layout);

		if (!missing.reason)
			missing = result_missing(REASON_WARMING_UP, NULL, 0);
		if (row)
			job_record_put(values, row);
		else
			job_record_set(values, metric->name, metric->unit, false, &missing);
	}
}

void run_gpus_set_interval(struct run_gpus *gpus, struct job_record *values)
{
	if (!gpus)
		return;

	struct job_record *measured = job_record_new();

	if (gpus->scanner) {
		evaluate(gpus, gpus->shown,
			 (struct hold_period){ .from_ns = gpus->shown->wall_ns,
					       .to_ns = gpus->latest->wall_ns },
			 measured);
		replace_frame(&gpus->shown, gpus->latest);
	}
	set_rows(gpus, measured, values);
	job_record_free(measured);
}

void run_gpus_finish(struct run_gpus *gpus, struct job_record *values, struct job_record *report)
{
	if (!gpus)
		return;
	if (gpus->scanner) {
		read_gpus(gpus, host_now(gpus->host, CLOCK_MONOTONIC), true);
		settle(gpus);
	}
	/* What came before the command opened its GPU was not measured. */
	ARRAY_FOR_EACH(row, gpus->totals->rows, gpus->totals->n_rows)
		row->result.coverage *= fmin(row->result.span / report->wallclock, 1);
	set_rows(gpus, gpus->totals, values);
	job_record_copy_gpus(report, gpus->totals);
}
