/* The recent frames of one schedule. Any thread may call these; the caller unrefs each frame. */
#pragma once

#include "base/parse.h"
#include "model/frame.h"

#define RING_WINDOW_NS MINUTE_NS /* the longest window that readers may ask for */

/*
 * A frame's resolution: the coarsest grid of times that it lies on. Readers who may not see fine
 * detail get only the frames of a coarser grid, so that no difference between two answers gives the
 * detail away.
 */
enum grain {
	GRAIN_TICK,
	GRAIN_TENTH, /* of a second */
	GRAIN_SECOND,
};

#define GRAIN_TENTH_NS (100 * MS_NS)
#define GRAIN_SECOND_NS SECOND_NS

struct ring;

/*
 * It keeps frames for RING_WINDOW_NS, the older ones of GRAIN_TICK in packed form. Past max_bytes,
 * the oldest are thinned to GRAIN_SECOND.
 */
struct ring *ring_new(size_t max_bytes);
void ring_free(struct ring *ring); /* accepts NULL */

/* Takes over the frame. The first must be a baseline, and the rest need one before any reader. */
void ring_publish(struct ring *ring, struct frame *frame, enum grain grain);

/* The layout of what is being counted now, which may be newer than any interval. */
struct layout *ring_layout(struct ring *ring);

/* The end of the last interval up to seq. Before the first one, that is the first baseline. */
struct frame *ring_latest(struct ring *ring, enum grain grain, uint64_t seq);

/* The seq of the newest interval; before the first one, of the first baseline. */
uint64_t ring_seq(struct ring *ring);

/* These give NULL if there is no such frame. */
struct frame *ring_find(struct ring *ring, enum grain grain, uint64_t seq);
struct frame *ring_nearest(struct ring *ring, enum grain grain, int64_t mono_ns,
			   const struct frame *before);
struct frame *ring_next(struct ring *ring, enum grain grain, const struct frame *after,
			int64_t from_mono_ns);

/* The frames last only for the call. */
typedef void ring_visit_fn(void *context, const struct frame *from, const struct frame *to);

/*
 * Visits the time between two frames in order, in pieces that each have one layout: as few as can
 * be, or with finely, as many. from may be older than anything that is still kept.
 */
void ring_visit(struct ring *ring, struct frame *from, struct frame *to, bool finely,
		ring_visit_fn *visit, void *context);

/* Gives each row that a slow source left unchanged in a delta the last interval that it had. */
void ring_fill_slow_rows(struct ring *ring, enum grain grain, const struct frame *to,
			 struct delta *delta);
