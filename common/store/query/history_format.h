/* A finished answer from the history, as JSON or CSV. */
#pragma once

#include "store/query/aggregate.h"

struct answer {
	const struct history_request *request;
	char *host;
	struct selection selection;
	struct buckets timeline;
	struct result *results; /* as aggregate_buckets() gives them */
};

void answer_format(const struct answer *answer, struct text *out);

/* Fills in one that starts as { request, .selection = { db, query } }. It returns mistakes. */
MUST_CHECK int history_work_out(struct answer *answer, struct database *db, struct error *err);
char *history_read_host(struct database *db);
void answer_free(struct answer *answer);
