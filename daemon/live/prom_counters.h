/*
 * The counters of /metrics. A frame's totals outlast a reload, so a changed formula applied to them
 * would rewrite the past. Here each formula counts only for its own time.
 */
#pragma once

#include "daemon/live/live_eval.h"

/* What must be added to the totals of later frames, for each series that has jumped. */
struct prom_offsets {
	uint64_t seq; /* later frames are those after this one */
	struct strset series;
	struct prom_offset *list; /* for each series */
};

/*
 * All zero is empty. For one thread. Its size follows the node's series, and not how often the
 * layout has changed.
 */
struct prom_counters {
	struct frame *seen; /* the newest that has been looked at */
	struct prom_offsets settled;

	/* Those of the last moments, which a reader of coarse frames has not reached yet. */
	struct prom_offsets *recent;
	size_t n_recent;
};

/* Sets each result's count and seconds to their totals from the daemon's start to a frame. */
void prom_counters_fill(struct prom_counters *prom_counters, struct live_eval *eval,
			struct ring *ring, struct frame *to);
void prom_counters_free(struct prom_counters *prom_counters);
