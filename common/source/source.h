/* Something that can be read for the raw totals of one shape. */
#pragma once

#include "model/layout.h"
#include "source/perf/turns.h"

/* One row, now. The totals may start anywhere, but never decrease while the source is open. */
struct raw_reading {
	uint64_t enabled_ns; /* time in which it was meant to count */
	uint64_t running_ns; /* time in which it did; the meter scales for the difference */
	uint64_t *values;    /* one for each counter; they still hold what this meter last read */
	enum reason reason;  /* if set, the rest is ignored and the next reading is a baseline */
	bool broken;	     /* the row needs a new scan */
};

struct source;

struct source_ops {
	/*
	 * Fills the rows that are wanted, which come with no reason and not broken. Calls never
	 * overlap. They come from the sampler, so never log, open a file or wait for a device.
	 */
	void (*read)(struct source *source, const bool *wanted, struct raw_reading *rows);
	void (*close)(struct source *source); /* from the thread that scans; frees it */
};

/* The first member of each kind's own structure. */
struct source {
	const struct source_ops *ops;
	const struct shape *shape; /* the layout owns it */
	int64_t min_period_ns;	   /* it is not worth reading more often */
};

/* The result of one scan. */
struct source_set {
	struct layout *layout;
	struct source **sources; /* one for each shape of the layout, in its order */
	size_t n_sources;

	/* Until a scheduler takes these, all their groups are enabled, and the kernel rotates them.
	 */
	struct turn_queue *queues;
	size_t n_queues;

	char **notes; /* what an admin should know, such as a remedy; each sentence once */
	size_t n_notes;
	bool retry; /* something failed that may work later */
};

void source_set_free(struct source_set *set); /* accepts NULL */
