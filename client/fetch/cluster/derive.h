/* From one daemon's samples to values, as on the node: subtract, sum, and apply the formula. */
#pragma once

#include "client/fetch/cluster/prom_series.h"
#include "model/fold.h"

/* The time of a sample, and the interval that ends there. */
struct tick {
	int64_t ms;
	double seconds;	 /* by the daemon's clock; 0 if its start is not among the samples */
	int64_t zero_ms; /* the first tick since the counters began at 0; -1 if that was earlier */
};

struct ticks {
	struct tick *list;
	size_t n;
	double spacing; /* the usual seconds between two; 0 if there is no interval */
	bool scraped;	/* so a gauge's sample is only of the daemon's last interval */
};

/* from_ns is where the fetched samples begin. Free the list. */
struct ticks derive_ticks(const struct prom_instance *instance, int64_t from_ns);

/* The number of ticks that are not later. */
size_t ticks_until(const struct ticks *ticks, int64_t ns);

/* Of the ticks from first to before end. */
double ticks_seconds(const struct ticks *ticks, size_t first, size_t end);

/* The scopes at which a metric can be had: those of its samples and of its operands or, with sum,
 * the node's. */
void derive_scopes(const struct prom_instance *instance, const char *metric, bool sum,
		   struct strset *scopes);

/* Works out one metric at one scope. The arguments must outlive it. */
struct derivation;
struct derivation *derivation_new(const struct prom_instance *instance, const struct ticks *ticks,
				  const struct metric *metric, const char *scope);
void derivation_free(struct derivation *derivation);

/* Over the ticks from first to before end. */
struct result derive(const struct derivation *derivation, size_t first, size_t end);

/* Compiles the label of hwtally_formula_info. NULL if it is no formula. */
struct formula *derive_compile(const char *text);
