/* The lowest or highest value of an interval in each point, so that a long step hides no spike. */
#pragma once

#include "store/query/aggregate.h"

/*
 * Takes the means that aggregate_buckets() gave, and replaces each value with the extreme that the
 * request asks for. If the extreme of any part of a point is unknown, the point becomes missing.
 * Failures stick to the database.
 */
void extremes_replace_means(struct result *results, const struct history_request *request,
			    const struct buckets *buckets, struct selection *selection,
			    struct pager *pager);
