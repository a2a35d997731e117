/* Reconciles the kernel's process accounting of a run with what its counters saw. */
#include "source/task/run_usage.h"

#include "base/json_writer.h"

#include <jansson.h>
#include <math.h>

#define CLOCK_NOISE_SECONDS 0.002  /* between task-clock and the accounting of a short command */
#define TICK_SECONDS 0.01	   /* the unit of a living process's times in /proc */
#define SWITCH_NOISE_SECONDS 20e-6 /* the two clocks change tasks at different moments */
#define MOST_SECONDS 1e9
#define MOST_BYTES 1e15
#define MOST_EXIT_SHARE 0.35 /* of the CPU time; to only fill memory and exit gives about 0.2 */
#define UNSEEN_COUNT 10
#define UNSEEN_SHARE 0.05 /* of the faults, in the smallest programs */

void run_usage_init(struct run_usage *usage)
{
	*usage = (struct run_usage){ .wall_seconds = NAN,
				     .user_seconds = NAN,
				     .system_seconds = NAN,
				     .peak_bytes = NAN,
				     .page_faults = NAN,
				     .context_switches = NAN,
				     .bytes = NAN,
				     .bytes_coverage = 1,
				     .cpu_coverage = 1 };
}

char *run_usage_to_json(const struct run_usage *usage)
{
	const struct {
		const char *key;
		double number;
	} members[] = {
		{ "wallclock", usage->wall_seconds },
		{ "page_faults", usage->page_faults },
		{ "context_switches", usage->context_switches },
		{ "stolen_share", usage->stolen_share },
		{ "survivors", usage->survivors },
		{ "cpu_coverage", usage->cpu_coverage },
		{ "memory_used", usage->bytes },
		{ "memory_coverage", usage->bytes_coverage },
	};
	struct text out = { 0 };

	text_printf(&out, "{\"start_ns\":%lld,\"stop_ns\":%lld", (long long)usage->start_ns,
		    (long long)usage->stop_ns);
	ARRAY_FOR_EACH(member, members, ARRAY_SIZE(members))
		if (!isnan(member->number))
			json_add_number(&out, member->key, member->number);
	json_add_bool(&out, "peak_estimated", usage->peak_estimated);
	json_add_bool(&out, "memory_estimated", usage->bytes_estimated);
	text_add(&out, "}");
	return text_take(&out);
}

static bool is_within(double value, double most)
{
	return isnan(value) || (value >= 0 && value <= most);
}

int run_usage_from_json(struct run_usage *usage, const char *json, struct error *err)
{
	json_error_t problem;
	json_t *root = json_loads(json, 0, &problem);
	json_int_t start_ns = 0, stop_ns = 0;
	int estimated = 0, bytes_estimated = 0;
	bool parsed =
		root &&
		json_unpack_ex(root, &problem, 0,
			       "{s?I s?I s?F s?F s?F s?F s?i s?F s?b s?F s?b s?F}", "start_ns",
			       &start_ns, "stop_ns", &stop_ns, "wallclock", &usage->wall_seconds,
			       "page_faults", &usage->page_faults, "context_switches",
			       &usage->context_switches, "stolen_share", &usage->stolen_share,
			       "survivors", &usage->survivors, "cpu_coverage", &usage->cpu_coverage,
			       "peak_estimated", &estimated, "memory_used", &usage->bytes,
			       "memory_estimated", &bytes_estimated, "memory_coverage",
			       &usage->bytes_coverage) == 0;

	json_decref(root);
	if (!parsed)
		return error_mistake(err, "bad_value", "usage: %s", problem.text);
	if (usage->survivors < 0 || !is_within(usage->wall_seconds, MOST_SECONDS) ||
	    usage->wall_seconds == 0 || !is_within(usage->page_faults, 0x1p63) ||
	    !is_within(usage->context_switches, 0x1p63) || !is_within(usage->stolen_share, 1) ||
	    !is_within(usage->cpu_coverage, 1) || !is_within(usage->bytes_coverage, 1) ||
	    !is_within(usage->bytes, MOST_BYTES))
		return error_mistake(err, "bad_value", "usage: a figure is out of range");
	usage->start_ns = start_ns;
	usage->stop_ns = stop_ns;
	usage->peak_estimated = estimated;
	usage->bytes_estimated = bytes_estimated;
	return 0;
}

