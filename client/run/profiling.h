/* The option --profile of "run". */
#pragma once

#include "client/profile/process_samples.h"
#include "client/profile/profiler.h"
#include "client/report/flamegraph_files.h"

extern const struct option_spec option_profile, option_source_dir;

/* *out is for profiler_free(), and stays NULL unless the options ask for a profile. */
MUST_CHECK int profiling_read_options(const struct args *args, struct profiler **out,
				      struct error *err);

/* Gives the summary its profile, or the reason why there is none. */
void profiling_finish(struct profiler *profiler, const struct samples_result *traced,
		      struct summary *summary);
