/* The recent values of one series, one for each step of time. */
#pragma once

#include "base/parse.h"
#include "model/series_set.h"

#define TREND_SLOTS 320

/* All zero is empty. */
struct trend {
	float values[TREND_SLOTS]; /* newest first; NaN is a gap */
	int64_t end_ns, step_ns;   /* end_ns is on the daemon's clock */
};

/* Steps that were left out become gaps. Another step, or a clock that went back, starts afresh. */
void trend_add(struct trend *trend, int64_t step_ns, struct point point, double value);

/* Fills a gap from the history, in which a step ends at or after the interval that it holds. */
void trend_fill(struct trend *trend, int64_t time_ns, double value);

/* NaN if there is no value. trend may be NULL. */
double trend_value(const struct trend *trend, int steps_back);
