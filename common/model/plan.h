/* A query worked out against one layout: which words of a frame go into which value. */
#pragma once

#include "model/layout.h"
#include "model/query.h"

/* One counter on one row. */
struct plan_term {
	const struct shape *shape;
	double scale;
	uint32_t row;	   /* in a frame's reasons */
	uint32_t row_word; /* where the row's times start in a frame's words */
	uint32_t word;	   /* the counter's own */
	uint32_t operand;  /* in the formula */
	int group, entity; /* what holds the row at the output's level, and at the metric's own */
};

/* In order of their entities. */
struct plan_terms {
	struct plan_term *terms;
	size_t n;
};

/* One value of the answer. A metric without a formula has one output, with no terms. */
struct plan_output {
	const struct metric *metric;
	char *scope; /* "node", "socket1", or for part of one a list such as "cpu0-3,cpu8" */
	enum level level;
	int id; /* at that level */
	struct plan_terms value, implausible;
	struct plan_terms *checks; /* for each of the metric's checks */
	size_t n_checks;
};

/* Immutable. It fits every frame whose layout has the same id. */
struct plan {
	struct layout *layout;
	struct plan_output *outputs; /* by metric as asked, then by number */
	size_t n_outputs;
};

/* Refuses unknown metrics and scopes, and a scope in which none of the metrics is measured. */
MUST_CHECK int plan_new(struct layout *layout, const struct query *query, struct plan **out,
			struct error *err);

/* For metrics of the layout that the caller has picked. It leaves out what is not there. */
struct plan *plan_for_metrics(struct layout *layout, const struct metric *const *metrics, size_t n,
			      enum level by, const struct scope *scope);

/* The same for further metrics, while the plan is being made. */
void plan_add_metrics(struct plan *plan, const struct metric *const *metrics, size_t n,
		      enum level by, const struct scope *scope);
void plan_free(struct plan *plan); /* accepts NULL */

/* Sets the flag of each row and word that the plan reads. Either array may be NULL. */
void plan_mark_needs(const struct plan *plan, bool *rows, bool *words);

/* The index of the output with this metric and scope, or -1. It tries hint first. */
long plan_find(const struct plan *plan, const char *metric, const char *scope, size_t hint);
