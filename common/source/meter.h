/*
 * Turns the raw readings of a set of sources into running totals. Several meters can share a set,
 * each with baselines of its own, as long as their calls do not overlap.
 */
#pragma once

#include "base/parse.h"
#include "model/frame.h"
#include "source/source.h"

/* Time in which a group did not run is scaled up from its next run, but only up to this long. */
#define METER_MAX_CARRY_NS (3 * SECOND_NS)

struct meter;

/*
 * Takes the first reading. rows flags those to read, or is NULL for all. The totals go on from
 * those in earlier, a frame of any layout, or start at 0 without one. The set must outlive it.
 */
struct meter *meter_new(const struct source_set *set, const bool *rows, const struct frame *earlier,
			int64_t now_ns);
void meter_free(struct meter *meter); /* accepts NULL */

/* Takes over the time that a meter of the same layout has not yet scaled up from a turn. */
void meter_take_carry(struct meter *meter, const struct meter *earlier);

/*
 * Adds what each source has counted since it was last read. A source is skipped if its
 * min_period_ns ends nearer to next_ns than to now. Returns true if a source needs a new scan.
 */
bool meter_read(struct meter *meter, int64_t now_ns, int64_t next_ns);

/* Gives up the time since the last read as lost, and starts afresh. */
void meter_discard(struct meter *meter, int64_t now_ns);

/* The totals so far. It changes with each read, so publish a copy. */
const struct frame *meter_totals(const struct meter *meter);
