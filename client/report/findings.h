/* The findings at the end of a report: plain sentences that its numbers support. */
#pragma once

#include "client/report/summary.h"

#define FINDINGS_MOST 3

/* Adds them to an empty list, the weightiest first. */
void findings_of_summary(const struct summary *summary, struct strset *findings);
