/* Queries to the HTTP API that Prometheus and VictoriaMetrics share. */
#pragma once

#include "client/fetch/hosts/host_replies.h"

#define ENGINE_HOST_LABEL "instance"

struct prom_api {
	struct api *api;
	int64_t timeout_ns; /* of each query */
	int64_t now_ns;
	struct hostlist hosts;	/* of --hosts; empty for all */
	struct strset warnings; /* that were passed on already */
};

/* From --cluster, --hosts and --timeout. Call prom_api_close() even after a failure. */
MUST_CHECK int prom_api_open(struct prom_api *engine, const struct args *args, struct error *err);
void prom_api_close(struct prom_api *engine);

/* Evaluates PromQL at one time. The caller owns *result, an array of series. */
MUST_CHECK int prom_api_query(struct prom_api *engine, const char *query, int64_t time_ns,
			      json_t **result, struct error *err);

/* Says that it has none from that time. */
MUST_CHECK int prom_api_lacks_samples(const struct prom_api *engine, int64_t from_ns, int64_t to_ns,
				      struct error *err);

/* The name of a series' host as --hosts has it, if that is given. NULL if it is not among them. */
char *prom_api_host_of(const struct prom_api *engine, const json_t *labels);

/* The value of [time, "value"], or NaN. */
double prom_api_number(const json_t *sample);

/*
 * These append `,label=~"..."` to a selector. The label must be one of the texts, in which no
 * character has a meaning; "" stands for its absence.
 */
void prom_api_match(struct text *selector, const char *label, const struct strset *texts);
void prom_api_match_hosts(struct text *selector, const struct strset *hosts); /* none: all */
