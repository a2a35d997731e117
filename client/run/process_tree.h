/* The living descendants of this process, from /proc. This process is their subreaper. */
#pragma once

#include "base/host.h"

#define TREE_NO_RANK SIZE_MAX

/* In seconds. */
struct cpu_time {
	double user, system;
};

/* Resident bytes. Only mapped ones can be shared between programs. */
struct resident {
	double anonymous, mapped;
};

struct descendant {
	pid_t pid, parent; /* the parent as when it was found */
	uint64_t start_ticks;
	size_t rank; /* set by the caller, and inherited by the process's children */

	struct cpu_time own, reaped;	  /* reaped is of the children that it has waited for */
	double own_faults, reaped_faults; /* the same */
	int threads;			  /* 0 for a zombie */
	struct resident resident;
	double max_resident, max_mapped;
	bool forked; /* and has not called exec, so it may share its parent's anonymous pages */
	bool ran, changed; /* it ran, or its memory changed, between the last two walks */

	/* For peak_memory.c. */
	struct memory_charge {
		bool known, forked, shares_anonymous;
		struct resident resident; /* and own_faults, when the charge was last updated */
		double faults;
		double anonymous, mapped_share;
		double exclusive;    /* anonymous bytes that no other process maps, as estimated */
		double maybe_copied; /* bytes faulted in without growth, since the last sample */
	} charge;

	/* For process_tree.c. */
	clockid_t clock;
	int64_t cpu_ns, walked_cpu_ns;
	uint64_t resident_pages;
	bool gone, borrows_memory;
};

typedef void tree_exit_fn(void *context, const struct descendant *descendant);

struct process_tree {
	struct host *host;
	struct descendant *list; /* parents before their children */
	size_t n;
	struct cpu_time exited; /* what the processes that exited had used when last seen */
	size_t n_exited;
	double max_resident;   /* of any one process since its exec */
	bool ignores_children; /* one has ignored SIGCHLD, which discards children's times */
	bool root_only;	       /* /proc does not list children, so only the root is known */

	tree_exit_fn *on_exit; /* or NULL */
	void *context;

	pid_t root, *foreign; /* children that this process had before the root */
	size_t n_foreign;
	int64_t newest_pid;
	int searches_due;
};

/* root is the only child whose descendants are meant. */
void process_tree_init(struct process_tree *tree, struct host *host, pid_t root);
void process_tree_free(struct process_tree *tree);

/* Whether a child of this process existed before the root, and so is not counted. */
bool process_tree_is_foreign(const struct process_tree *tree, pid_t pid);

/* Updates only each process's own CPU time, and drops exited ones. One system call per process. */
void process_tree_read_clocks(struct process_tree *tree);

/* Finds new descendants, and reads all that have run. Returns the number that have exited. */
size_t process_tree_walk(struct process_tree *tree);

/* Reads the proportional set size (PSS) of a process. That costs about 5.5 ms for each GiB. */
bool process_tree_read_share(const struct process_tree *tree, const struct descendant *descendant,
			     struct resident *share, double *shared_huge_bytes);

/* The fraction of a process's anonymous pages that no other maps, from a sample; or NaN. */
double process_tree_sample_exclusive(const struct process_tree *tree,
				     const struct descendant *descendant);

const struct descendant *process_tree_find(const struct process_tree *tree, pid_t pid);
