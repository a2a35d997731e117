/* Judges counts against known work, and GPUs' values against what is possible. */
#include "client/diagnose/checks.h"

#include "client/verb.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A multiplexed count is an estimate. */
#define MULTIPLEXED_BELOW 0.99
#define MULTIPLEXED_TOLERANCE 0.05

/* In a given time, another program may cause this many times the events that the work does. */
#define OTHERS_RATE_FACTOR 10

/* The limits of what a GPU can report. */
#define GPU_ROUNDING 0.005
#define GPU_IDLE_BELOW 0.01
#define GPU_MIN_HZ 1e6 /* a mean over time in which the GPU may have slept */
#define GPU_MAX_HZ 4e9
#define GPU_MIN_CELSIUS 1   /* a sensor that is off reads 0 */
#define GPU_MAX_CELSIUS 115 /* above this, a GPU shuts down */

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "not_checked", "passed", "failed" };

	return names[verdict];
}

size_t checks_count(const struct checks *checks, enum verdict verdict)
{
	size_t n = 0;

	for (size_t i = 0; i < checks->n; i++)
		n += checks->items[i].verdict == verdict;
	return n;
}

int checks_exit_status(const struct checks *checks)
{
	if (checks_count(checks, VERDICT_FAILED))
		return EXIT_FAILURE;
	return checks_count(checks, VERDICT_PASSED) ? EXIT_SUCCESS : EXIT_MISSING;
}

void check_skip(struct check *check, const char *reason, const char *format, ...)
{
	va_list args;

	check->verdict = VERDICT_NOT_CHECKED;
	check->reason = reason;
	va_start(args, format);
	vsnprintf(check->detail, sizeof(check->detail), format, args);
	va_end(args);
}

/* Returns whether there is a value to judge. */
static bool take_value(struct check *check, const struct series *value)
{
	if (!value)
		check_skip(check, reason_name(REASON_UNSUPPORTED),
			   "it is not measured on this CPU");
	else if (value->reason)
		check_skip(check, reason_name(value->reason), "%s", value->detail);
	else
		check->coverage = fmin(check->coverage, value->results->coverage);
	return value && !value->reason;
}

static struct check blank_check(const char *metric, const char *unit)
{
	return (struct check){ .metric = metric,
			       .unit = unit,
			       .measured = NAN,
			       .low = NAN,
			       .high = NAN,
			       .tolerance = NAN,
			       .coverage = NAN,
			       .others = NAN };
}

/* The count in the check's scope, or NaN. For the node, every part must have a value. */
static double sum_count(struct check *check, const struct series_set *observation)
{
	const struct series *exact = series_set_find(observation, check->metric, check->scope);
	const struct series *first = series_set_find(observation, check->metric, NULL);
	double rate = 0;

	if (exact || !first || strcmp(check->scope, "node") != 0)
		return take_value(check, exact)
			       ? exact->results->value * observation->points->seconds
			       : NAN;
	for (const struct series *part = first; part < observation->series + observation->n_series;
	     part++) {
		if (strcmp(part->metric, check->metric) != 0 || part->reason == REASON_OFFLINE)
			continue;
		if (!take_value(check, part))
			return NAN;
		rate += part->results->value;
	}
	return rate * observation->points->seconds;
}

/*
 * The time that the work had to wait for its CPU is exact. cpu.busy is coarser, but also covers the
 * time before and after the work, and the other CPUs.
 */
static double others_share(const char *scope, const struct work_done *done,
			   const struct series_set *observation)
{
	struct check busy = blank_check("cpu.busy", "s");

	snprintf(busy.scope, sizeof(busy.scope), "%s", scope);
	return fmax(fmax(done->seconds, sum_count(&busy, observation)) / done->cpu_seconds - 1, 0);
}

static void judge(struct check *check)
{
	double excess = check->measured / check->high - 1;

	if (check->measured < check->low * (1 - check->tolerance) ||
	    excess > check->tolerance + OTHERS_RATE_FACTOR * check->others)
		check->verdict = VERDICT_FAILED;
	else if (excess <= check->tolerance)
		check->verdict = VERDICT_PASSED;
	else
		check_skip(check, "disturbed",
			   "other programs ran meanwhile, which may explain the excess; try again "
			   "on an idle node");
}

