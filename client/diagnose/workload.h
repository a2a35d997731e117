/* Selftest's workloads, and what each metric must count for them. */
#pragma once

#include "base/error.h"
#include "client/diagnose/workload_loops.h"

#include <pthread.h>
#include <semaphore.h>

#define WORKLOAD_MAX_EXPECTATIONS 3

/* A metric counts from low to high for each step, give or take the tolerance. */
struct expectation {
	const char *metric;
	double low, high, tolerance;
	bool node_wide; /* the metric cannot tell one CPU's work from another's */
};

/* What the steps of a workload share. All zero is empty. */
struct workload_state {
	char *memory;
	size_t size, offset;
	pthread_t partner;
	sem_t ping, pong;
	bool has_partner, done;
};

struct workload {
	const char *name;
	struct expectation expected[WORKLOAD_MAX_EXPECTATIONS + 1]; /* ends with a NULL metric */
	const struct loop *loop;

	/* Call these on the CPU under test. prepare may be NULL. A step takes up to 1 ms. */
	int (*prepare)(struct workload_state *state, struct error *err);
	void (*step)(const struct workload *workload, struct workload_state *state);
};

/* Every workload that this CPU can run. The caller frees *workloads. Returns their number. */
size_t workload_list(struct workload **workloads);

/* Undoes prepare, even a failed one. */
void workload_state_clear(struct workload_state *state);
