/* Events as users spell them. */
#pragma once

#include "source/event/perf_names.h"

#define EVENT_GROUP_SIZE 136

/* One event for each PMU that a spelling covers, such as both core types or every memory box. */
struct event_list {
	struct event *events; /* for free() */
	size_t n;
	char warning[EVENT_WARNING_SIZE]; /* "", or how libpfm4's own code differs from this one */
	char group[EVENT_GROUP_SIZE];	  /* "", or the GROUP of GROUP{SPEC}; see definitions.h */
};

/*
 * Takes one event as "perf stat -e" does (syntax.h), or as libpfm4 does. Returns -EINVAL for a
 * mistake and for what hwtally never counts, and -ENOENT for an event that another node may have.
 * Use it from one thread only, as libpfm4 needs.
 */
MUST_CHECK int event_encode(const struct pmu_list *pmus, const char *spec, struct event_list *out,
			    struct error *err);

/* Whether it can be counted without a hardware counter. */
bool event_is_software(const struct event *event);
