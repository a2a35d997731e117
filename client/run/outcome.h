/* Makes the report of a command that has ended. */
#pragma once

#include "client/child.h"
#include "client/profile/tracer.h"
#include "client/run/ranks.h"
#include "source/settings.h"

/* What the kernel tells any parent: times, memory and exit status. The caller owns it. */
struct summary *outcome_new(const struct child *child, const char *command, int64_t start_ns,
			    int64_t elapsed_ns);

/* Adds each metric and event as missing. */
void outcome_add_uncounted(struct summary *summary, const struct definitions *events,
			   enum reason reason, const char *detail);

/* Counting starts before the command and ends after it. This makes the rates the command's own. */
void outcome_fit_rates(struct summary *summary, double counted_seconds);

/* Adds the time in MPI. If there are ranks, their times and memory replace the whole command's. */
void outcome_split(struct summary *summary, const struct ranks *ranks,
		   const struct tracer_result *traced);
