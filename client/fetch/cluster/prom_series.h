/* The samples that an engine holds, sorted by the daemon that they came from. */
#pragma once

#include "client/fetch/cluster/prom_api.h"
#include "format/prometheus.h"

enum prom_series_kind {
	PROM_CLOCK, /* the time that the counters have run for */
	PROM_START, /* when they began at 0; only where they are scraped */
	PROM_COUNTER,
	PROM_GAUGE,
	PROM_SECONDS, /* the time in which a counter was counting */
	PROM_ROWS,    /* what avg() divides by */
	PROM_COVERAGE,
	PROM_IMPLAUSIBLE,
	PROM_PARTIAL,
	PROM_FORMULA,
	PROM_UNAVAILABLE,
};

struct prom_series {
	enum prom_series_kind kind;
	char *name; /* of a metric or an operand; "" for the first two kinds */
	char *part; /* its scope; for the last two kinds, the formula or the reason */
	struct prom_point *samples; /* in order of time, after prom_data_sort() */
	size_t n;
};

/* One daemon, as one scraper or pusher saw it. */
struct prom_instance {
	char *host;
	char *labels; /* those that are not ours, which tell it from others of that host */
	struct strset keys;
	struct prom_series *series; /* for each key */
};

/* All zero is empty. */
struct prom_data {
	struct strset keys;
	struct prom_instance *instances; /* for each key */
	size_t n_samples;
};

/* The instance of a series, which is added if it is new. NULL if --hosts leaves it out. */
struct prom_instance *prom_data_instance(struct prom_data *data, const struct prom_api *engine,
					 const struct prom_result *result);

/* Adds the series of a range vector. The catalog names the built-in families. */
void prom_data_add(struct prom_data *data, const struct prom_api *engine,
		   const struct catalog *catalog, const struct prom_reply *reply);
void prom_data_sort(struct prom_data *data);

/* Adds the raw samples of a selector in a range, page by page, and sorts them. */
MUST_CHECK int prom_data_fetch(struct prom_data *data, struct prom_api *engine,
			       const struct catalog *catalog, const char *selector, int64_t from_ns,
			       int64_t to_ns, struct error *err);
void prom_data_free(struct prom_data *data);

const struct prom_series *prom_instance_find(const struct prom_instance *instance,
					     enum prom_series_kind kind, const char *name,
					     const char *part); /* or NULL */

/* These two accept NULL. The second gives the last sample that is not later, or NULL. */
const struct prom_point *prom_series_at(const struct prom_series *series, int64_t ms);
const struct prom_point *prom_series_until(const struct prom_series *series, int64_t ms);

/* Fills an empty catalog with the built-in metrics, and marks those that add up. */
void prom_data_know_builtin(struct catalog *catalog);

/* Whether a family holds how much was counted: a counter, or what a job has in place of one. */
bool prom_data_has_count(const char *family);

/*
 * Notes in the catalog that a node has the metric of a series, which is added if it is an event or
 * a custom metric. Returns the metric, or NULL if the series is about none.
 */
struct metric *prom_data_learn(struct catalog *catalog, const struct prom_result *result);
