/* A file for a verb's output. It is opened before a run, so that a bad path does not waste one. */
#pragma once

#include "client/args.h"
#include "format/csv.h"

#include <stdatomic.h>
#include <sys/stat.h>

enum output_kind {
	OUTPUT_REPORT,
	OUTPUT_TIMELINE,
	OUTPUT_PROFILE,
};

/* All zero is a file that was never opened. */
struct output_file {
	char *path;
	enum output_kind kind;
	bool in_place;	       /* a timeline or a stream, which is written through fd */
	bool stream;	       /* see output_file_is_stream() */
	int fd;		       /* only if in_place */
	struct stat before;    /* the file at the opening; all zero if there was none */
	int cause;	       /* the errno of a timeline's first write that failed */
	struct csv_writer csv; /* of a timeline */
	struct text rows;      /* of a timeline, not yet written */
	atomic_bool started;   /* the command, so that the timeline may replace the file */
	bool emptied;
};

/*
 * Whether the path is not a plain file of the caller's own: a pipe, a device, or a file that the
 * caller has as a descriptor, such as /dev/stdout. A stream is added to, and never replaced.
 */
bool output_file_is_stream(const char *path);

/*
 * Checks that the file can be written, and leaves what it holds. It is a mistake if the file is an
 * input of the verb in args, or a saved report that another kind of output would replace.
 */
MUST_CHECK int output_file_open(struct output_file *output, const char *path, enum output_kind kind,
				const struct args *args, struct error *err);

/* Only the check for an input or a saved report, for a file that exists and is already open. */
MUST_CHECK int output_file_check(const struct output_file *output, const struct args *args,
				 struct error *err);

/* Whether both are one plain file, which each would replace. */
bool output_files_collide(const struct output_file *a, const struct output_file *b);

/* Writes a report or a profile. After a failure, a plain file is as it was. */
MUST_CHECK int output_file_save(struct output_file *output, const struct text *text,
				struct error *err);

/*
 * Writes a row of a timeline. Before the first, it empties the file and writes the header. Rows are
 * held back until started is set, which another thread may do.
 */
void output_file_write_interval(struct output_file *output, struct series_set *snapshot);

/* Logs it if a timeline could not be written. */
void output_file_close(struct output_file *output);
