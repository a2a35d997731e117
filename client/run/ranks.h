/*
 * Finds the MPI ranks among a command's descendants. Their launcher reaps them, so their times and
 * memory are known only from polling while they run.
 */
#pragma once

#include "client/report/summary.h"
#include "client/run/process_tree.h"

/* A rank and all its descendants. */
struct rank_usage {
	struct rank rank;
	pid_t pid;
	uint64_t start_ticks;
	double seen_at; /* when the rank was last seen, in seconds since the boot */
	double wall, peak;
	struct cpu_time cpu;
	struct cpu_time exited; /* the own times of its processes that have gone */
	double unseen;		/* it ended at most this many seconds after it was last seen */
	struct idset cpus;
};

struct ranks {
	pid_t root;
	struct rank own; /* inherited by the command; a descendant with this rank is no new rank */
	struct rank_usage *list;
	size_t n;
};

/* From the launcher's environment variables. NO_RANK if those are absent or cannot be read. */
struct rank launcher_rank_of(pid_t pid);

void ranks_init(struct ranks *ranks, const struct rank *own, pid_t root);
void ranks_free(struct ranks *ranks);

/* After a walk: marks each process of a rank with that rank's index in the list. */
void ranks_identify(struct ranks *ranks, struct process_tree *tree);

void ranks_update_times(struct ranks *ranks, const struct process_tree *tree);
void ranks_update_memory(struct ranks *ranks, const struct process_tree *tree);
void ranks_note_exit(struct ranks *ranks, const struct descendant *descendant);

/* Adds the CPUs that a process may run on. */
void affinity_add(struct idset *cpus, pid_t pid);
