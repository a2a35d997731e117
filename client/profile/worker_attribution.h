/* Decides which call of the user's code a library's own threads are working for. */
#pragma once

#include "client/profile/profile.h"

#include <sys/types.h>

#define CREW_LEADS 128

/* A sampled stack, outermost frame first. */
struct thread_sample {
	uint32_t *frames;
	size_t n;
	uint64_t time_ns;
};

/* A sample of a thread that has run the user's code. */
struct lead {
	struct thread_sample sample;
	size_t depth;  /* of the frames that workers hang under */
	uint32_t site; /* the frame of the user's line, or what stands for it */
	bool logging;  /* the thread is writing MKL's log, so that idle workers wait for the log */
};

/* What is remembered of one process's threads. Start from { 0 }. */
struct worker_attribution {
	pid_t *own_threads;
	size_t n_own_threads;
	struct lead *leads; /* the latest CREW_LEADS, in a ring */
	size_t n_leads;	    /* ever */
	struct errand *errands;
	size_t n_errands;
	struct profile *profile; /* which the errands go into */
};

bool worker_attribution_is_own(const struct worker_attribution *crew, pid_t thread);
void worker_attribution_forget(struct worker_attribution *crew, pid_t thread);

/* Copies the lead. It does not go into the profile. */
void worker_attribution_add_lead(struct worker_attribution *crew, pid_t thread,
				 const struct lead *lead);

/*
 * Copies a worker's sample, which begins with its process and a FRAME_WORKER. It goes into the
 * profile once the next lead is known, and at the latest in worker_attribution_settle(). It is
 * counted in the profile's samples then.
 */
void worker_attribution_add_worker(struct worker_attribution *crew, struct profile *profile,
				   const struct thread_sample *sample, double seconds);

void worker_attribution_settle(struct worker_attribution *crew);
void worker_attribution_free(struct worker_attribution *crew); /* settles it, and leaves it empty */
