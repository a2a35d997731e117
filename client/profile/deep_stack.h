/*
 * The part of a stack that lies beyond a sample's copy. A copy has less than 64 KiB, and single
 * frames of LAPACK have more. That part is read from the running process, a little later.
 */
#pragma once

#include "client/profile/record.h"

#define BEYOND_WINDOW (16 << 10)
#define BEYOND_MOST_FRAMES 128

/* The callers of one function at one depth, as they were at some time. */
struct outer_frames {
	uint64_t slot, function; /* where its return address lies, and where it starts */
	uint64_t time_ns;
	uint64_t addresses[BEYOND_MOST_FRAMES];
	size_t n; /* 0 if the thread had left the function */
	bool whole;
	bool proven; /* the first one calls that very function, and through no pointer */
};

/* Start from { 0 }. */
struct deep_stack {
	struct sighting *sightings;
	size_t misses;

	/* Why the next samples should be looked at sooner. For the caller to clear. */
	bool urgent;  /* a function has several callers at one depth */
	bool missing; /* one has returned each time before its callers could be read */
};

/* Makes the window's stack the memory around that address. buffer has BEYOND_WINDOW bytes. */
bool deep_stack_read(pid_t pid, uint64_t address, uint8_t *buffer, struct sample *window);

/* Of the frames just read and those read last, gives the nearer in time to a sample; or NULL. */
const struct outer_frames *deep_stack_choose(struct deep_stack *beyond,
					     const struct outer_frames *fresh, uint64_t sample_ns);

/*
 * The kernel's copy of a stack ends at the first page that was never touched, such as one inside a
 * large buffer. This maps those above the sample's, for the samples to come.
 */
void deep_stack_touch(pid_t pid, const struct sample *sample);
void deep_stack_free(struct deep_stack *beyond); /* leaves it empty */
