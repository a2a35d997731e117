/* Selftest's verdicts: whether what was counted agrees with the work that was done. */
#pragma once

#include "client/diagnose/workload.h"
#include "model/series_set.h"

#define CHECK_NOT_RUN "not_run" /* the metric is measurable, but no work ran */

enum verdict {
	VERDICT_NOT_CHECKED,
	VERDICT_PASSED,
	VERDICT_FAILED,
	N_VERDICTS
};

struct check {
	const char *work, *metric, *unit; /* static */
	char scope[32];
	enum verdict verdict;
	double measured, low, high; /* the range is before the tolerance; NaN where there is none */
	double tolerance, coverage;
	double others; /* CPU time of other programs, as a multiple of the work's; may be NaN */
	const char *reason; /* static; why it was not checked */
	char detail[512];
};

/* All zero is empty. The owner frees items. */
struct checks {
	struct check *items;
	size_t n;
};

/* The work that was done during an observation. */
struct work_done {
	int cpu;
	double steps;
	double seconds, cpu_seconds; /* of those steps */
	bool cut;		     /* the observation ended during one further step */
};

/* If no step was done, the verdict is "not checked". */
struct check check_count(const struct expectation *expected, const struct work_done *done,
			 const struct series_set *observation);

/*
 * Selftest gives the GPUs no work, so these checks only catch impossible values. Returns advice on
 * how to check further, or NULL if no GPU has values to check.
 */
const char *checks_add_gpus(const struct series_set *observation, struct checks *checks);

/* Sets the verdict to "not checked", with a reason and a detail. */
PRINTF_LIKE(3, 4)
void check_skip(struct check *check, const char *reason, const char *format, ...);

/* Whether a later try at the same check is the one to report. */
bool check_is_better(const struct check *later, const struct check *earlier);

const char *verdict_name(enum verdict verdict);
size_t checks_count(const struct checks *checks, enum verdict verdict);

/* 1 if any failed, and EXIT_MISSING if none passed either. */
int checks_exit_status(const struct checks *checks);
