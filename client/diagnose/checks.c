/* Judges counts against known work. */
#include "client/diagnose/checks.h"

#include "client/verb.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A multiplexed count is an estimate. */
#define MULTIPLEXED_BELOW 0.99
#define MULTIPLEXED_TOLERANCE 0.05

/* In a given time, another program may cause this many times the events that the work does. */
#define OTHERS_PACE 10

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
static bool take_value(struct check *check, const struct observed *value)
{
	if (!value)
		check_skip(check, reason_name(REASON_UNSUPPORTED),
			   "it is not measured on this CPU");
	else if (value->reason)
		check_skip(check, reason_name(value->reason), "%s", value->detail);
	else
		check->coverage = fmin(check->coverage, value->coverage);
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
static double sum_count(struct check *check, const struct observation *observation)
{
	const struct observed *exact = observation_find(observation, check->metric, check->scope);
	const struct observed *first = observation_find(observation, check->metric, NULL);
	double rate = 0;

	if (exact || !first || strcmp(check->scope, "node") != 0)
		return take_value(check, exact) ? exact->value * observation->seconds : NAN;
	for (const struct observed *part = first; part < observation->values + observation->n;
	     part++) {
		if (strcmp(part->metric, check->metric) != 0 || part->reason == REASON_OFFLINE)
			continue;
		if (!take_value(check, part))
			return NAN;
		rate += part->value;
	}
	return rate * observation->seconds;
}

/*
 * The time that the work had to wait for its CPU is exact. cpu.busy is coarser, but also knows the
 * time before and after the work, and the other CPUs.
 */
static double others_share(const char *scope, const struct effort *effort,
			   const struct observation *observation)
{
	struct check busy = blank_check("cpu.busy", "s");

	snprintf(busy.scope, sizeof(busy.scope), "%s", scope);
	return fmax(fmax(effort->seconds, sum_count(&busy, observation)) / effort->cpu_seconds - 1,
		    0);
}

static void judge(struct check *check)
{
	double excess = check->measured / check->high - 1;

	if (check->measured < check->low * (1 - check->tolerance) ||
	    excess > check->tolerance + OTHERS_PACE * check->others)
		check->verdict = VERDICT_FAILED;
	else if (excess <= check->tolerance)
		check->verdict = VERDICT_PASSED;
	else
		check_skip(check, "disturbed",
			   "other programs ran meanwhile, which may explain the excess; try again "
			   "on an idle node");
}

struct check check_claim(const struct claim *claim, const struct effort *effort,
			 const struct observation *observation)
{
	struct check check = blank_check(claim->metric, claim->node_wide ? "B" : "");

	/* Without privilege, /proc has some counts, but for the whole node only. */
	if (claim->node_wide || observation_find(observation, claim->metric, "node"))
		snprintf(check.scope, sizeof(check.scope), "node");
	else
		snprintf(check.scope, sizeof(check.scope), "cpu%d", effort->cpu);
	double count = sum_count(&check, observation);

	if (isnan(count))
		return check;
	if (effort->steps <= 0) {
		check_skip(&check, CHECK_NOT_RUN, "no work fell into the time that was observed");
		return check;
	}
	check.measured = round(count);
	check.low = claim->low * effort->steps;
	check.high = claim->high * (effort->steps + effort->cut);
	check.tolerance = check.coverage < MULTIPLEXED_BELOW
				  ? fmax(claim->tolerance, MULTIPLEXED_TOLERANCE)
				  : claim->tolerance;
	check.others = others_share(check.scope, effort, observation);
	judge(&check);
	return check;
}

struct check check_range(const struct observed *value, double low, double high, const char *unit)
{
	struct check check = blank_check(NULL, unit);

	snprintf(check.scope, sizeof(check.scope), "%s", value ? value->scope : "node");
	if (!take_value(&check, value))
		return check;
	check.measured = value->value;
	check.low = low;
	check.high = high;
	check.tolerance = 0;
	check.verdict =
		value->value >= low && value->value <= high ? VERDICT_PASSED : VERDICT_FAILED;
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
