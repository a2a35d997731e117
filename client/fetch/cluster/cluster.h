/* Answers from the engine of --cluster, for each of its hosts or those of --hosts. */
#pragma once

#include "client/fetch/hosts/host_replies.h"
#include "job/filter.h"
#include "store/query/history_request.h"

/* Under --by, --scope and --window. */
MUST_CHECK int cluster_snapshot(struct host_replies *all, const struct args *args,
				const char *metrics, struct error *err);

MUST_CHECK int cluster_history(struct host_replies *all, const struct args *args,
			       const struct history_request *request, struct error *err);

/* Each host with jobs gets {"jobs": [...]}, with the rows that the patterns pick. */
MUST_CHECK int cluster_jobs(struct host_replies *all, const struct args *args,
			    const struct job_filter *filter, const char *metrics,
			    struct error *err);
