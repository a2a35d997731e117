/* A request that waits for the librarian. Its inquiry is the request's state. */
#pragma once

#include "daemon/http/librarian.h"
#include "daemon/http/request.h"

struct inquiry *asking_start(struct request *request);

/* Call it after request_hold(). */
void asking_submit(struct request *request, struct inquiry *inquiry);

/* 1 once it has been answered, 0 if the request is now waiting, or the failure. */
MUST_CHECK int asking_await(struct request *request, struct error *err);