struct usage_reading run_usage_reading(const struct run_usage *usage,
				       struct task_counters *counters, int64_t now_ns)
{
	return (struct usage_reading){
		.mono_ns = now_ns,
		.cpu_seconds = usage->user_seconds + usage->system_seconds -
			       (counters ? task_counters_clock_seconds(counters) : NAN),
		.bytes = isnan(usage->wall_seconds) ? usage->bytes : NAN,
		.estimated = usage->bytes_estimated
	};
}

/* Whether the row has a value from the run's own counters, not from the node's. */
static bool is_own(const struct job_row *row)
{
	return !row->result.reason && row->result.span > 0 && !job_row_is_per_host(row) &&
	       !builtin_find(row->metric)->own;
}

/*
 * Counting starts before the command and ends after it, by seconds if the daemon stalls. Makes the
 * rates the command's, and returns for how much longer it was counted.
 */
static double fit_rates(struct job_record *report, double wall_seconds)
{
	double overrun = 0;

	ARRAY_FOR_EACH(row, report->rows, report->n_rows) {
		double factor = row->result.span / wall_seconds;

		if (!is_own(row) || !row->additive || !(factor > 1))
			continue;
		overrun = fmax(overrun, row->result.span - wall_seconds);
		row->result.value *= factor;
		row->result.seconds /= factor;
		row->result.span = wall_seconds;
	}
	return overrun;
}

static void set_figure(struct job_record *report, const char *metric, double value, double coverage,
		       bool estimated)
{
	const struct result result = { .value = value,
				       .coverage = coverage,
				       .flags = estimated ? 1U << FLAG_ESTIMATED : 0 };

	if (!isnan(value))
		job_record_set_figure(report, metric, result);
}

/* By how much task-clock and the accounting may differ, either way, over the run's switches. */
static double switch_noise_seconds(const struct run_usage *usage)
{
	return fmax(usage->context_switches, 0) * SWITCH_NOISE_SECONDS;
}

/* Whether the counters saw the accounting's page faults, of which any program has some. */
static bool saw_faults(const struct run_usage *usage, const struct job_record *report,
		       double tolerance)
{
	const struct job_row *faults = job_record_find(report, "cpu.page_faults");

	return faults && is_own(faults) &&
	       usage->page_faults <= faults->result.count * (1 + tolerance) + UNSEEN_COUNT;
}

/* The CPU time that the counters saw and the accounting did not. */
static double find_unaccounted(const struct run_usage *usage, double clock_seconds,
			       double overrun_seconds)
{
	double accounted = usage->user_seconds + usage->system_seconds;
	double excess = clock_seconds * (1 - usage->stolen_share) - accounted;
	/* The node's share of stolen time only roughly tells this command's. */
	double noise = CLOCK_NOISE_SECONDS + clock_seconds * fmax(0.01, 2 * usage->stolen_share) +
		       switch_noise_seconds(usage) +
		       usage->survivors * (overrun_seconds + 2 * TICK_SECONDS);

	return excess > (usage->cpu_coverage < 1 ? usage->survivors * overrun_seconds : noise)
		       ? excess
		       : 0;
}

static void set_cpu_time(const struct run_usage *usage, double clock_seconds, double unaccounted,
			 struct job_record *report)
{
	double total = usage->user_seconds + usage->system_seconds + unaccounted;
	/* task-clock has no split. The less is known of the whole, the more counts as user time. */
	double system = unaccounted > 0 ? unaccounted * usage->system_seconds / total : 0;
	double coverage = isnan(clock_seconds) ? usage->cpu_coverage : 1;
	bool estimated = unaccounted > 0 || usage->cpu_coverage < 1;

	set_figure(report, ROW_USER, usage->user_seconds + unaccounted - system, coverage,
		   estimated);
	set_figure(report, ROW_SYSTEM, usage->system_seconds + system, coverage, estimated);
}

/*
 * The end of every exit goes uncounted, which is not worth a row and a note. It is a small part of
 * the run, is system time, and has no page faults, whereas a privileged program has many.
 */
static bool is_due_to_exits(const struct run_usage *usage, double missed_seconds,
			    const struct job_record *report)
{
	return missed_seconds <= usage->system_seconds &&
	       missed_seconds <= MOST_EXIT_SHARE * (usage->user_seconds + usage->system_seconds) &&
	       saw_faults(usage, report, 0.01);
}

