/*
 * The part of a stack that lies beyond a sample's copy. A copy has less than 64 KiB, and single
 * frames of LAPACK have more. That part is read from the running process, a little later.
 */
#pragma once

#include "client/profile/perf_ring.h"

#define DEEP_STACK_WINDOW (16 << 10)
#define DEEP_STACK_MOST_FRAMES 128

/* The callers of one function at one depth, as they were at some time. */
struct outer_frames {
	uint64_t slot, function; /* the address of its return address, and its start */
	uint64_t time_ns;
	uint64_t addresses[DEEP_STACK_MOST_FRAMES];
	size_t n; /* 0 if the thread had left the function */
	bool whole;
	bool proven; /* the innermost caller has a direct call of that function */
};

/* The callers that were read from one process. All zero is empty. */
struct deep_stack {
	struct cached_callers *cache;
	size_t misses;

	/* Reasons to process the next samples sooner. The caller clears them. */
	bool urgent;  /* a function has several callers at one depth */
	bool missing; /* a function always returned before its callers could be read */
};

/* Reads DEEP_STACK_WINDOW bytes around the address into buffer, as the window's stack. */
bool deep_stack_read(pid_t pid, uint64_t address, uint8_t *buffer, struct stack_sample *window);

/* Gives the fresh or the cached callers, whichever were read nearer to sample_ns; or NULL. */
const struct outer_frames *deep_stack_choose(struct deep_stack *deep,
					     const struct outer_frames *fresh, uint64_t sample_ns);

/*
 * The kernel's copy of a stack ends at the first page that was never touched, such as one inside a
 * large buffer. This faults in the pages above the sample's copy, so that later copies are whole.
 */
void deep_stack_touch(pid_t pid, const struct stack_sample *sample);
void deep_stack_free(struct deep_stack *deep); /* leaves it empty */
