/* The metrics that a node knows: their names, units, meanings and formulas. */
#pragma once

#include "base/suggest.h"
#include "model/builtin.h"
#include "model/formula.h"
#include "model/reason.h"

#define CATALOG_EVENT_PREFIX "event."

/* The numbers are stored in databases. */
enum metric_kind {
	METRIC_BUILTIN, /* from schema/catalog.ini */
	METRIC_EVENT,	/* a line of [events] */
	METRIC_CUSTOM,	/* a line of [metrics] */
	METRIC_TERM,	/* a name for part of other formulas; not shown */
	METRIC_OPERAND, /* a counter that a ratio rests on; shown only to Prometheus */
};

/* See catalog_add_check(). */
struct metric_check {
	const struct metric *term;
	enum flag flag;
};

/* The metric owns its strings. */
struct metric {
	char *name, *unit;
	char *description, *prometheus; /* may be NULL */
	const struct builtin *builtin;	/* never NULL */
	enum metric_kind kind;
	char *formula;	   /* NULL if this node cannot measure it; then reason and detail say why */
	char *implausible; /* a formula that is not 0 when the value cannot be true, or NULL */
	enum reason reason;
	char *detail;
	bool absent; /* this node lacks its kind of device, so it is shown only on request */

	/* Set by layout_finish(), where there is a formula. */
	struct formula *compiled, *compiled_implausible;
	struct metric_check *checks; /* its own, and those of the metrics that its formula uses */
	size_t n_checks;
	enum level level; /* the finest at which it is measured */
	bool additive;	  /* a rate whose counts add up over CPUs and over time */
	bool share;	  /* its unit is "share" */
	bool energy;	  /* it rests on a counter of energy, which not everyone may read finely */
};

/* All zero is empty. */
struct catalog {
	struct metric **metrics;
	size_t n_metrics;
};

/* Adds every built-in metric, each as unsupported. */
void catalog_add_builtin(struct catalog *catalog);

/* Adds a metric that has a new name and, so far, no formula. */
struct metric *catalog_add(struct catalog *catalog, enum metric_kind kind, const char *name,
			   const char *unit);
struct metric *catalog_find(const struct catalog *catalog, const char *name); /* or NULL */
void catalog_free(struct catalog *catalog);

/* The same as catalog_find() for a finished layout, but NULL for one without a formula. */
const struct metric *catalog_find_measured(const struct catalog *catalog, const char *name);

/*
 * Adds the lender's metrics that are new or absent here. They are not copied, so free only the
 * array, and do not call catalog_free().
 */
void catalog_borrow(struct catalog *catalog, const struct catalog *lender);

/* The public metric that is nearest to a mistyped name. */
struct suggestion catalog_suggest(const struct catalog *catalog, const char *typed);

/*
 * Adds the term "FLAG:METRIC". While its formula is not 0, the metric has that flag, and so has
 * each metric whose formula uses it. The flag is FLAG_PARTIAL or FLAG_ESTIMATED.
 */
void catalog_add_check(struct catalog *catalog, enum flag flag, const char *metric,
		       const char *formula);

/* Each of these two undoes the other. */
void metric_define(struct metric *metric, const char *formula);
void metric_refuse(struct metric *metric, enum reason reason, const char *detail);

static inline bool metric_is_public(const struct metric *metric)
{
	return metric->kind <= METRIC_CUSTOM;
}

/*
 * The public metrics that a comma list of names and shell patterns picks, in the list's order and
 * each once; NULL or "" picks all. The caller frees *out, even after a failure. An item that picks
 * nothing is a mistake, with the code "unknown_metric"; *out then holds what the others picked.
 * An item picks absent metrics only if it matches no others.
 */
MUST_CHECK int catalog_select(const struct catalog *catalog, const char *list,
			      const struct metric ***out, size_t *n, struct error *err);
