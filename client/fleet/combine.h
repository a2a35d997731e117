/*
 * One document from the hosts' own, in the same format, with a "host" in each value, series or job.
 * A host whose reply is malformed becomes a failed one. Each fails if no host is left.
 */
#pragma once

#include "client/fleet/gather.h"
#include "model/job_query.h"
#include "store/history.h"

/* In these two, a failed host has a missing value for each metric that the others measure. */
MUST_CHECK int combine_snapshots(struct gathering *all, struct text *body, struct error *err);
MUST_CHECK int combine_histories(struct gathering *all, struct text *body, struct error *err);

/* A mistake if a history of that size would take too much memory. */
MUST_CHECK int combine_check_size(size_t n_series, size_t n_points, struct error *err);

/* The round step at which the history of so many hosts is short enough to read. */
int64_t combine_default_step(const struct history_request *request, size_t n_hosts,
			     int64_t at_least_ns);

/* In the filter's order, up to its limit. */
MUST_CHECK int combine_jobs(struct gathering *all, const struct job_filter *filter,
			    struct text *body, struct error *err);
