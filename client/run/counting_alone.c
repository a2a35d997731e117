/* Counts a command with events of the client's own. */
#include "base/timestamp.h"
#include "client/run/counting.h"
#include "client/run/run_report.h"
#include "source/task/task_events.h"

#include <sys/param.h>

#define NEEDS_DAEMON "only the daemon can measure it, because it is counted for a whole socket"

struct alone {
	struct counting counting;
	const struct counting_request *request;
	struct task_events *events;
	struct task_counters *counters;
	struct plan *plan;
	struct result *results;	    /* one for each of the plan's outputs */
	struct frame *first, *last; /* last ends the timeline so far */
	int64_t interval_ns, row_due_ns;
};

static double fold_between(struct alone *alone, const struct frame *from, const struct frame *to)
{
	struct delta delta;

	delta_init(&delta, to->layout);
	delta_between(&delta, from, to);
	fold(alone->plan, &delta, alone->results);
	delta_free(&delta);
	return (double)(to->mono_ns - from->mono_ns) / SECOND_NS;
}

static void extend_timeline(struct alone *alone, struct frame *now)
{
	const struct point point = { .time_ns = now->wall_ns,
				     .seconds = fold_between(alone, alone->last, now) };
	struct series_set snapshot;

	series_set_of_plan(&snapshot, alone->plan, alone->results, point);
	output_file_write_interval(alone->request->timeline, &snapshot);
	series_set_free(&snapshot);
	frame_unref(alone->last);
	alone->last = frame_ref(now);
}

static int64_t work(struct counting *counting)
{
	struct alone *alone = (struct alone *)counting;
	int64_t late_ns = host_now(host_linux(), CLOCK_MONOTONIC) - alone->row_due_ns;

	if (late_ns >= 0) {
		struct frame *now = task_counters_read(alone->counters, false);

		extend_timeline(alone, now);
		frame_unref(now);
		alone->row_due_ns += (late_ns / alone->interval_ns + 1) * alone->interval_ns;
	}
	int64_t turn_due_ns = task_counters_turn(alone->counters);

	return MIN(turn_due_ns, alone->row_due_ns);
}

static void finish(struct counting *counting, const struct run_usage *usage,
		   struct summary *summary)
{
	struct alone *alone = (struct alone *)counting;
	struct frame *end = task_counters_read(alone->counters, true);

	if (alone->request->timeline)
		extend_timeline(alone, end);
	fold_between(alone, alone->first, end);
	summary_set_missing(summary, "energy.package", "J", REASON_UNSUPPORTED, NEEDS_DAEMON);
	summary_set_missing(summary, "energy.dram", "J", REASON_UNSUPPORTED, NEEDS_DAEMON);
	for (size_t i = 0; i < alone->plan->n_outputs; i++) {
		const struct metric *metric = alone->plan->outputs[i].metric;
		const struct job_row row = { metric->name, metric->unit, alone->results[i],
					     metric->additive };
		double value = row.result.value;

		summary_set(summary, &row, (struct spread){ value, value, value });
	}
	run_report_apply_usage(summary, usage, end);
	if (!task_counters_descriptors(alone->counters))
		summary->record->attribution = ATTRIBUTION_NONE;
	else if (task_counters_is_user_only(alone->counters))
		summary_note(summary, "events in the kernel are not counted, because "
				      "kernel.perf_event_paranoid forbids it");
	frame_unref(end);
}

static void close_alone(struct counting *counting)
{
	struct alone *alone = (struct alone *)counting;

	frame_unref(alone->first);
	frame_unref(alone->last);
	free(alone->results);
	plan_free(alone->plan);
	task_counters_close(alone->counters);
	task_events_free(alone->events);
	free(alone);
}

int counting_open_alone(const struct counting_request *request, struct counting **out,
			struct error *err)
{
	const struct settings settings = { .defaults = true, .events = request->events };
	struct alone *alone = xzalloc(sizeof(*alone));
	struct perf_subject subject = { 0 };

	*alone = (struct alone){
		.counting = { .work = work, .finish = finish, .close = close_alone },
		.request = request,
		.events = task_events_new(host_linux(), true),
		.interval_ns = request->interval_ns ?: SECOND_NS
	};
	int status = process_identify(host_linux(), request->child->pid, &subject.process)
			     ? task_events_open(alone->events, &settings, &subject, NULL,
						&alone->counters, err)
			     : error_say(err, -ESRCH, "the command is not to be found in /proc");

	if (status == 0) {
		alone->first = task_counters_read(alone->counters, false);
		alone->last = frame_ref(alone->first);
		status = plan_new(alone->first->layout, &(struct query){ .by = LEVEL_NODE },
				  &alone->plan, err);
	}
	if (status < 0) {
		close_alone(&alone->counting);
		return status;
	}
	alone->results = xcalloc(alone->plan->n_outputs, sizeof(*alone->results));
	alone->row_due_ns =
		request->timeline ? alone->first->mono_ns + alone->interval_ns : INT64_MAX;
	*out = &alone->counting;
	return 0;
}
