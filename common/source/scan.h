/* What a kind of source sees and builds while the node is scanned. */
#pragma once

#include "base/host.h"
#include "source/perf/pmu.h"
#include "source/perf/spec.h"
#include "source/settings.h"
#include "source/source.h"

struct group_probes;

/* Events that need hardware counters, and are best counted together. */
struct hardware_request {
	struct perf_spec spec;
	bool whole;    /* they cannot be parted, and the first must lead their group */
	bool additive; /* a metric adds their counts up, so they stay on the counters if they can */
	bool extra;    /* they are of [events] */
};

struct scan {
	struct host *host;
	const struct settings *settings;
	const struct idset *online; /* the layout's topology also has CPUs that have gone offline */
	const struct pmu_list *pmus;
	struct perf_pool *pool;
	struct group_probes *probes;
	struct layout *layout;
	struct source_set *set;

	/*
	 * Events that need no hardware counter share one group on each CPU, because every further
	 * group costs an interrupt. It is opened after all kinds have had their turn.
	 */
	struct perf_spec software;

	/* These are packed into groups then, because they compete for the same counters. */
	struct hardware_request *hardware;
	size_t n_hardware;

	/* Shapes with rows that did not fit under the limit on open files. */
	struct shape **over_fd_limit;
	size_t n_over_fd_limit;
};

/*
 * Every scan builds a whole new set while the old one is still being read. A kind that keeps
 * something open from one scan to the next holds it in its state. All calls come from one thread.
 */
struct source_kind {
	void (*scan)(struct scan *scan, void *state);

	/* The rest is optional. */
	void *(*open)(struct host *host);
	void (*close)(void *state); /* after the last set is freed */

	/* Called once every kind has scanned, to stand in for what the others could not give. */
	void (*fill_in)(struct scan *scan, void *state);

	/* Asked every few seconds: would a new scan find something else? */
	bool (*changed)(void *state);

	/* The set of the last scan is now being read: close whatever that set does not use. */
	void (*settle)(void *state);
};

/* Takes over both. The shape must have all its counters and rows. */
void scan_add(struct scan *scan, struct source *source, struct shape *shape);

/* An empty request, for the caller to fill at once. The scan owns its spec. */
struct hardware_request *scan_add_hardware(struct scan *scan);

/* These name a metric of schema/catalog.ini. */
void scan_define(struct scan *scan, const char *metric, const char *formula);
void scan_refuse(struct scan *scan, const char *metric, enum reason reason, const char *detail);

PRINTF_LIKE(2, 3) void scan_note(struct scan *scan, const char *format, ...);
