/*
 * The thread that reads the sources: all of them at the daemon's interval, and some of them faster
 * for as long as a reader asks. Each of these schedules has baselines and a ring of its own.
 * Between the reads, it gives the groups of the node and of jobs their turns on the counters.
 */
#pragma once

#include "base/host.h"
#include "daemon/sampling/ring.h"
#include "source/source.h"

#define SAMPLER_MIN_FAST_NS MS_NS
#define SAMPLER_MAX_FAST 8

struct sampler;
struct subscription;

/* What the sampler tells others. Each call is optional, comes with it locked, and must not wait. */
struct sampler_hooks {
	void *context;

	/* From the thread that gives it a set, before any frame with that layout is published. */
	void (*new_set)(void *context, struct layout *layout, int64_t interval_ns);

	/* From the sampler. main is the daemon's own ring, or NULL after a fast frame. */
	void (*published)(void *context, struct ring *main);

	/* From the sampler: sampler_take_trouble() has something to return. */
	void (*troubled)(void *context);
};

struct sampler_stats {
	int64_t interval_ns;
	uint64_t late_ticks; /* that were passed over because the one before came too late */
	size_t n_fast;
};

enum {
	SAMPLER_BROKEN = 1,  /* a source needs a new scan */
	SAMPLER_RESUMED = 2, /* the node was suspended */
};

/* Takes the first reading. The set must live until it is replaced or the sampler is freed. */
struct sampler *sampler_new(struct host *host, const struct source_set *set, int64_t interval_ns,
			    const struct sampler_hooks *hooks);
void sampler_free(struct sampler *sampler); /* after its fast schedules; accepts NULL */

void sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler); /* publishes the part of an interval that has passed */

/* Reads and switches what is due, and returns when the next is. The thread is a loop of this. */
int64_t sampler_tick(struct sampler *sampler);

/*
 * Switches to another set without losing a count. With a new layout or interval, it waits for the
 * current interval to end, or to be a second long.
 */
void sampler_replace(struct sampler *sampler, const struct source_set *set, int64_t interval_ns);

/* These never wait for a read. */
struct ring *sampler_ring(struct sampler *sampler);
struct turns *sampler_turns(struct sampler *sampler); /* for jobs with events of their own */
struct sampler_stats sampler_stats(struct sampler *sampler);
unsigned int sampler_take_trouble(struct sampler *sampler);

/* Whether an interval has ended as recently as it should have. */
bool sampler_is_advancing(struct sampler *sampler);

/*
 * Joins or starts the fast schedule over just the rows that these metrics need. -EBUSY means too
 * many; a source that cannot be read so often is a mistake.
 */
MUST_CHECK int sampler_join(struct sampler *sampler, const char *metrics, const char *scope,
			    int64_t interval_ns, struct subscription **out, struct error *err);
void sampler_leave(struct sampler *sampler, struct subscription *subscription); /* or NULL */
struct ring *subscription_ring(const struct subscription *subscription);
