/* INI text, read by inih, with the file and line in every error. */
#pragma once

#include "base/error.h"

#define INI_TEXT_MAX_LINE 4096

struct ini_entry {
	const char *section, *key, *value; /* as typed, without surrounding space */
	const char *origin;		   /* "FILE:LINE" */
	char quote;			   /* that was taken from around the value, or 0 */
};

/* Returns 0, or a negative errno with a sentence that leaves out the origin. */
typedef int ini_entry_fn(void *context, const struct ini_entry *entry, struct error *err);

/*
 * Calls take for each "key = value" and stops at the first failure. Indentation means nothing,
 * and '#' or ';' after a space starts a comment. Use it from one thread only.
 */
MUST_CHECK int ini_text_parse(const char *name, const char *text, ini_entry_fn *take, void *context,
			      struct error *err);

/* Calls take for an entry that is not from a file, after removing quotes around its value. */
MUST_CHECK int ini_text_give(const struct ini_entry *typed, ini_entry_fn *take, void *context,
			     struct error *err);
