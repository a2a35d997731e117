/* A file for a run's output. It is opened before the run, so that a bad path does not waste one. */
#pragma once

#include "client/snapshot.h"
#include "client/view/records.h"

/* Start from { 0 }, which is standard error. */
struct sink {
	char *path;
	FILE *file;
	int cause;		/* the errno of the first write that failed */
	struct records records; /* of a timeline */
	bool has_header;
};

/* Opens the file, but leaves what it holds until sink_empty(). */
MUST_CHECK int sink_open(struct sink *sink, const char *path, struct error *err);
void sink_empty(struct sink *sink);

/* Whether both write to one plain file, which each would empty. */
bool sinks_collide(const struct sink *a, const struct sink *b);

void sink_write(struct sink *sink, const struct text *text);

/* Writes a row of a timeline. Before the first, it empties the file and writes the header. */
void sink_write_interval(struct sink *sink, struct snapshot *snapshot);

/* Logs it if something could not be written. */
void sink_close(struct sink *sink);
