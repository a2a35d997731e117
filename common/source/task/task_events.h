/*
 * Decides what to count on a process or a cgroup, from the same tables and by the same trials as
 * for the node. Use it from the thread that may call libpfm4.
 */
#pragma once

#include "source/settings.h"
#include "source/task/task_counters.h"

#define RECIPE_MAX_EVENTS 16

struct task_events;

/*
 * With alone, there is no daemon: events are tried on the calling thread, which needs no privilege,
 * and no turn is left to the counters of the CPUs.
 */
struct task_events *task_events_new(struct host *host, bool alone);
void task_events_free(struct task_events *recipe); /* accepts NULL */

/*
 * Starts counting the built-in metrics and the events of the settings. cpus is NULL for a process;
 * a cgroup costs descriptors on each of its CPUs, so it gets only IPC and FLOPs. This fails only
 * for a mistake in an event, or with -ESRCH; whatever cannot be counted has its reason in the
 * layout.
 */
MUST_CHECK int task_events_open(struct task_events *recipe, const struct settings *settings,
				const struct perf_subject *subject, const struct idset *cpus,
				struct task_counters **out, struct error *err);
