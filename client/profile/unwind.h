/* Follows a sampled stack from callee to caller, also through code without call-frame information.
 */
#pragma once

#include "client/profile/calls.h"
#include "client/profile/deep_stack.h"

#define TRACE_MOST_FRAMES 256

struct trace {
	/* An address inside the running instruction, and then inside each call. */
	struct location frames[TRACE_MOST_FRAMES];
	size_t n;
	bool whole; /* they lead to the start of the thread */

	/*
	 * If the copy ended before the user's code: how many of the frames it had, and a number for
	 * the last one's function and depth; or 0. Any others were read from the process.
	 */
	size_t n_copied;
	uint64_t cut;
};

/* For one process. Start from { { scene }, reads_process }. */
struct unwinder {
	struct calls calls;
	bool reads_process; /* where a copy ends before the user's code */
	struct deep_stack beyond;
};

/* Whether a frame is in the user's code, which makes a chain credible that the copy's end cuts. */
typedef bool unwind_own_fn(void *context, const struct location *frame);

/* The record is a sample, and the scene is fresh. There is always a first frame. */
void unwind(struct unwinder *unwinder, const struct record *record, unwind_own_fn *is_own,
	    void *context, struct trace *out);
void unwinder_clear(struct unwinder *unwinder); /* frees all that it holds */
