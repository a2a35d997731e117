/* The kernel's records about a process and all its descendants, in the order of time. */
#pragma once

#include "base/error.h"
#include "client/profile/perf_ring.h"

struct stack_sampler;

/* How often to sample a busy thread, and how much of its stack to copy. */
struct stack_sampler_plan {
	uint32_t hz, stack_size;
	size_t ring_size; /* for each CPU, where there are few and the memory may be locked */
};

struct stack_sampler_totals {
	bool user_only; /* time in the kernel gives no samples */
	uint64_t lost_samples;
};

/* RECORD_LOST means that forks or mappings were missed. Lost samples are only counted. */
typedef void perf_record_fn(void *context, const struct perf_record *record);

/* Gives forks, execs, mappings and exits from now on, but no samples yet. */
MUST_CHECK int stack_sampler_open(pid_t pid, const struct stack_sampler_plan *plan,
				  struct stack_sampler **out, struct error *err);
void stack_sampler_close(struct stack_sampler *sampler); /* accepts NULL */

/* Starts the samples. A process that is being forked just then needs another call. */
MUST_CHECK int stack_sampler_start(struct stack_sampler *sampler, struct error *err);

int64_t stack_sampler_period_ns(const struct stack_sampler *sampler); /* of a thread's CPU time */
int stack_sampler_fd(const struct stack_sampler *sampler); /* readable when a ring is filling up */
void stack_sampler_drain(struct stack_sampler *sampler, perf_record_fn *take, void *context);
struct stack_sampler_totals stack_sampler_totals(const struct stack_sampler *sampler);
