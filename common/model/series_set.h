/*
 * The answer to a query, whatever gave it: the live ring, the store, several hosts, Prometheus or a
 * recording. It has points in time, and a series of results for each host, metric and scope.
 */
#pragma once

#include "base/strset.h"
#include "model/fold.h"

enum series_set_kind {
	SERIES_SNAPSHOT, /* one point: a recent interval */
	SERIES_HISTORY,
	SERIES_TOTAL, /* a history of at most one point, which covers its whole range */
};

/* What a history's value says about the intervals of its point. */
enum statistic {
	STATISTIC_MEAN,
	STATISTIC_MIN,
	STATISTIC_MAX,
	N_STATISTICS
};

extern const char *const statistic_names[N_STATISTICS];

struct point {
	int64_t time_ns; /* of its end, on the wall clock */
	double seconds;	 /* that were recorded */
};

struct series {
	const char *metric, *scope, *unit;
	const char *address; /* of a GPU in a history, or NULL */
	bool additive;
	struct result *results; /* one for each point */

	/* Why no point has a value, or REASON_NONE. See series_set_explain(). */
	enum reason reason;
	const char *detail;
	const char *cause; /* in a daemon's snapshot, one of CAUSE_* if it is known; or NULL */

	/* NULL, or the name to show for REASON_LOST: a host's failure, or a newer daemon's reason.
	 */
	const char *other_reason;

	/* Only in a set of several hosts. */
	const char *host;
	int64_t time_ns; /* in a snapshot, the end of this host's interval; or 0 */
	bool stand_in;	 /* for a host that gave no answer */
};

struct failed_host {
	const char *host, *reason, *detail;
};

/* All zero is an empty snapshot. It borrows its strings and results, unless told to keep them. */
struct series_set {
	enum series_set_kind kind;
	const char *host; /* of several, their list in short, such as n[01-16] */
	struct point *points;
	size_t n_points;
	struct series *series; /* those of one host follow each other */
	size_t n_series;

	/* Of one daemon's snapshot. */
	const char *instance;  /* or NULL */
	uint64_t seq, skipped; /* the second counts intervals that a stream did not send singly */

	/* Of a history. */
	int64_t from_ns, to_ns;
	int64_t step_ns; /* 0 if the points are the stored samples */
	enum statistic statistic;

	/* Of several hosts. */
	bool several;
	struct strset answered;
	struct failed_host *failed;
	size_t n_failed;

	struct strset strings;
	struct result **blocks;
	size_t n_blocks;
};

void series_set_free(struct series_set *set); /* leaves it empty */

/* Add all points before the first series. */
void series_set_add_point(struct series_set *set, int64_t time_ns, double seconds);

/* If the series has no results, it gets zeroed ones. The pointer lasts until the next addition. */
struct series *series_set_add(struct series_set *set, struct series series);

/* Makes it a snapshot that borrows a plan's outputs and their results. */
void series_set_of_plan(struct series_set *set, const struct plan *plan, struct result *results,
			struct point point);

/* The series of a metric, without results. */
struct series series_of_metric(const struct metric *metric, const char *scope);

/* These hand the set a copy of a string, which may be NULL, and an array of results to free. */
const char *series_set_keep(struct series_set *set, const char *text);
void series_set_keep_results(struct series_set *set, struct result *results);

/* Copies every string that it has borrowed, so that it can outlive their owners. */
void series_set_keep_all(struct series_set *set);

/* Sets each series' reason from its results. One that it has already is the fallback. */
void series_set_explain(struct series_set *set);

/* With a NULL scope, the metric's first. NULL if there is none. */
const struct series *series_set_find(const struct series_set *set, const char *metric,
				     const char *scope);

/* The name of a reason that the series or one of its results has; NULL for REASON_NONE. */
const char *series_reason_name(const struct series *series, enum reason reason);

/* Whether it will stay missing until somebody changes the node. */
bool series_is_unmeasurable(const struct series *series);

unsigned int series_flags(const struct series_set *set,
			  const struct series *series); /* any point's */