struct check check_count(const struct expectation *expected, const struct work_done *done,
			 const struct series_set *observation)
{
	struct check check = blank_check(expected->metric, expected->node_wide ? "B" : "");

	/* Without privilege, /proc has some counts, but for the whole node only. */
	if (expected->node_wide || series_set_find(observation, expected->metric, "node"))
		snprintf(check.scope, sizeof(check.scope), "node");
	else
		snprintf(check.scope, sizeof(check.scope), "cpu%d", done->cpu);
	double count = sum_count(&check, observation);

	if (isnan(count))
		return check;
	if (done->steps <= 0) {
		check_skip(&check, CHECK_NOT_RUN, "no work fell into the time that was observed");
		return check;
	}
	check.measured = round(count);
	check.low = expected->low * done->steps;
	check.high = expected->high * (done->steps + done->cut);
	check.tolerance = check.coverage < MULTIPLEXED_BELOW
				  ? fmax(expected->tolerance, MULTIPLEXED_TOLERANCE)
				  : expected->tolerance;
	check.others = others_share(check.scope, done, observation);
	judge(&check);
	return check;
}

/* For a value that can only be compared with what is possible. value may be NULL. */
static struct check check_range(const struct series *value, double low, double high,
				const char *unit)
{
	struct check check = blank_check(NULL, unit);

	snprintf(check.scope, sizeof(check.scope), "%s", value ? value->scope : "node");
	if (!take_value(&check, value))
		return check;
	check.measured = value->results->value;
	check.low = low;
	check.high = high;
	check.tolerance = 0;
	check.verdict = value->results->value >= low && value->results->value <= high
				? VERDICT_PASSED
				: VERDICT_FAILED;
	return check;
}

bool check_is_better(const struct check *later, const struct check *earlier)
{
	if (earlier->verdict == VERDICT_PASSED || isnan(later->measured))
		return false;
	if (later->verdict == VERDICT_PASSED || isnan(earlier->measured))
		return true;
	return later->others < earlier->others;
}

static void add_gpu_check(struct checks *checks, struct check check, const char *metric, bool idle)
{
	check.work = "the GPU's own load";
	check.metric = metric;
	if (idle && !check.reason)
		check_skip(&check, reason_name(REASON_IDLE),
			   "the GPU was idle; run this again under a steady load");
	*ARRAY_PUSH(checks->items, checks->n) = check;
}

/* An execution unit is never active and stalled in the same clock. */
static bool check_gpu_shares(const struct series_set *observation, const struct series *active,
			     struct checks *checks)
{
	const struct series *stall = series_set_find(observation, "gpu.eu_stall", active->scope);
	struct series sum = stall && stall->reason ? *stall : *active;
	struct result both = *sum.results;

	both.value += stall ? stall->results->value : NAN;
	sum.results = &both;
	add_gpu_check(checks, check_range(stall ? &sum : NULL, 0, 1 + GPU_ROUNDING, "share"),
		      "gpu.eu_active + gpu.eu_stall", both.value < GPU_IDLE_BELOW);
	return !sum.reason;
}

static void check_gpu_clock(const struct series_set *observation, const struct series *clock,
			    struct checks *checks)
{
	const struct series *busy = series_set_find(observation, "gpu.busy", clock->scope);

	add_gpu_check(checks, check_range(clock, GPU_MIN_HZ, GPU_MAX_HZ, "Hz"), "gpu.frequency",
		      clock->results->value < GPU_MIN_HZ &&
			      !(busy && busy->results->value >= GPU_IDLE_BELOW));
}

static void check_gpu_memory(const struct series_set *observation, const struct series *used,
			     struct checks *checks)
{
	const struct series *total = series_set_find(observation, "gpu.memory_total", used->scope);

	if (total && !total->reason)
		add_gpu_check(checks,
			      check_range(used, 0, total->results->value * (1 + GPU_ROUNDING), "B"),
			      "gpu.memory_used", false);
}

const char *checks_add_gpus(const struct series_set *observation, struct checks *checks)
{
	bool has_shares = false;

	for (size_t i = 0; i < observation->n_series; i++) {
		const struct series *value = &observation->series[i];

		if (strcmp(value->metric, "gpu.eu_active") == 0)
			has_shares |= check_gpu_shares(observation, value, checks);
		else if (strcmp(value->metric, "gpu.frequency") == 0)
			check_gpu_clock(observation, value, checks);
		else if (strcmp(value->metric, "gpu.memory_used") == 0)
			check_gpu_memory(observation, value, checks);
		else if (strcmp(value->metric, "gpu.temperature") == 0)
			add_gpu_check(checks,
				      check_range(value, GPU_MIN_CELSIUS, GPU_MAX_CELSIUS, "C"),
				      "gpu.temperature", false);
	}
	return has_shares ? "To check the GPU's values themselves, compare them with Intel's "
			    "i915-perf-recorder or xe-perf-recorder under one steady load, as "
			    "hwtally-gpu(1) describes."
			  : NULL;
}
