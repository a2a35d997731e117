/* Gathers reports from files and elsewhere, and keeps track of those that cannot be used. */
#pragma once

#include "client/report/summary.h"

/* Start from { 0 }. */
struct saved {
	struct summary **parts;
	char **origins; /* one for each part */
	size_t n;
	struct strset damage;	/* a sentence for each file that cannot be read */
	struct strset left_out; /* and for each sound one that does not belong */
};

/* Takes over the summary, which is from summary_parse(). */
void saved_add(struct saved *saved, struct summary *summary, const char *origin);

/* Adds a sentence to damage or to left_out. */
void saved_complain(struct strset *list, const char *origin, const char *cause);

/* One file. A failure is a clause about it, such as "it is empty". */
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

/* Fails if there is no part at all. The caller owns *out. */
MUST_CHECK int saved_merge(struct saved *saved, struct summary **out, struct error *err);
void saved_free(struct saved *saved);
