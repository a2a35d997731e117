/* A recording of an Intel GPU, as the answer to a history request. */
#pragma once

#include "store/query/history.h"

#include <stdio.h>

#define REPLAY_MAX_POINTS 200000

/*
 * Appends the answer in the format asked for, with name as its host. It covers the whole file, in
 * which the first report is at the Unix epoch. Without a step, each pair of reports is a point.
 */
MUST_CHECK int replay_answer(FILE *file, const char *name, const struct history_request *request,
			     struct text *out, struct error *err);
