/* Keeps an output from replacing an input, or a saved report of which it is no rerun. */
#pragma once

#include "client/report/output_file.h"

/* The sink's file exists. Fails with a mistake that says what the file is. */
MUST_CHECK int guard_check(const struct output_file *sink, const struct args *args,
			   struct error *err);

/* Whether the file has changed since the opening, and now holds another kind of output. */
bool guard_was_taken(const struct output_file *sink);
