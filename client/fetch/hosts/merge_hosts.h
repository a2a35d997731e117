/* One answer from those of several hosts. Each call fails if no host has given one. */
#pragma once

#include "client/fetch/hosts/host_replies.h"
#include "job/filter.h"
#include "store/query/history_request.h"

/*
 * Fills an empty set, which borrows from the replies. A failed host has a stand-in for each metric
 * that the others measure.
 */
MUST_CHECK int merge_hosts_values(const struct host_replies *all, struct series_set *merged,
				  struct error *err);

/* A mistake if a history of that size would take too much memory. */
MUST_CHECK int merge_hosts_check_size(size_t n_series, size_t n_points, struct error *err);

/* The round step at which the history of so many hosts is short enough to read. */
int64_t merge_hosts_default_step(const struct history_request *request, size_t n_hosts,
				 int64_t at_least_ns);

/* In the filter's order, up to its limit. */
MUST_CHECK int merge_hosts_jobs(struct host_replies *all, const struct job_filter *filter,
				const char *metrics, struct text *body, struct error *err);
