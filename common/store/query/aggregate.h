/* Adds up the stored counts behind each point, and folds them into values. */
#pragma once

#include "model/fold.h"
#include "store/query/history_buckets.h"
#include "store/query/history_series.h"

/* Reads stored records, and folds them into the series of a selection. */
struct aggregator *aggregator_new(struct selection *selection, struct pager *pager);
void aggregator_free(struct aggregator *aggregator);

/* Folds n pieces of one span as a whole, and merges that into results[series * stride]. */
void aggregator_add(struct aggregator *aggregator, const struct piece *pieces, size_t n,
		    struct result *results, size_t stride);

/* A series' output in the span that was added last. NULL if that span lacks the series. */
const struct plan_output *aggregator_output(const struct aggregator *aggregator, size_t series);

/*
 * Returns a result for each series and point, a series' points together, for the caller to free.
 * Their sentences live as long as the selection. Failures stick to the database.
 */
struct result *aggregate_buckets(const struct buckets *buckets, struct selection *selection,
				 struct pager *pager);

/* Like result_merge(). A mean of ratios is not the ratio of the sums, so it is flagged estimated.
 */
void aggregate_merge(struct result *into, const struct result *later, const struct metric *metric);
