/* A source that reads one perf_event group for each of its rows. */
#pragma once

#include "source/perf/group.h"
#include "source/scan.h"

/*
 * Opens the group at each target, and empties spec. A row that cannot be opened stays, with its
 * reason. The shape that it returns may be given further sentences until the scan ends.
 */
struct shape *perf_source_add(struct scan *scan, struct perf_spec *spec);

/* Names the cause, in the shape and in a note, for a group that opens but never runs. */
void perf_source_explain_starved(struct scan *scan, struct shape *shape, const struct pmu *pmu);

/*
 * Tries a software event on one CPU. If it opens, it joins the group that all such events share.
 * If not, this returns the reason and puts the sentence in err.
 */
enum reason perf_source_join_software(struct scan *scan, const char *name, const char *spelling,
				      const struct event *event, struct error *err);

/* Opens that group. */
void perf_source_add_software(struct scan *scan);
