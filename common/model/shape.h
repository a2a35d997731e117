/* What one source counts: the same counters on each of its rows. */
#pragma once

#include "model/reason.h"
#include "model/topology.h"

#include <stdbool.h>

/*
 * Each row is a run of 64-bit running totals, modulo 2^64: these three times, then one total for
 * each counter of its shape.
 */
enum {
	ROW_MEASURED_NS,  /* the time that the totals stand for */
	ROW_ESTIMATED_NS, /* the part of it that was scaled up from the rest, as in multiplexing */
	ROW_MISSED_NS,	  /* time that the totals leave out, for some reason */
	ROW_COUNTERS
};

struct counter {
	char *name;   /* as formulas spell it; shapes that share a name are summed */
	char *event;  /* where it comes from, for the catalog: "cpu/event=0xc0/", "/proc/stat" */
	double scale; /* base units for one count */
	bool gauge;   /* it counts a level times seconds, so its rate is the level's mean */
};

/*
 * A CPU, core, NUMA node, socket, device or the node, or one of several parts of it such as a
 * memory channel. At LEVEL_DEVICE the part is the device's key, and the layout sets the id.
 */
struct row {
	int id;
	char *part; /* "" for the whole */
};

struct shape {
	enum level level; /* of its rows */
	struct counter *counters;
	size_t n_counters;
	struct row *rows;
	size_t n_rows;
	char *details[N_REASONS];     /* sentences that replace reason_detail(), or NULL */
	size_t first_row, first_word; /* its offsets in a frame, set by the layout */
};

struct shape *shape_new(enum level level);
void shape_free(struct shape *shape); /* accepts NULL */

/* These copy their strings. */
void shape_add_counter(struct shape *shape, const char *name, const char *event, double scale,
		       bool gauge);
void shape_add_row(struct shape *shape, int id, const char *part);
void shape_explain(struct shape *shape, enum reason reason, const char *sentence); /* first wins */

const char *shape_detail(const struct shape *shape, enum reason reason);

/* The index of a counter, or -1. */
int shape_find_counter(const struct shape *shape, const char *name);

/* Where a row's words start in a frame. */
static inline size_t shape_row_word(const struct shape *shape, size_t row)
{
	return shape->first_word + row * (ROW_COUNTERS + shape->n_counters);
}
