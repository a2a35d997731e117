/*
 * From counts to values: sum each operand's rate over the chosen rows, then apply the formula. Live
 * and stored answers both come from here.
 */
#pragma once

#include "model/frame.h"
#include "model/plan.h"

/* All zero is the result of an empty interval, from which result_merge() can start. */
struct result {
	double value;	 /* NaN if it is missing */
	double seconds;	 /* in which it was measured; for a rate, value times this is the count */
	double count;	 /* of an additive metric */
	double weight;	 /* of any other: its divisor's count, or else the CPUs' or devices' time */
	double coverage; /* the share of the time and of the CPUs that was really counted */
	double span;	 /* seconds that the result is about, measured or not */
	const char *detail; /* with a reason; lives as long as the plan's layout */
	enum reason reason; /* REASON_NONE unless it is missing */
	unsigned int flags; /* 1 << enum flag */
};

/* Fills one result for each output of the plan. */
void fold(const struct plan *plan, const struct delta *delta, struct result *results);
struct result fold_output(const struct plan_output *output, const struct delta *delta);

struct result result_missing(enum reason reason, const char *detail, double span);

/*
 * Adds a later interval that has another layout, so that its counts cannot be pooled with
 * the earlier ones. Rates stay exact; a ratio becomes the mean of the two, weighted by time.
 */
void result_merge(struct result *into, const struct result *later);
