/* Asks one daemon for a snapshot. */
#pragma once

#include "client/args.h"
#include "model/series_set.h"

extern const struct option_spec option_window;

/*
 * Replaces the set with metrics under --by, --scope and --window. A daemon that has just started is
 * given the time for its first interval.
 */
MUST_CHECK int snapshot_fetch(struct series_set *snapshot, const struct args *args,
			      const char *metrics, struct error *err);
