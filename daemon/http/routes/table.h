/* Every route. A new one is a file, a row in table.c, and its entry in schema/openapi.yaml. */
#pragma once

#include "daemon/http/request.h"

route_fn route_snapshot, route_value, route_stream, route_history, route_catalog, route_status,
	route_health, route_prometheus, route_list_pauses, route_add_pause, route_end_pause,
	route_get_jobs, route_post_job, route_topology, route_totals, route_web, route_processes;

/* -ENOENT for an unknown path, and -EOPNOTSUPP for a method that the path does not take. */
MUST_CHECK int routes_find(const char *method, const char *path, const struct route **route,
			   const char **segment, struct error *err);

/* The methods that a path takes, as a list for the caller to free. */
char *routes_methods(const char *path);

/* Appends the pauses in force as a JSON array, without those of other users' jobs. */
void route_add_pauses_json(struct text *out, const struct request *request);
