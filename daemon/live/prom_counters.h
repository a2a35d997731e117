/*
 * The counters of /metrics. A frame's totals outlast a reload, so a changed formula applied to them
 * would rewrite the past. Here each formula counts only for its own time.
 */
#pragma once

#include "daemon/live/live_eval.h"

/* Start from { 0 }. For one thread. */
struct prom_counters {
	struct frame *seen; /* the newest that has been looked at */
	struct seam *seams;
	size_t n_seams;
};

/* Sets the count and the seconds of each result to their totals from the daemon's start up to to.
 */
void prom_counters_fill(struct prom_counters *prom_counters, struct live_eval *view,
			struct ring *ring, struct frame *to);
void prom_counters_free(struct prom_counters *prom_counters);
