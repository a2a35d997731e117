/* The running totals of a node at one moment, and the difference between two such moments. */
#pragma once

#include "model/layout.h"

/* Immutable and shared once it is published. */
struct frame {
	atomic_int refs;
	struct layout *layout;
	uint64_t seq;
	int64_t mono_ns, wall_ns;

	/*
	 * It only starts an interval: it is the first of a run, or the first with a new layout. It
	 * repeats the seq of the frame before it.
	 */
	bool baseline;
	uint8_t *reasons; /* for each row, why its last reading gave nothing (enum reason) */
	uint64_t words[]; /* see shape.h */
};

/* All zero, with a reference to layout of its own. */
struct frame *frame_new(struct layout *layout);
struct frame *frame_copy(const struct frame *frame);
struct frame *frame_ref(struct frame *frame);
void frame_unref(struct frame *frame); /* accepts NULL */
size_t frame_size(const struct layout *layout);

/* Gives each series of a new frame the total that it has in an old one of any layout. */
void frame_inherit(struct frame *frame, const struct frame *old);

/* What a node counted in an interval, in the order of a frame. */
struct delta {
	double seconds;
	double *words;
	uint8_t *reasons;

	/* For each row, how many CPUs or parts it is the sum of. NULL means one each. */
	double *members;
};

void delta_init(struct delta *delta, const struct layout *layout);
void delta_free(struct delta *delta);

/* The layouts must have the same id. Without from, the totals since the daemon started. */
void delta_between(struct delta *delta, const struct frame *from, const struct frame *to);

/* The same for one row of a shape. It leaves the seconds alone. */
void delta_row_between(struct delta *delta, const struct shape *shape, size_t row,
		       const struct frame *from, const struct frame *to);
