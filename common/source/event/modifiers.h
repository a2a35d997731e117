/* The letters after an event, as in cycles:u (perf-list(1), EVENT MODIFIERS). */
#pragma once

#include "source/perf/pmu.h"

/* Whether the text has only perf's letters and colons. */
bool event_modifiers_known(const char *modifiers);

/* With u or k, an event that already counts only the other then counts both, as in perf's groups.
 */
MUST_CHECK int event_modifiers_apply(const char *modifiers, struct event *events, size_t n,
				     struct error *err);
