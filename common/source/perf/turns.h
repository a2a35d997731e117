/*
 * Multiplexing without the kernel's timer. While more events are enabled than a PMU has counters,
 * the kernel interrupts the CPU every few milliseconds to rotate them. So this scheduler keeps
 * enabled only what fits, and switches groups a few times in each round, which is about a second.
 * docs/metrics.md describes a round.
 */
#pragma once

#include "base/host.h"

enum turn_role {
	TURN_RESIDENT, /* it stays on its counters, and each other group fits beside it */
	TURN_LONG,     /* counts that add up, for which there is no room to stay */
	TURN_SHORT,    /* ratios */
};

struct turn_entry {
	void *group;
	enum turn_role role;
	size_t row; /* of the node's layout */
};

enum turn_owner {
	TURN_OWNER_NODE,
	TURN_OWNER_CGROUP,
	TURN_OWNER_RUN,
};

/* One owner's groups on one PMU. Beside the resident ones, one is enabled at a time. */
struct turn_queue {
	enum turn_owner owner;
	uint32_t pmu_type;
	bool core; /* the PMU is a core's, whose counters jobs and other programs want too */
	struct turn_entry *entries;
	size_t n_entries;

	/* Called at each step, even if nothing changes. It must not call the scheduler. */
	void (*set_enabled)(void *context, void *group, bool enabled);
	void *context;

	/* Of the node's queues. */
	int cpu;
	int order; /* shifts its turns; the same for siblings, so that they count one thing at a
		      time */

	/* Of a job. */
	const struct idset *cpus; /* where it may run */
	int64_t interval_ns;	  /* at which it is read; 0 is a second */
	int32_t pid;		  /* of a run */
	bool asleep;		  /* it has not run for a while, so nobody makes room for it */

	/* Set by turns_add(). */
	int64_t start_ns;
	size_t depth; /* the number of runs that it is inside */
};

struct turns;

/*
 * wake is called when a job has come, and must bring about a step soon. Without wake, there is no
 * node: the scheduler is a run's own, and leaves no time to others.
 */
struct turns *turns_new(struct host *host, void (*wake)(void *context), void *context);
void turns_free(struct turns *turns); /* after its jobs are removed; accepts NULL */

/*
 * The calls from here to turns_step() are for one thread at a time, the only one from which the
 * node's groups are switched.
 */

/* Starts the rounds anew, so that each interval from start_ns on gives every group a turn. */
void turns_align(struct turns *turns, int64_t start_ns, int64_t interval_ns);

/* The queues must last until they are replaced. No row is held afterwards. */
void turns_set_node(struct turns *turns, const struct turn_queue *queues, size_t n);

/* Takes over a flag for each row of the node, or NULL. The groups of those rows stay enabled. */
void turns_hold(struct turns *turns, bool *rows);

/*
 * The first half of a step: disables the groups whose turn is over. It saves interrupts to read the
 * counters between the halves, because the kernel reads a disabled group without one.
 */
void turns_release(struct turns *turns);

/* Switches what is due, and returns when to call it again, or INT64_MAX. */
int64_t turns_step(struct turns *turns);

/* The rest is for any thread. */

/* Enables a job's first groups before it returns. The queue must last until it is removed. */
void turns_add(struct turns *turns, struct turn_queue *job);
void turns_remove(struct turns *turns, struct turn_queue *job); /* and disables its groups */

/* While this is held, no group is switched. A job's set_enabled() is always called with it. */
void turns_lock(struct turns *turns);
void turns_unlock(struct turns *turns);
