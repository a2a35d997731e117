/* Collects reports from files and daemons, and merges those that can be used. */
#pragma once

#include "client/report/merge.h"

/* All zero is empty. */
struct saved {
	struct saved_part *parts; /* in the order of reading */
	size_t n;
	struct profile_sum profiles; /* of all the parts */
	struct strset damage;	     /* a sentence for each file that cannot be read */
	struct strset left_out;	     /* the same for each valid report that is stale or repeated */
};

/* Takes over the summary, which is from summary_parse(). */
void saved_add(struct saved *saved, struct summary *summary, const char *origin);

/* Reads one file. An error is a clause about the file, such as "it is empty". */
MUST_CHECK int saved_load(const char *path, struct summary **out, struct error *err);

/*
 * The hidden file that stands beside a rank's report from the start of a later run until that run
 * has replaced the report. For free().
 */
char *saved_marker_path(const char *path);

/* A file, or the files *.json of a folder. */
void saved_read(struct saved *saved, const char *path);

/* The files ID.HOST.json of a folder. */
void saved_read_job(struct saved *saved, const char *folder, const char *id);

/*
 * Call it once. Fails if there is no part at all, or if a file that must be read again has changed.
 * The caller owns *out.
 */
MUST_CHECK int saved_merge(struct saved *saved, struct summary **out, struct error *err);
void saved_free(struct saved *saved);
