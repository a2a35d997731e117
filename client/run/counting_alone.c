/* Counts a command with events of the client's own. */
#include "base/timestamp.h"
#include "client/run/counting.h"
#include "client/run/run_gpus.h"
#include "job/evaluator.h"
#include "job/usage.h"
#include "source/task/task_events.h"

#include <math.h>
#include <sys/param.h>

struct alone {
	struct counting counting;
	const struct counting_request *request;
	struct turns *turns;
	struct task_events *events;
	struct task_counters *counters;
	struct run_gpus *gpus; /* NULL on a node without any */
	struct job_usage usage;
	struct job_evaluator evaluator;
	struct frame *first, *last; /* last ends the timeline so far */
	int64_t interval_ns, row_due_ns;
};

static struct frame *read_frame(struct alone *alone, bool last)
{
	struct frame *frame = task_counters_read(alone->counters, last);

	job_usage_fill(&alone->usage, frame, last);
	return frame;
}

/* A row for each metric, for job_record_free(). */
static struct job_record *evaluate(struct alone *alone, const struct frame *from,
				   const struct frame *to)
{
	const struct catalog *catalog = &to->layout->catalog;
	struct job_record *values = job_record_new();
	struct delta delta;

	ARRAY_FOR_EACH(metric, catalog->metrics, catalog->n_metrics) {
		struct result lacking = job_why_missing(*metric, to->layout, false);

		if (metric_is_public(*metric) && !(*metric)->absent && job_can_have(*metric))
			job_add_result(values, *metric, &lacking);
	}
	delta_init(&delta, to->layout);
	delta_between(&delta, from, to);
	job_evaluate_own(&alone->evaluator, to->layout, &delta, job_add_result, values);
	delta_free(&delta);
	return values;
}

static void extend_timeline(struct alone *alone, struct frame *now)
{
	struct job_record *values = evaluate(alone, alone->last, now);
	struct series_set snapshot = { 0 };

	run_gpus_set_interval(alone->gpus, values);
	series_set_add_point(&snapshot, now->wall_ns,
			     (double)(now->mono_ns - alone->last->mono_ns) / SECOND_NS);
	ARRAY_FOR_EACH(row, values->rows, values->n_rows)
		series_set_add(&snapshot, (struct series){ .metric = row->metric,
							   .unit = row->unit,
							   .additive = row->additive,
							   .results = &row->result });
	series_set_explain(&snapshot);
	output_file_write_interval(alone->request->timeline, &snapshot);
	series_set_free(&snapshot);
	job_record_free(values);
	frame_unref(alone->last);
	alone->last = frame_ref(now);
}

static void take_usage(struct counting *counting, const struct run_usage *usage, int64_t now_ns)
{
	struct alone *alone = (struct alone *)counting;
	/* Reading the task clock interrupts the command. */
	bool due = now_ns >= usage_next_reading_ns(alone->first->mono_ns, alone->usage.cpu_ns);

	/* The report has its figures from the last usage. */
	if (alone->request->timeline)
		job_usage_take(&alone->usage,
			       run_usage_reading(usage, due ? alone->counters : NULL, now_ns));
}

static int64_t work(struct counting *counting)
{
	struct alone *alone = (struct alone *)counting;
	int64_t gpus_due_ns = run_gpus_work(alone->gpus);
	int64_t late_ns = host_now(host_linux(), CLOCK_MONOTONIC) - alone->row_due_ns;

	if (late_ns >= 0) {
		struct frame *now = read_frame(alone, false);

		extend_timeline(alone, now);
		frame_unref(now);
		alone->row_due_ns += (late_ns / alone->interval_ns + 1) * alone->interval_ns;
	}
	int64_t turn_due_ns = turns_step(alone->turns);

	return MIN(MIN(turn_due_ns, gpus_due_ns), alone->row_due_ns);
}

static void finish(struct counting *counting, const struct run_usage *usage,
		   struct summary *summary)
{
	struct alone *alone = (struct alone *)counting;
	struct usage_reading last =
		run_usage_reading(usage, alone->counters, host_now(host_linux(), CLOCK_MONOTONIC));

	job_usage_take(&alone->usage, last);
	struct frame *end = read_frame(alone, true);
	struct job_record *counted = evaluate(alone, alone->first, end);

	if (alone->request->timeline)
		extend_timeline(alone, end);
	run_gpus_finish(alone->gpus, counted, summary->record);
	job_record_add_counted(summary->record, counted);
	job_record_free(counted);
	run_usage_apply(usage, end, summary->record);
	if (!task_counters_descriptors(alone->counters))
		summary->record->attribution = ATTRIBUTION_NONE;
	else if (task_counters_is_user_only(alone->counters))
		job_record_note(summary->record, "events in the kernel are not counted, because "
						 "kernel.perf_event_paranoid forbids it");
	frame_unref(end);
}

static void close_alone(struct counting *counting)
{
	struct alone *alone = (struct alone *)counting;

	frame_unref(alone->first);
	frame_unref(alone->last);
	job_evaluator_free(&alone->evaluator);
	run_gpus_free(alone->gpus);
	task_counters_close(alone->counters);
	task_events_free(alone->events);
	turns_free(alone->turns);
	free(alone);
}

int counting_open_alone(const struct counting_request *request, struct counting **out,
			struct error *err)
{
	const struct settings settings = { .defaults = true, .events = request->events };
	struct alone *alone = xzalloc(sizeof(*alone));
	struct perf_subject subject = { 0 };

	*alone = (struct alone){ .counting = { .work = work,
					       .take_usage = take_usage,
					       .finish = finish,
					       .close = close_alone },
				 .request = request,
				 .turns = turns_new(host_linux(), NULL, NULL),
				 .interval_ns = request->interval_ns ?: SECOND_NS };
	alone->events = task_events_new_standalone(host_linux(), alone->turns);
	int status = process_identify(host_linux(), request->child->pid, &subject.process)
			     ? task_events_open(alone->events, &settings, &subject, NULL,
						&alone->counters, err)
			     : error_say(err, -ESRCH, "the command is not to be found in /proc");

	if (status < 0) {
		close_alone(&alone->counting);
		return status;
	}
	alone->gpus = run_gpus_new(request->tree);
	task_counters_set_interval(alone->counters, alone->interval_ns);
	alone->first = task_counters_read(alone->counters, false);
	alone->last = frame_ref(alone->first);
	job_usage_init(&alone->usage, alone->first, (struct usage_reading){ .bytes = NAN });
	alone->row_due_ns =
		request->timeline ? alone->first->mono_ns + alone->interval_ns : INT64_MAX;
	*out = &alone->counting;
	return 0;
}
