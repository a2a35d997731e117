/* What the requests of one server share. Only the HTTP thread touches it. */
#pragma once

#include "daemon/http/admission.h"
#include "daemon/http/odometer.h"
#include "daemon/hub.h"

struct site {
	struct hub *hub;
	struct policy *policy;
	struct admission *admission;
	LIST_HEAD(, request) waiting;
	int64_t wake_ns; /* no waiting request has an earlier deadline */
	size_t n_requests, n_streams;
	bool stopping;

	struct cache *cache;
	struct odometer odometer;
	struct librarian *librarian; /* NULL until the first history query */
};
