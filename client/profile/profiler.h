/* Makes a profile of the samples of a command's processes. */
#pragma once

#include "client/profile/profile.h"
#include "client/profile/unwind.h"

struct profiler;

/* What the profiler remembers of one process's threads. Start from { 0 }. */
struct crew {
	pid_t *own_threads; /* those that have run the user's code */
	size_t n_own_threads;
	uint32_t
		*lead; /* the latest stack of such a thread, as far as the library that it called */
	size_t lead_depth;
};

/* source_folder is NULL, or is searched first for source files. It must outlive the profiler. */
struct profiler *profiler_new(const char *source_folder);
void profiler_free(struct profiler *profiler); /* accepts NULL */

/* Unwinds the record's sample into trace, and adds it. */
void profiler_take(struct profiler *profiler, struct unwinder *unwinder, struct crew *crew,
		   const struct record *record, double seconds, struct trace *trace);

/* Once only. The caller owns the profile. The notes say what it lacks, and what to do. */
struct profile *profiler_finish(struct profiler *profiler, struct names *notes);

void crew_forget(struct crew *crew, pid_t thread);
void crew_free(struct crew *crew); /* leaves it empty */
