/* Sets up a run's profiler, and puts what it found into the report. */
#include "client/run/profiling.h"

#include <sys/stat.h>

#define LEAST_COVERAGE 0.8
#define LEAST_NOTED_SECONDS 0.05

const struct option_spec option_profile = { "profile", NULL,
					    "add hot spots: libraries, functions, lines, callers" };
const struct option_spec option_source_dir = { "source-dir", "DIR",
					       "where source files that have moved are now" };

int profiling_read_options(const struct args *args, struct profiler **out, struct error *err)
{
	const char *folder = args_value(args, &option_source_dir);
	struct stat file;

	if (!args_value(args, &option_profile) && !flamegraph_files_wanted(args))
		return folder ? error_mistake(err, "usage", "--source-dir needs --profile") : 0;
	if (folder && (stat(folder, &file) < 0 || !S_ISDIR(file.st_mode)))
		return error_mistake(err, "usage", "--source-dir: %s is not a folder", folder);
	*out = profiler_new(folder);
	return 0;
}

/* Each thread's first sample comes after a whole period, so a script's commands may get none. */
static void note_unsampled(struct summary *summary, const struct samples_result *traced)
{
	const struct profile *profile = summary->profile;
	double all_samples = profile->samples * (1 + profile->mkl_logging / profile->seconds);
	double due = (profile->seconds + profile->mkl_logging) * (1 + profile->lost / all_samples);
	double used = summary_total(summary, ROW_USER) +
		      (traced->user_only ? 0 : summary_total(summary, ROW_SYSTEM));

	if (due < LEAST_COVERAGE * used && used - due > LEAST_NOTED_SECONDS)
		summary_note(summary, "the profile misses a fifth or more of the CPU time: "
				      "processes and threads that end within a few milliseconds "
				      "get no samples, nor do set-user-ID programs");
}

void profiling_finish(struct profiler *profiler, const struct samples_result *traced,
		      struct summary *summary)
{
	struct profile *profile = summary->profile = profiler_finish(profiler, &summary->notes);

	profile->lost = (double)traced->lost;
	if (profile->samples < 1)
		profile_set_missing(profile, traced->reason ? traced->reason : REASON_UNDEFINED,
				    traced->reason ? traced->detail
						   : "it used too little CPU time to be sampled");
	else if (traced->reason)
		summary_note(summary, "the profile ends early: %s", traced->detail);
	else if (traced->user_only)
		summary_note(summary,
			     "the profile covers user time only: sampling the kernel needs "
			     "kernel.perf_event_paranoid 1 or less, or CAP_PERFMON");
	if (!profile->reason && !traced->reason)
		note_unsampled(summary, traced);
}
