/*
 * The counters of /metrics. A frame's totals outlast a reload, so a changed formula applied to them
 * would rewrite the past. Here each formula counts only for its own time.
 */
#pragma once

#include "daemon/view.h"

/* Start from { 0 }. For one thread. */
struct odometer {
	struct frame *seen; /* the newest that has been looked at */
	struct seam *seams;
	size_t n_seams;
};

/* Sets the count and the seconds of each result to their totals from the daemon's start up to to.
 */
void odometer_fill(struct odometer *odometer, struct view *view, struct ring *ring,
		   struct frame *to);
void odometer_free(struct odometer *odometer);
