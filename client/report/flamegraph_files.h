/* The options --folded and --flamegraph, which "run" and "report" share. */
#pragma once

#include "client/args.h"
#include "client/report/output_file.h"
#include "client/report/summary.h"

extern const struct option_spec option_folded, option_flamegraph;

/* All zero is empty. A file that was never opened is not wanted. */
struct flamegraph_files {
	struct output_file folded, flamegraph;
};

bool flamegraph_files_wanted(const struct args *args);

/* The summary must have a profile. Logs each file that cannot be saved, and then returns false. */
bool flamegraph_files_write(struct flamegraph_files *files, const struct summary *summary);
void flamegraph_files_close(struct flamegraph_files *files);

/* Opens, writes and closes, if either option was given. Fails if the summary has no profile. */
MUST_CHECK int flamegraph_files_save(const struct args *args, const struct summary *summary,
				     struct error *err);
