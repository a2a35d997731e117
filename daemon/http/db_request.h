/* A request that waits for the database worker. Its db_query is the request's state. */
#pragma once

#include "daemon/http/db_worker.h"
#include "daemon/http/request.h"

struct db_query *db_request_start(struct request *request, enum db_query_kind kind);

/* Call it after request_hold(). */
void db_request_submit(struct request *request, struct db_query *db_query);

/* 1 once it has been answered, 0 if the request is now waiting, or the failure. */
MUST_CHECK int db_request_await(struct request *request, struct error *err);
