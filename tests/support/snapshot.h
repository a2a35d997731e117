/* Snapshots that tests make up. */
#pragma once

#include "model/series_set.h"

/* The first value also makes the point, of so many seconds. */
static inline void snapshot_put(struct series_set *set, double seconds, const char *metric,
				const char *scope, struct result result)
{
	if (!set->n_points)
		series_set_add_point(set, 0, seconds);
	if (result.reason && !result.detail)
		result.detail = reason_detail(result.reason);
	*series_set_add(set, (struct series){ .metric = metric, .scope = scope })->results = result;
	series_set_explain(set);
}
