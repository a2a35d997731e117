/* The files of "run": its report, its timeline and its flame graph files. */
#pragma once

#include "client/report/flamegraph_files.h"

extern const struct option_spec option_output, option_output_dir, option_timeline;

struct outputs;

/*
 * Checks the options and that each file can be written, so that a bad path does not waste a run.
 * Changes no file that exists. Call it while standard output is still the user's, and call
 * outputs_close() even after a failure. args must outlive *out.
 */
MUST_CHECK int outputs_open(const struct args *args, const struct rank *rank, struct outputs **out,
			    struct error *err);

/* For output_file_write_interval(); NULL if no timeline is wanted. */
struct output_file *outputs_timeline(struct outputs *outputs);

/* Call it just before the command is released, when the run is sure to have a report. */
void outputs_begin(struct outputs *outputs);

/* The command has started. Without this, no file is replaced but the report of the same rank. */
void outputs_note_start(struct outputs *outputs);

/* Writes the report and the flame graph files. The summary need not have a profile. */
void outputs_write(struct outputs *outputs, const struct summary *summary);

/* Logs whatever could not be written. Accepts NULL. */
void outputs_close(struct outputs *outputs);

/* NAME.RANK.EXT, or NAME.RANK. For free(). */
char *outputs_path_with_rank(const char *path, int rank);
