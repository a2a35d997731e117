/* What the requests of one server share. Only the HTTP thread touches it. */
#pragma once

#include "daemon/http/admission.h"
#include "daemon/live/prom_counters.h"
#include "daemon/state.h"

struct server_state {
	struct daemon_state *hub;
	struct policy *policy;
	struct admission *admission;
	LIST_HEAD(, request) waiting;
	int64_t wake_ns; /* no waiting request has an earlier deadline */
	size_t n_requests, n_streams;
	bool stopping;

	struct cache *cache;
	struct prom_counters prom_counters;
	struct db_worker *db_worker; /* NULL until the first history query */
};
