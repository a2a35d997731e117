/*
 * One document from the hosts' own, in the same format, with a "host" in each value, series or job.
 * A host whose reply is malformed becomes a failed one. Each fails if no host is left.
 */
#pragma once

#include "client/fetch/hosts/host_replies.h"
#include "job/filter.h"
#include "store/query/history.h"

/* In these two, a failed host has a missing value for each metric that the others measure. */
MUST_CHECK int merge_hosts_snapshots(struct host_replies *all, struct text *body,
				     struct error *err);
MUST_CHECK int merge_hosts_histories(struct host_replies *all, struct text *body,
				     struct error *err);

/* A mistake if a history of that size would take too much memory. */
MUST_CHECK int merge_hosts_check_size(size_t n_series, size_t n_points, struct error *err);

/* The round step at which the history of so many hosts is short enough to read. */
int64_t merge_hosts_default_step(const struct history_request *request, size_t n_hosts,
				 int64_t at_least_ns);

/* In the filter's order, up to its limit. */
MUST_CHECK int merge_hosts_jobs(struct host_replies *all, const struct job_filter *filter,
				struct text *body, struct error *err);
