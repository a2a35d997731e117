/*
 * Decides what to count on a process or a cgroup, from the same tables and by the same probes as
 * for the node. Use it from the thread that may call libpfm4.
 */
#pragma once

#include "source/settings.h"
#include "source/task/task_counters.h"

#define TASK_MAX_EVENTS 16

/* What all calls of task_events_open() share: the tables, and the results of probes. */
struct task_events;

/* For the daemon, whose scheduler shares the counters out among the node and its jobs. */
__attribute__((nonnull)) struct task_events *task_events_new(struct host *host,
							     struct turns *turns);

/*
 * For a run without a daemon. Events are tried on the calling thread, which needs no privilege. The
 * caller steps the scheduler, which has no node.
 */
struct task_events *task_events_new_standalone(struct host *host, struct turns *turns);
void task_events_free(struct task_events *events); /* accepts NULL */

/*
 * Starts counting the built-in metrics and the events of the settings. cpus is NULL for a process;
 * a cgroup costs descriptors on each of its CPUs, so it gets only IPC and FLOPs. This fails only
 * for a mistake in an event, or with -ESRCH; whatever cannot be counted has its reason in the
 * layout.
 */
MUST_CHECK int task_events_open(struct task_events *events, const struct settings *settings,
				const struct perf_subject *subject, const struct idset *cpus,
				struct task_counters **out, struct error *err);
