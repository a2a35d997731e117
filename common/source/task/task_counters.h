/*
 * The counters of one process and its descendants, or of one cgroup, as running totals. Its frames
 * have a row or two for each group, at the node's level, and their rates are per second of wall
 * time. Calls must not overlap. task_events_open() makes one.
 */
#pragma once

#include "base/process.h"
#include "model/frame.h"
#include "source/perf/spec.h"

struct task_counters;

void task_counters_close(struct task_counters *task); /* accepts NULL */

/* Makes a run's rounds of turns fit into the interval at which it is read. 0 is a second. */
void task_counters_set_interval(struct task_counters *task, int64_t interval_ns);

/* Gives the hardware counters up, or takes them back. */
void task_counters_pause(struct task_counters *task, bool paused);

/*
 * A new frame with the totals since the start. What a group missed between its turns is added once
 * it has run again, or at once if last is set. This neither waits nor opens anything.
 */
struct frame *task_counters_read(struct task_counters *task, bool last);

/* The CPU time that its task clock has counted by now: 0 if it has none, and NaN after a failure.
 */
double task_counters_clock_seconds(struct task_counters *task);

size_t task_counters_descriptors(const struct task_counters *task);

/* Whether the kernel allowed only user code to be counted. */
bool task_counters_is_user_only(const struct task_counters *task);

/* The rest is for task_events.c. */

struct task_group {
	const struct perf_counter *const *members;
	size_t n;
	enum turn_role role;
	uint32_t pmu_type;
	size_t index;	  /* among the groups of its PMU */
	bool hybrid;	  /* it counts on one of several core types */
	uint32_t partial; /* a bit for each member that another core type lacks */
};

/* A bit for each member that is partial, or for each that is not. */
uint32_t task_group_members(const struct task_group *group, bool partial);

/*
 * cpus are those on which the subject may run. A process's groups are pinned, so that they come
 * before any system-wide events. The scheduler must outlive the counters.
 */
struct task_counters *task_counters_new(struct host *host, struct turns *turns,
					const struct perf_subject *subject,
					const struct idset *cpus, bool user_only);

/*
 * Opens a group; the first must be of software events. Returns 0, or the errno with which the
 * kernel refused the member *refused, and then nothing is added.
 */
MUST_CHECK int task_counters_add(struct task_counters *task, const struct task_group *group,
				 size_t *refused);

/*
 * Starts counting. For each group in the order of adding, the layout has a shape of the members
 * that are not partial, and then one of those that are. It leaves out a shape without members.
 * Further shapes may follow, whose words stay 0.
 */
void task_counters_start(struct task_counters *task, struct layout *layout);

/* A CPU has been offline, as in a suspend, which ends a cgroup's groups there for good. */
bool task_counters_is_dissolved(const struct task_counters *task);
