/* What a verb of the client is. A new one is a file in client/verbs and a row in verbs.c. */
#pragma once

#include "client/args.h"

enum {
	EXIT_USAGE = 2,
	EXIT_MISSING = 3, /* "get" has no value to print */
};

struct verb {
	const char *name;	 /* one word, or two as in "gpu decode" */
	const char *operands;	 /* for the usage line, such as "METRIC"; NULL if there are none */
	const char *summary;	 /* one line in "hwtally --help" */
	const char *description; /* whole lines for "hwtally VERB --help"; may be NULL */
	const struct option_spec *const *options; /* from OPTIONS(); may be NULL */
	size_t min_operands, max_operands;
	bool runs_command; /* the first operand ends the options */

	/*
	 * Returns the exit status, or a negative errno with the cause in err. The caller prints
	 * that, and exits with EXIT_USAGE for a mistake (error.h) and otherwise with 1.
	 */
	int (*run)(const struct args *args, struct error *err);
};

#define OPTIONS(...) ((const struct option_spec *const[]){ __VA_ARGS__, NULL })

/* In the order of "hwtally --help". It ends with NULL. */
extern const struct verb *const verbs[];