/* Lowers the coverage of the counters' rows to the share of the CPU time that they saw. */
static bool show_uncounted(const struct run_usage *usage, double clock_seconds,
			   struct job_record *report)
{
	double used_seconds = usage->user_seconds + usage->system_seconds;
	double missed = used_seconds - clock_seconds;
	double noise = CLOCK_NOISE_SECONDS +
		       (saw_faults(usage, report, UNSEEN_SHARE) ? switch_noise_seconds(usage) : 0);

	if (!(missed > noise && missed > 0.005 * used_seconds))
		return false;
	ARRAY_FOR_EACH(row, report->rows, report->n_rows)
		if (is_own(row))
			row->result.coverage *= 1 - missed / used_seconds;
	if (missed > TICK_SECONDS && missed > 0.01 * used_seconds &&
	    !is_due_to_exits(usage, missed, report))
		set_figure(report, ROW_UNCOUNTED, missed, 1, false);
	return true;
}

/* Sets the rate of a count, which is the result's value, over the whole run. */
static void set_count(struct job_record *report, const char *metric, struct result whole)
{
	whole.count = whole.value;
	whole.value /= report->wallclock;
	whole.seconds = whole.span = report->wallclock;
	job_record_set(report, metric, builtin_find(metric)->unit, true, &whole);
}

/*
 * The accounting has these two counts whole. It also has a few that no counter sees, such as the
 * faults with which the kernel copies a program's arguments, so a small difference proves nothing.
 * Where the counters missed some time, the accounting either completes a count or confirms it.
 */
static void complete_count(struct job_record *report, const char *metric, double accounted,
			   bool missed_time)
{
	const struct job_row *row = job_record_find(report, metric);

	if (!row || !is_own(row))
		return;
	double counted = row->result.count;
	bool is_short =
		accounted > counted * (1 + (missed_time ? 0.005 : UNSEEN_SHARE)) + UNSEEN_COUNT;
	bool is_confirmed = missed_time && accounted >= counted * 0.995;

	if (!is_short && !is_confirmed)
		return;
	set_count(report, metric,
		  (struct result){ .value = is_short ? accounted : counted, .coverage = 1 });
}

/* The client's accounts are whole, where the frames have only what it told in time. */
static void set_usage(const struct run_usage *usage, struct job_record *report)
{
	const struct job_row *user = job_record_find(report, ROW_USER);
	const struct job_row *system = job_record_find(report, ROW_SYSTEM);

	if (!isnan(usage->user_seconds + usage->system_seconds)) {
		struct result all = user->result;

		all.value += system->result.value;
		set_count(report, ROW_CPUS_USED, all);
	}
	set_figure(report, ROW_MEMORY_USED, usage->bytes, usage->bytes_coverage,
		   usage->bytes_estimated);
}

void run_usage_show(const struct run_usage *usage, double coverage, struct job_record *report)
{
	bool estimated = usage->cpu_coverage < 1;

	set_figure(report, ROW_USER, usage->user_seconds, coverage * usage->cpu_coverage,
		   estimated);
	set_figure(report, ROW_SYSTEM, usage->system_seconds, coverage * usage->cpu_coverage,
		   estimated);
	set_figure(report, ROW_PEAK, usage->peak_bytes, coverage, usage->peak_estimated);
}

void run_usage_apply(const struct run_usage *usage, const struct frame *totals,
		     struct job_record *report)
{
	double clock_seconds = totals ? job_usage_clock_seconds(totals) : NAN;
	double overrun = fit_rates(report, usage->wall_seconds);
	double unaccounted = find_unaccounted(usage, clock_seconds, overrun);

	/* What the survivors did after the command's end is in the counts, and cannot be told. */
	if (usage->survivors && overrun > 0.02 * usage->wall_seconds + TICK_SECONDS)
		ARRAY_FOR_EACH(row, report->rows, report->n_rows)
			row->result.flags |= is_own(row) ? 1U << FLAG_ESTIMATED : 0;
	set_cpu_time(usage, clock_seconds, unaccounted, report);
	set_figure(report, ROW_PEAK, usage->peak_bytes, 1, usage->peak_estimated);

	bool missed_time = show_uncounted(usage, clock_seconds, report);

	if (!(report->wallclock > 0))
		return;
	set_usage(usage, report);
	if (usage->cpu_coverage < 1 || unaccounted > 0)
		return;
	complete_count(report, "cpu.page_faults", usage->page_faults, missed_time);
	complete_count(report, "cpu.context_switches", usage->context_switches, missed_time);
}
