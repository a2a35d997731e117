/* Selftest's verdicts: whether what was counted agrees with the work that was done. */
#pragma once

#include "client/diagnose/observation.h"
#include "client/diagnose/work.h"

#define CHECK_NOT_RUN "not_run" /* the reason where only the work is lacking */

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

/* Start from { 0 }, and free items. */
struct checks {
	struct check *items;
	size_t n;
};

/* What was done during an observation. */
struct effort {
	int cpu;
	double steps;
	double seconds, cpu_seconds; /* of those steps */
	bool cut;		     /* the observation ended during one further step */
};

/* Without an effort of more than 0 steps, the verdict is "not checked". */
struct check check_claim(const struct claim *claim, const struct effort *effort,
			 const struct observation *observation);

/* For a value that can only be held against what is possible. value may be NULL. */
struct check check_range(const struct observed *value, double low, double high, const char *unit);

/* Takes the verdict back. */
PRINTF_LIKE(3, 4)
void check_skip(struct check *check, const char *reason, const char *format, ...);

/* Whether a later try at the same check is the one to report. */
bool check_is_better(const struct check *later, const struct check *earlier);

const char *verdict_name(enum verdict verdict);
size_t checks_count(const struct checks *checks, enum verdict verdict);

/* 1 if any failed, and EXIT_MISSING if none passed either. */
int checks_exit_status(const struct checks *checks);
