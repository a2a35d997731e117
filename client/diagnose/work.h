/* Known work, and what each metric must count for it. */
#pragma once

#include "base/error.h"
#include "client/diagnose/work_loops.h"

#include <pthread.h>
#include <semaphore.h>

#define WORK_MAX_CLAIMS 3

/* A metric counts from low to high for each step, give or take the tolerance. */
struct claim {
	const char *metric;
	double low, high, tolerance;
	bool node_wide; /* it cannot tell one CPU's work from another's */
};

/* What the steps of a work share. Start from { 0 }. */
struct workbench {
	char *memory;
	size_t size, offset;
	pthread_t partner;
	sem_t ping, pong;
	bool has_partner, done;
};

struct work {
	const char *name;
	struct claim claims[WORK_MAX_CLAIMS + 1]; /* ends with a NULL metric */
	const struct loop *loop;

	/* Call these on the CPU under test. prepare may be NULL. */
	int (*prepare)(struct workbench *bench, struct error *err);
	void (*step)(const struct work *work, struct workbench *bench); /* up to a millisecond */
};

/* Every work that this CPU can do. The caller frees *works. Returns their number. */
size_t work_list(struct work **works);

/* Undoes prepare, even a failed one. */
void workbench_clear(struct workbench *bench);
