/* Measures the CPU time and memory of a command and all its descendants, for under 1 % of a CPU. */
#pragma once

#include "client/child.h"
#include "client/run/peak_memory.h"
#include "client/run/ranks.h"
#include "source/task/run_usage.h"

struct tree_meter {
	struct process_tree tree;
	struct peak_memory peak;
	struct ranks ranks;

	int64_t start_ns, walked_ns; /* monotonic */
	int64_t walk_due_ns, clocks_due_ns;
	int64_t walking_ns, reading_ns; /* CPU time spent on walks, and on page tables */
	int64_t clocks_cost_ns;		/* of the last reading of the clocks alone */
	int64_t longest_gap_ns;		/* between two walks, with several processes in the tree */
	double byte_seconds, seen_seconds, estimated_seconds; /* of memory, up to the last walk */
	struct descendant held; /* what the child used before its exec; not counted */
	struct rusage reaped;	/* the sum of this process's children, but for foreign ones */
	struct node_time {
		double busy, stolen;
	} node_start;
};

/* The child is still held. own is this process's MPI rank. The meter must not move. */
void tree_meter_init(struct tree_meter *meter, struct child *child, const struct rank *own);
void tree_meter_free(struct tree_meter *meter);

/* Call it just before the command is released. */
void tree_meter_start(struct tree_meter *meter);

/* Does what is due, and returns when to call it again, on CLOCK_MONOTONIC. */
int64_t tree_meter_work(struct tree_meter *meter, int64_t now_ns);

/* The CPU time, memory and peak as of the last walk. */
void tree_meter_read(const struct tree_meter *meter, struct run_usage *usage);

/* Once the command has ended: fills in the rest of a usage that has its wall times. */
void tree_meter_finish(struct tree_meter *meter, struct run_usage *usage);
