/* The stored values of jobs: their own counts, and the node's on the CPUs that they had. */
#pragma once

#include "model/series_set.h"
#include "store/database.h"
#include "store/query/history_request.h"

/* It returns the user's mistakes. Other failures stick to the database. */
MUST_CHECK int job_history_answer(struct database *db, const struct history_request *request,
				  struct series_set *out, struct error *err);
