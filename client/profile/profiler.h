/* Makes a profile of the samples of a command's processes. */
#pragma once

#include "client/profile/unwind.h"
#include "client/profile/worker_attribution.h"

struct profiler;

/* source_folder is NULL, or is searched first for source files. It must outlive the profiler. */
struct profiler *profiler_new(const char *source_folder);
void profiler_free(struct profiler *profiler); /* accepts NULL */

/* Unwinds the record's sample into trace, and adds it. */
void profiler_take(struct profiler *profiler, struct unwinder *unwinder,
		   struct worker_attribution *workers, const struct perf_record *record,
		   double seconds, struct stack_trace *trace);

/*
 * Once only, after worker_attribution_settle() for every process. The caller owns the profile.
 * The notes say which symbols and sources are missing, and what to do.
 */
struct profile *profiler_finish(struct profiler *profiler, struct strset *notes);
