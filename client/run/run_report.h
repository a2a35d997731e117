/* Makes the report of a command that has ended. */
#pragma once

#include "client/child.h"
#include "client/profile/process_samples.h"
#include "client/run/ranks.h"
#include "source/settings.h"
#include "source/task/run_usage.h"

/* What is known without counters: times, memory and how it ended. The caller owns it. */
struct summary *run_report_new(const struct child *child, const char *command,
			       const struct run_usage *usage);

/* Adds each metric and event as missing, but for those that the usage has. */
void run_report_add_uncounted(struct summary *summary, const struct run_usage *usage,
			      const struct definitions *events, enum reason reason,
			      const char *detail);

/* Adds the time in MPI. If there are ranks, their times replace the whole command's. */
void run_report_split(struct summary *summary, const struct ranks *ranks,
		      const struct samples_result *sampled);
