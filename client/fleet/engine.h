/* Queries to the HTTP API that Prometheus and VictoriaMetrics share. */
#pragma once

#include "client/fleet/gather.h"

#define ENGINE_HOST_LABEL "instance"

struct engine {
	struct api *api;
	int64_t timeout_ns; /* of each query */
	int64_t now_ns;
	struct hostlist hosts; /* of --hosts; empty for all */
	struct names warnings; /* that were passed on already */
};

/* From --cluster, --hosts and --timeout. Call engine_close() even after a failure. */
MUST_CHECK int engine_open(struct engine *engine, const struct args *args, struct error *err);
void engine_close(struct engine *engine);

/* Evaluates PromQL at one time. The caller owns *result, an array of series. */
MUST_CHECK int engine_query(struct engine *engine, const char *query, int64_t time_ns,
			    json_t **result, struct error *err);

/* Says that it has none from that time. */
MUST_CHECK int engine_lacks_samples(const struct engine *engine, int64_t from_ns, int64_t to_ns,
				    struct error *err);

/* The name of a series' host as --hosts has it, if that is given. NULL if it is not among them. */
char *engine_host_of(const struct engine *engine, const json_t *labels);

/* The value of [time, "value"], or NaN. */
double engine_number(const json_t *sample);

/*
 * These append `,label=~"..."` to a selector. The label must be one of the texts, in which no
 * character has a meaning; "" stands for its absence.
 */
void engine_match(struct text *selector, const char *label, const struct names *texts);
void engine_match_hosts(struct text *selector, const struct names *hosts); /* none: all */
