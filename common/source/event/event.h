/* Events as users spell them. */
#pragma once

#include "source/perf/pmu.h"

/* One event for each PMU that a spelling covers, such as both core types or every memory box. */
struct event_list {
	struct event *events; /* for free() */
	size_t n;
	char warning[EVENT_WARNING_SIZE]; /* "", or how libpfm4's own code differs from this one */
};

/* The names that perf gives to the kernel's own events, ending with NULL. */
struct event_name {
	const char *name;
	uint32_t type;
	uint64_t config;
	const char *description;
};
extern const struct event_name event_names[];

/*
 * Takes a perf name (page-faults), rHEX, pmu/alias/, pmu/event=..,umask=../ or a libpfm4 name; the
 * modifier u or k counts only user or kernel code. Returns -EINVAL for a mistake, and -ENOENT for
 * an event that another node may have. Use it from one thread only, as libpfm4 needs.
 */
MUST_CHECK int event_encode(const struct pmu_list *pmus, const char *spec, struct event_list *out,
			    struct error *err);

/* Whether it can be counted without a hardware counter. */
bool event_is_software(const struct event *event);
