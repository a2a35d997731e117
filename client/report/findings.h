/* The findings at the end of a report: plain sentences that its numbers support. */
#pragma once

#include "client/report/summary.h"

#define FINDINGS_MAX 3

/* Adds the findings to an empty list, the most important first. */
void findings_of_summary(const struct summary *summary, struct strset *findings);
