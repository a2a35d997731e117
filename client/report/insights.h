/* The findings at the end of a report: plain sentences that its numbers support. */
#pragma once

#include "client/report/summary.h"

#define INSIGHTS_MOST 3

/* Adds them to an empty list, the weightiest first. */
void insights_find(const struct summary *summary, struct names *findings);
