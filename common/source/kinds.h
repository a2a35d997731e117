/* Every kind of source. A new one is a file of its own and a row in kinds.c. */
#pragma once

#include "source/scan.h"

extern const struct source_kind user_events_kind; /* [events] */

/* The kinds that give the built-in metrics, ending with NULL. */
extern const struct source_kind *const default_kinds[];
