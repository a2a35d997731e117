/* A reply of Prometheus or VictoriaMetrics to /api/v1/query, which is not trusted. */
#pragma once

#include "base/text.h"

struct prom_label {
	const char *name, *value;
};

struct prom_point {
	int64_t ms;
	double value;
};

/* One series of a reply. */
struct prom_result {
	struct prom_label *labels; /* sorted by name */
	size_t n_labels;
	struct prom_point *samples; /* those with a finite value and a possible time */
	size_t n_samples;
};

/* All zero is empty. */
struct prom_reply {
	struct text body; /* the strings point into it */
	bool has_results; /* data.result is an array, though perhaps an empty one */
	struct prom_result *results;
	size_t n_results;
	const char *error_type, *error; /* or NULL */
	struct text warnings;		/* with "; " between them */
	bool partial;
};

/* Fills in the rest from the body, which it overwrites. Unless that is JSON, empties the reply. */
void prom_reply_parse(struct prom_reply *reply);
void prom_reply_free(struct prom_reply *reply); /* leaves it empty */

const char *prom_result_label(const struct prom_result *result, const char *name); /* or NULL */

/* Appends the labels for which wanted() is true, as a JSON object. */
void prom_result_spell(const struct prom_result *result,
		       bool (*wanted)(const struct prom_label *label, const char *host),
		       const char *host, struct text *out);
