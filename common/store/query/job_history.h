/* The history of jobs: the node's records of their CPUs while they ran, and their own intervals. */
#pragma once

#include "store/query/history_format.h"

/* Appends the answer to a request about jobs. It returns mistakes; failures stick to the database.
 */
MUST_CHECK int job_history_answer(struct database *db, const struct history_request *request,
				  struct text *out, struct error *err);
