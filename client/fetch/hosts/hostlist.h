/* Lists of daemons in Slurm's notation, such as "n[01-16],gpu3:7461". */
#pragma once

#include "base/error.h"
#include "base/strset.h"
#include "base/text.h"

#define HOSTLIST_MAX 4096

struct hostlist {
	struct strset names; /* as typed, but without a scheme or a password */
	char **urls;	     /* for each name, with the usual port if it had none */
};

/*
 * Commas or white space separate the items. Each is HOST[:PORT], perhaps after http:// or https://,
 * or unix:PATH, and may hold ranges in brackets anywhere. A daemon that is named twice is listed
 * once, and # starts a comment. Failures are mistakes. Call hostlist_free() even after one.
 */
MUST_CHECK int hostlist_parse(struct hostlist *list, const char *text, struct error *err);
void hostlist_free(struct hostlist *list);

/* Adds the names of a scheduler's list, which may be longer and which names no daemons. */
MUST_CHECK int hostlist_expand(struct strset *names, const char *text, struct error *err);

/* The reverse, for messages: neighbours that differ only in their last number share brackets. */
void hostlist_fold(const struct strset *names, struct text *out);
