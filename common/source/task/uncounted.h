/*
 * The kernel takes a process's counters away when it starts a program that gains privileges or
 * cannot be read, and says nothing. But that process's CPU time still reaches its parent.
 */
#pragma once

#include "model/frame.h"
#include "model/job.h"

#define ROW_UNCOUNTED "time.uncounted"

/*
 * totals is the last frame of the tally that counted a command, and the report has its CPU time.
 * If much of that went uncounted, this adds the row and lowers the coverage of the tally's metrics.
 */
void uncounted_mark(struct job_record *report, const struct frame *totals);
