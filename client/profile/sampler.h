/* The kernel's records about a process and all its descendants, in the order of time. */
#pragma once

#include "base/error.h"
#include "client/profile/record.h"

struct sampler;

/* How often to sample a busy thread, and how much of its stack to copy. */
struct sampler_plan {
	uint32_t hz, stack_size;
	size_t ring_size; /* for each CPU, where there are few and the memory may be locked */
};

struct sampler_totals {
	bool user_only; /* time in the kernel gives no samples */
	uint64_t lost_samples;
};

/* RECORD_LOST means that forks or mappings were missed. Lost samples are only counted. */
typedef void sampler_record_fn(void *context, const struct record *record);

/* Gives forks, execs, mappings and exits from now on, but no samples yet. */
MUST_CHECK int sampler_open(pid_t pid, const struct sampler_plan *plan, struct sampler **out,
			    struct error *err);
void sampler_close(struct sampler *sampler); /* accepts NULL */

/* Starts the samples. A process that is being forked just then needs another call. */
MUST_CHECK int sampler_start(struct sampler *sampler, struct error *err);

int64_t sampler_period_ns(const struct sampler *sampler); /* of a thread's CPU time */
int sampler_fd(const struct sampler *sampler);		  /* readable when a ring is filling up */
void sampler_drain(struct sampler *sampler, sampler_record_fn *take, void *context);
struct sampler_totals sampler_totals(const struct sampler *sampler);
