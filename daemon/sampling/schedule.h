/* One schedule of reads, with its own meter and ring. The sampler's lock covers it. */
#pragma once

#include "daemon/sampling/sampler.h"
#include "source/meter.h"

#include <sys/queue.h>

/* What one user of a fast track asked for. After a reload, its users may need different rows. */
struct subscription {
	LIST_ENTRY(subscription) link;
	struct schedule *track;
	char *metrics, *scope;
};

struct schedule {
	struct host *host;
	struct ring *ring;
	struct meter *meter;
	int64_t interval_ns, due_ns, published_ns;
	uint64_t seq, ticks;

	/* Only a fast track has these. */
	LIST_HEAD(, subscription) users;
	bool *rows;
};

/* Takes over rows, which is NULL for all, and publishes the first baseline as seq. */
struct schedule *schedule_new(struct host *host, const struct source_set *set, bool *rows,
			      int64_t interval_ns, uint64_t seq, size_t max_bytes);
void schedule_free(struct schedule *track);

/* Ends an interval with the meter's totals, and returns how many ticks it was late by. */
uint64_t schedule_publish(struct schedule *track, int64_t now_ns);

/* Moves to another set and its rows. A new layout or interval starts a new schedule. */
void schedule_switch(struct schedule *track, const struct source_set *set, bool *rows,
		     int64_t interval_ns);

/* Flags the rows that a fast request needs, in an array to free even after a failure. */
int schedule_choose_rows(const struct source_set *set, const char *metrics, const char *scope,
			 int64_t interval_ns, bool **rows, struct error *err);

/* The same for all of a track's users, in a set that it is about to move to. */
bool *schedule_rows_for_users(const struct schedule *track, const struct source_set *set);
