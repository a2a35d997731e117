/*
 * The counters of /metrics. A frame's totals outlast a reload, so a changed formula applied to them
 * would rewrite the past. Here each formula counts only for its own time.
 */
#pragma once

#include "daemon/live/live_eval.h"

/* All zero is empty. For one thread. */
struct prom_counters {
	struct frame *seen; /* the newest that has been looked at */
	struct boundary *boundaries;
	size_t n_boundaries;
};

/* Sets each result's count and seconds to their totals from the daemon's start to a frame. */
void prom_counters_fill(struct prom_counters *prom_counters, struct live_eval *eval,
			struct ring *ring, struct frame *to);
void prom_counters_free(struct prom_counters *prom_counters);
