/* Decides which call of the user's code a library's own threads are working for. */
#pragma once

#include "client/profile/profile.h"

#include <sys/types.h>

#define MOST_CALLER_SAMPLES 128

/* A sampled stack, outermost frame first. */
struct thread_sample {
	uint32_t *frames;
	size_t n;
	uint64_t time_ns;
};

/* A sample of a thread that has run the user's code. */
struct caller_sample {
	struct thread_sample sample;
	size_t depth;	    /* how many of its outer frames go before a worker's stack */
	uint32_t call_site; /* the frame of the user's line, or what stands for it */
	bool logging; /* the thread is writing MKL's log, so that idle workers wait for the log */
};

/* What is remembered of one process's threads. All zero is empty. */
struct worker_attribution {
	pid_t *own_threads; /* those that have run the user's code */
	size_t n_own_threads;
	struct caller_sample *callers; /* the latest MOST_CALLER_SAMPLES, in a ring */
	size_t n_callers;	       /* including those overwritten */
	struct worker_sample *pending;
	size_t n_pending;
	struct profile *profile; /* which the pending samples go into */
};

bool worker_attribution_is_own(const struct worker_attribution *workers, pid_t thread);
void worker_attribution_forget(struct worker_attribution *workers, pid_t thread);

/* Copies the caller's sample. It does not go into the profile. */
void worker_attribution_add_caller(struct worker_attribution *workers, pid_t thread,
				   const struct caller_sample *caller);

/*
 * Copies a worker's sample, which begins with its process and a FRAME_WORKER. It goes into the
 * profile at the next caller's sample, and at the latest in worker_attribution_settle(). It is
 * counted in the profile's samples then.
 */
void worker_attribution_add_worker(struct worker_attribution *workers, struct profile *profile,
				   const struct thread_sample *sample, double seconds);

void worker_attribution_settle(struct worker_attribution *workers);

/* Settles the pending samples first, and leaves the struct empty. */
void worker_attribution_free(struct worker_attribution *workers);
