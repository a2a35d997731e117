/*
 * The most memory that a tree of processes has held at once, with shared pages counted once.
 *
 * Resident sizes are cheap to read, and bound the level from both sides. Only where the bounds lie
 * apart, and the level may be a new peak, are the processes' page tables read. Between such
 * readings, and where they would cost too much, each process's charge follows its resident size.
 *
 * That misses the pages that a forked process copies by writing to them. Its page faults bound
 * those, but also come from memory that it frees and allocates again, so a sample of its pages
 * tells how many it has copied.
 */
#pragma once

#include "client/run/process_tree.h"

struct peak_memory {
	/* The tree is one rank of a launch, and what it shares with other ranks is divided. */
	bool is_rank;

	double level; /* at the last update */
	bool level_estimated;

	double measured;
	double drift;	      /* by how much the charges may have strayed since the last reading */
	double shared_huge;   /* bytes in huge pages that several map, at the last reading */
	double with_others;   /* the most of a process's resident bytes that other ranks bear */
	double last_resident; /* the sum, at the last update */
	bool in_doubt;	      /* the last update's level was not measured, and may be a peak */

	/* Of the levels that lasted and were not measured. */
	double estimated, estimated_bound, estimated_resident;
};

void peak_memory_init(struct peak_memory *peak, bool is_rank);

/*
 * Call it after each walk. It reads page tables only if that should take less than budget_ns, or
 * for a level that is no peak, less than spare_ns.
 */
void peak_memory_update(struct peak_memory *peak, struct process_tree *tree, int64_t budget_ns,
			int64_t spare_ns);

/* Call it for each process that leaves the tree. */
void peak_memory_note_exit(struct peak_memory *peak, const struct descendant *descendant);

/* A process's part of the level at the last update. */
double peak_memory_charge(const struct descendant *descendant);

/* most_resident is the greatest resident size that the kernel has recorded for one process. */
double peak_memory_result(const struct peak_memory *peak, double max_resident, bool *estimated);
