/* The table of routes. */
#include "daemon/http/routes/table.h"

#include "base/suggest.h"

#include <string.h>

#define WHERE "by", "scope"
#define WHEN "window", "after", "timeout", "since", "interval"

static const struct route routes[] = {
	{ "GET", "/v1/snapshot", RIGHT_READ, route_snapshot, { "metrics", WHERE, WHEN } },
	{ "GET", "/v1/value/", RIGHT_READ, route_value, { WHERE, WHEN } },
	{ "GET", "/v1/stream", RIGHT_READ, route_stream, { "metrics", WHERE, "interval" } },
	{ "GET",
	  "/v1/history",
	  RIGHT_READ,
	  route_history,
	  { "metrics", WHERE, "from", "to", "step", "total", "stat", "format", "layout" } },
	{ "GET", "/v1/totals", RIGHT_READ, route_totals, { "after", "from", "step", "limit" } },
	{ "GET", "/v1/metrics", RIGHT_READ, route_catalog, { "metrics", WHERE } },
	{ "GET", "/v1/topology", RIGHT_READ, route_topology },
	{ "GET", "/v1/status", RIGHT_READ, route_status },
	{ "GET",
	  "/v1/jobs",
	  RIGHT_READ,
	  route_get_jobs,
	  { "state", "kind", "user", "from", "to", "sort", "limit", "metrics" } },
	{ "GET", "/v1/jobs/", RIGHT_READ, route_get_jobs, { "metrics" } },
	{ "POST",
	  "/v1/jobs",
	  RIGHT_READ,
	  route_post_job,
	  { "pid", "command", "events", "interval", "until" } },
	{ "POST",
	  "/v1/jobs/",
	  RIGHT_READ,
	  route_post_job,
	  { "uid", "gpus", "command", "end", "hosts", "exit_status", "outcome", "signal",
	    "user_time", "system_time", "peak_memory", "usage" } },
	{ "GET", "/v1/processes", RIGHT_READ, route_processes, { "from", "to", "sort", "limit" } },
	{ "GET", "/v1/pauses", RIGHT_READ, route_list_pauses },
	{ "POST", "/v1/pauses", RIGHT_PAUSE, route_add_pause, { "for", "scope" } },
	{ "DELETE", "/v1/pauses/", RIGHT_PAUSE, route_end_pause },
	{ "GET", "/", RIGHT_PAGE, route_web },
	{ "GET", "/web/", RIGHT_PAGE, route_web },
	{ "GET", "/healthz", RIGHT_HEALTH, route_health },
	{ "GET", "/metrics", RIGHT_READ, route_prometheus, { "metrics", WHERE } },
};

static bool takes_name(const struct route *route)
{
	return route->path[1] && route->path[strlen(route->path) - 1] == '/';
}

/* The further segment, which is empty for a route without one, or NULL if the path is another. */
static const char *match(const struct route *route, const char *path)
{
	const char *rest = string_after(path, route->path);

	return rest && takes_name(route) == (*rest != '\0') ? rest : NULL;
}

char *routes_methods(const char *path)
{
	struct text methods = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (match(&routes[i], path))
			text_printf(&methods, "%s%s", methods.length ? ", " : "", routes[i].method);
	return text_take(&methods);
}

static int unknown_path(const char *path, struct error *err)
{
	struct suggestion suggestion = { .typed = path };

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		char *spelled =
			xasprintf("%s%s", routes[i].path, takes_name(&routes[i]) ? "NAME" : "");

		suggestion_offer(&suggestion, spelled);
		free(spelled);
	}
	return error_say(err, -ENOENT, "there is no route '%.80s'%s", path,
			 *suggestion.text ? suggestion.text : "; start with /v1/snapshot");
}

int routes_find(const char *method, const char *path, const struct route **route,
		const char **segment, struct error *err)
{
	bool path_known = false;

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		*segment = match(&routes[i], path);
		path_known |= *segment != NULL;
		if (*segment &&
		    !strcmp(routes[i].method, strcmp(method, "HEAD") ? method : "GET")) {
			*route = &routes[i];
			return 0;
		}
	}
	if (path_known)
		return error_say(err, -EOPNOTSUPP, "'%.80s' does not take %.20s", path, method);
	return unknown_path(path, err);
}
