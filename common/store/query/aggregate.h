/* Adds up the stored counts behind each point, and folds them into values. */
#pragma once

#include "model/fold.h"
#include "store/query/history_buckets.h"
#include "store/query/history_series.h"

/*
 * Returns a result for each series and point, a series' points together, for the caller to free.
 * Their sentences live as long as the selection. Failures stick to the database.
 */
struct result *aggregate_buckets(const struct buckets *buckets, struct selection *selection,
				 struct pager *pager);

/* Like result_merge(). A mean of ratios is not the ratio of the sums, so it is flagged estimated.
 */
void aggregate_merge(struct result *into, const struct result *later, const struct metric *metric);
