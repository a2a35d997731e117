/* Queries to the HTTP API that Prometheus and VictoriaMetrics share. */
#pragma once

#include "client/fetch/cluster/prom_reply.h"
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

/* Evaluates PromQL at one time. Free the reply, which is empty after a failure. */
MUST_CHECK int prom_api_query(struct prom_api *engine, const char *query, int64_t time_ns,
			      struct prom_reply *reply, struct error *err);

/* The error for an engine that has no samples of hwtally from that time. */
MUST_CHECK int prom_api_lacks_samples(const struct prom_api *engine, int64_t from_ns, int64_t to_ns,
				      struct error *err);

/* The name of a series' host as --hosts has it, if that is given. NULL if it is not among them. */
char *prom_api_host_of(const struct prom_api *engine, const struct prom_result *result);

/*
 * These append `,label=~"..."` to a selector. The label must be one of the texts, in which no
 * character has a meaning; "" stands for its absence.
 */
void prom_api_match(struct text *selector, const char *label, const struct strset *texts);
void prom_api_match_hosts(struct text *selector, const struct strset *hosts); /* none: all */

/* The same, for a label that is absent or starts with one of the prefixes. */
void prom_api_match_prefixes(struct text *selector, const char *label,
			     const struct strset *prefixes);
