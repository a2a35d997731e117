/* A history, in the JSON of /v1/history, for people. */
#pragma once

#include "base/error.h"
#include "client/output.h"

/* Checks it, and prints it as it is. */
MUST_CHECK int history_print_json(const struct text *body, struct error *err);

/* With fold, what the node could not measure is left out, with a note. */
MUST_CHECK int history_print_timeline(const struct text *body, bool fold, struct error *err);

/* For the history of several hosts. That of one comes as CSV already. */
MUST_CHECK int history_print_csv(const struct text *body, bool long_layout, struct error *err);

/* For a history of one step: each series' count and mean, as a table or as CSV. */
MUST_CHECK int history_print_totals(const struct text *body, bool fold, enum format format,
				    struct error *err);
