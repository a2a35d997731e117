/* Event names that libpfm4 knows. The library has no locks, so use these from one thread only. */
#pragma once

#include "base/suggest.h"
#include "source/perf/pmu.h"

/* Sets the environment that libpfm4 reads. A program with threads calls it before starting any. */
void event_pfm_prepare(void);

/*
 * Fails as event_encode() does, and fills warning as struct event_list has it. For an unknown name,
 * libpfm4's own are added to the suggestion.
 */
MUST_CHECK int event_pfm_encode(const struct pmu_list *pmus, const char *name,
				struct suggestion *suggestion, struct event *event,
				char warning[static EVENT_WARNING_SIZE], struct error *err);

/* Whether any CPU's table has the EVENT of [TABLE::]EVENT[:UMASK]... */
bool event_pfm_has_event(const char *spelling);

/* The name of its table for this CPU's cores, such as "skl", or NULL if it has none. */
const char *event_pfm_core_table(void);

/* What the library's tables hold. The strings belong to the library, and are never freed. */
struct event_pfm_entry {
	const char *table, *event;
	const char *umask; /* NULL if the event has none */
	const char *description;
};

/*
 * Lists the tables whose names match a shell pattern; with NULL, those for this node, and of like
 * boxes only the first. The caller frees *entries. Returns their number.
 */
size_t event_pfm_list(const char *tables, struct event_pfm_entry **entries);
