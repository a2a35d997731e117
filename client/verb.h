/* The client's verbs. A new one is a file in client/verbs and a row in verbs.c. */
#pragma once

#include "client/args.h"

enum {
	EXIT_USAGE = 2,
	EXIT_MISSING = 3, /* "get" has no value to print */
};

/* In the order of "hwtally --help". It ends with NULL. */
extern const struct verb *const verbs[];
