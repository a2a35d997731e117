/* Answers queries to a history database, through a read-only connection. */
#pragma once

#include "model/series_set.h"
#include "store/query/history_request.h"

/*
 * Opens the database, replaces out with the answer, and closes the database again. It fails with
 * -EINVAL only for a mistake, with -ENOENT for an unknown job, with -EACCES only for a request
 * below the least step, and with -EBADMSG for a damaged database.
 */
MUST_CHECK int history_answer(const char *path, const struct history_request *request,
			      struct series_set *out, struct error *err);
