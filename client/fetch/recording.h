/* A recording of an Intel GPU, as the answer to a history request. */
#pragma once

#include "model/series_set.h"
#include "store/query/history_request.h"

#include <stdio.h>

#define REPLAY_MAX_POINTS 200000

/*
 * Fills an empty set with the answer, with name as its host. It covers the whole file, in
 * which the first report is at the Unix epoch. Without a step, each pair of reports is a point.
 * If the file is cut off or garbled, the set still has the series of the intervals before that.
 */
MUST_CHECK int recording_read(FILE *file, const char *name, const struct history_request *request,
			      struct series_set *out, struct error *err);
