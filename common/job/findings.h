/* The findings at the end of a report: plain sentences that its numbers support. */
#pragma once

#include "job/record.h"

#define FINDINGS_MAX 3

/* Adds the findings to an empty list, the most important first. */
void findings_of_report(const struct job_record *report, struct strset *findings);
