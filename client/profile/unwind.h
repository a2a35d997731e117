/* Unwinds a sampled stack, also through code without call-frame information. */
#pragma once

#include "client/profile/calls.h"
#include "client/profile/deep_stack.h"

#define TRACE_MOST_FRAMES 256

struct stack_trace {
	/* An address inside the running instruction, and then inside each call. */
	struct code_location frames[TRACE_MOST_FRAMES];
	size_t n;
	bool whole; /* the frames lead to the start of the thread */

	/*
	 * Both are 0 unless the stack's copy ended before the user's code. Then the first n_copied
	 * frames are from the copy and the rest from the process, and cut is a hash of the last
	 * copied frame's function and depth.
	 */
	size_t n_copied;
	uint64_t cut;
};

/* For one process. */
struct unwinder {
	struct resolver *resolver;
	struct call_cache calls;
	bool reads_process; /* reads the live stack where a copy ends before the user's code */
	struct deep_stack deep;
};

void unwinder_init(struct unwinder *unwinder, struct resolver *resolver, bool reads_process);

/* Whether a frame is in the user's code. An incomplete chain of calls is believed if it has one. */
typedef bool unwind_own_fn(void *context, const struct code_location *frame);

/* The record is a sample, and the resolver has been refreshed. There is always a first frame. */
void unwind(struct unwinder *unwinder, const struct perf_record *record, unwind_own_fn *is_own,
	    void *context, struct stack_trace *out);
void unwinder_clear(struct unwinder *unwinder); /* frees all that it holds */
