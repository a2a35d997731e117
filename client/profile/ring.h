/* The reading end of a perf event's ring buffer. */
#pragma once

#include "client/profile/record.h"

/* All zero is a ring that is not mapped, and so empty. */
struct ring {
	struct perf_event_mmap_page *control;
	uint8_t *data;
	size_t size;
	uint8_t *joined;    /* a record that wraps around the end, in one piece */
	size_t oldest_size; /* 0 until oldest has been parsed */
	struct record oldest;
};

/* The size is a power of two, and is rounded up to a page. Returns 0 or a negative errno. */
int ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* The oldest record, which stays valid until ring_pop(); or NULL. */
const struct record *ring_peek(struct ring *ring);
void ring_pop(struct ring *ring);
