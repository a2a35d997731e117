/* The living descendants of this process, as /proc shows them. It should be their subreaper. */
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
	size_t rank; /* a mark of the caller's, which its children inherit */

	struct cpu_time own, reaped;	  /* the second is of the children that it has waited for */
	double own_faults, reaped_faults; /* the same */
	int threads;			  /* 0 for a zombie */
	struct resident resident;
	double most_resident, most_mapped;
	bool forked; /* and has not called exec, so it may share its parent's anonymous pages */
	bool ran, changed; /* between the last two walks; the second is about its memory */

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

typedef void tree_departure_fn(void *context, const struct descendant *descendant);

struct process_tree {
	struct host *host;
	struct descendant *list; /* parents before their children */
	size_t n;
	struct cpu_time departed; /* what those that have gone had used when they were last seen */
	size_t n_departed;
	double most_resident;  /* of any one process since its exec */
	bool ignores_children; /* one has ignored SIGCHLD, which discards children's times */
	bool blind;	       /* /proc does not list children, so only the root is known */

	tree_departure_fn *on_departure; /* or NULL */
	void *context;

	pid_t root, *strangers; /* children that this process had before the root */
	size_t n_strangers;
	int64_t newest_pid;
	int searches_due;
};

/* root is the only child whose descendants are meant. */
void process_tree_init(struct process_tree *tree, struct host *host, pid_t root);
void process_tree_free(struct process_tree *tree);

/* Whether a child of this process is none of the root's making. */
bool process_tree_is_stranger(const struct process_tree *tree, pid_t pid);

/* Updates only each one's own CPU time, and who has gone. It costs one system call for each. */
void process_tree_read_clocks(struct process_tree *tree);

/* Finds new descendants, and reads all that have run. Returns the number that had gone. */
size_t process_tree_walk(struct process_tree *tree);

/* Its proportional share of the pages that it maps. It costs about 5.5 ms for each GiB. */
bool process_tree_read_share(const struct process_tree *tree, const struct descendant *descendant,
			     struct resident *share, double *shared_huge_bytes);

/* The fraction of its anonymous pages that it alone maps, from a sample of them; or NaN. */
double process_tree_sample_exclusive(const struct process_tree *tree,
				     const struct descendant *descendant);

const struct descendant *process_tree_find(const struct process_tree *tree, pid_t pid);
