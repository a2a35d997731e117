/* Gathers reports from files and elsewhere, and keeps track of those that cannot be used. */
#pragma once

#include "client/report/summary.h"

/* Start from { 0 }. */
struct saved {
	struct summary **parts;
	char **origins; /* one for each part */
	size_t n;
	struct names damage;   /* a sentence for each file that cannot be read */
	struct names left_out; /* and for each sound one that does not belong */
};

/* Takes over the summary. */
void saved_add(struct saved *saved, struct summary *summary, const char *origin);

/* A file, or the files *.json of a folder. */
void saved_read(struct saved *saved, const char *path);

/* The files ID.HOST.json of a folder. */
void saved_read_job(struct saved *saved, const char *folder, const char *id);

/* Fails if there is no part at all. The caller owns *out. */
MUST_CHECK int saved_merge(struct saved *saved, struct summary **out, struct error *err);
void saved_free(struct saved *saved);
