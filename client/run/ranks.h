/*
 * Finds the MPI ranks among a command's descendants. Their launcher reaps them, so their times and
 * memory are known only from looking at /proc while they run.
 */
#pragma once

#include "client/report/summary.h"

/* A rank and all its descendants. */
struct rank_usage {
	struct rank rank;
	pid_t pid;
	uint64_t start_ticks;
	double seen_at; /* the last time, in seconds since the boot */
	double wall, user, system, peak;
	double unseen; /* it ended at most this many seconds after it was last seen */
	struct idset cpus;
};

/* Start from { root, own }. */
struct ranks {
	pid_t root;
	struct rank own; /* what the command inherits, which makes no rank of its descendants */
	struct rank_usage *list;
	size_t n;
};

/* Takes a look, and returns the time until the next is due. elapsed_ns is the command's age. */
int64_t ranks_look(struct ranks *ranks, int64_t elapsed_ns);
void ranks_free(struct ranks *ranks);

/* Adds the CPUs that a process may run on. */
void affinity_add(struct idset *cpus, pid_t pid);
