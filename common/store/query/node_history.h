/* The stored values of the node: which series, which buckets of time, and then their results. */
#pragma once

#include "store/query/aggregate.h"

struct node_history {
	const struct history_request *request;
	struct selection selection;
	struct buckets buckets;
	struct result *results; /* as aggregate_buckets() gives them */
};

/* The database and the request must outlive it. */
void node_history_init(struct node_history *history, struct database *db,
		       const struct history_request *request);
void node_history_free(struct node_history *history);

/* It returns the user's mistakes. Other failures stick to the database. */
MUST_CHECK int node_history_read(struct node_history *history, struct error *err);
