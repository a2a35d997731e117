/* All that an engine holds about some metrics in some time, host by host. */
#pragma once

#include "client/fetch/cluster/derive.h"
#include "model/query.h"

struct prom_host {
	char *name;	 /* with the labels that tell it apart, if its host comes more than once */
	size_t instance; /* SIZE_MAX for one of --hosts that the engine does not know */
	struct ticks ticks;
};

struct prom_discovery {
	struct prom_api engine;
	struct catalog catalog;
	const struct metric **metrics; /* those asked for */
	size_t n_metrics;
	struct strset formula_metrics; /* those that have a formula on some host */
	struct strset *operands;       /* of all formulas of each of those */
	enum level by;
	struct prom_data data;
	struct prom_host *hosts; /* in the order of their names */
	size_t n_hosts;
};

/* Call prom_discovery_close() even after a failure. */
MUST_CHECK int prom_discovery_open(struct prom_discovery *discovery, const struct args *args,
				   const struct query *query, struct error *err);
void prom_discovery_close(struct prom_discovery *discovery);

/* Fills in the hosts that have samples since known_ns, with their ticks from from_ns to to_ns. */
MUST_CHECK int prom_discovery_hosts(struct prom_discovery *discovery, int64_t known_ns,
				    int64_t from_ns, int64_t to_ns, struct error *err);

/* Then picks the metrics, among those known in that time, and fetches what they rest on. */
MUST_CHECK int prom_discovery_metrics(struct prom_discovery *discovery, const char *metrics,
				      int64_t from_ns, int64_t to_ns, struct error *err);
