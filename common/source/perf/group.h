/* Counters that the kernel schedules together on one CPU, and the pool that keeps them open. */
#pragma once

#include "source/perf/pmu.h"
#include "source/source.h"

#define PERF_GROUP_MAX 32

struct perf_pool;
struct perf_group;

/* How an event is opened as a member of a group. A leader starts disabled. */
struct perf_event_attr perf_group_attr(const struct event *event, bool leads);

/* Raises the limit on open files. Another thread may read groups and switch them. */
struct perf_pool *perf_pool_new(struct host *host);
void perf_pool_free(struct perf_pool *pool); /* after its groups; accepts NULL */

/*
 * For a pool whose host opens events on the calling thread, where pinning them harms nobody. A
 * trial then has its answer at once, which is -EXDEV if the thread is on another type of core.
 */
void perf_pool_pin(struct perf_pool *pool);

void perf_pool_start_scan(struct perf_pool *pool);
void perf_pool_distrust(struct perf_pool *pool); /* no group that is open now will be reused */

/* The limit on open files under which all that this scan asked for would fit. */
uint64_t perf_pool_limit_needed(const struct perf_pool *pool);

/*
 * Shares an open group of the same events that still works, or opens all n events or none. On
 * failure *refused is the index of the event that the kernel did not take. -EMFILE means that the
 * group would have left too few descriptors for the rest of the program.
 */
MUST_CHECK int perf_group_open(struct perf_pool *pool, const struct event *events, size_t n,
			       int cpu, struct perf_group **out, size_t *refused);
void perf_group_close(struct perf_group *group); /* accepts NULL */

/* One system call, if it changes anything. A group is enabled at first. */
void perf_group_set_enabled(struct perf_group *group, bool enabled);

/*
 * One system call. The reading's enabled time includes the time between the group's turns.
 * A group that has stopped for good gives a reason and is broken. One that has
 * begun or ceased to starve is broken too, until a scan has called perf_group_check_starved().
 */
void perf_group_read(struct perf_group *group, struct raw_reading *reading);

/* Whether the group is starved: the kernel has not scheduled it for seconds. */
bool perf_group_check_starved(struct perf_group *group);

/* A CPU on which a group of this type has begun, or ceased, to starve since the last scan, or -1.
 */
int perf_pool_find_change(const struct perf_pool *pool, uint32_t type, bool starved);

/*
 * Opens a group of its own and closes it again. With run, it also waits some milliseconds for the
 * group's turn on the counters, and returns -EAGAIN if that does not come.
 */
MUST_CHECK int perf_group_try(struct perf_pool *pool, const struct event *events, size_t n, int cpu,
			      bool run);

/*
 * The same for one event on this thread's CPU, while the thread does the work. Returns -ENODATA if
 * the event had a counter and yet counted nothing.
 */
MUST_CHECK int perf_group_probe(struct perf_pool *pool, const struct event *event,
				void (*work)(void));

/* Whether the kernel would be asked for the same thing. */
bool perf_events_equal(const struct event *a, const struct event *b, size_t n);
