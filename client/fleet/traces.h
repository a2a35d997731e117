/* The samples that an engine holds, sorted by the daemon that they came from. */
#pragma once

#include "client/fleet/engine.h"
#include "model/exposition.h"

enum trace_kind {
	TRACE_CLOCK, /* the time that the counters have run for */
	TRACE_START, /* when they began at 0; only where they are scraped */
	TRACE_COUNTER,
	TRACE_GAUGE,
	TRACE_SECONDS, /* the time in which a counter was counting */
	TRACE_ROWS,    /* what avg() divides by */
	TRACE_COVERAGE,
	TRACE_IMPLAUSIBLE,
	TRACE_PARTIAL,
	TRACE_FORMULA,
	TRACE_UNAVAILABLE,
};

struct trace_sample {
	int64_t ms;
	double value;
};

struct trace {
	enum trace_kind kind;
	char *name; /* of a metric or an operand; "" for the first two kinds */
	char *part; /* its scope; for the last two kinds, the formula or the reason */
	struct trace_sample *samples; /* in order of time, after traces_sort() */
	size_t n;
};

/* One daemon, as one scraper or pusher saw it. */
struct origin {
	char *host;
	char *labels; /* those that are not ours, which tell it from others of that host */
	struct names keys;
	struct trace *traces; /* for each key */
};

/* Start from { 0 }. */
struct traces {
	struct names keys;
	struct origin *origins; /* for each key */
	size_t n_samples;
};

/* The origin of a series, which is added if it is new. NULL if --hosts leaves it out. */
struct origin *traces_origin(struct traces *traces, const struct engine *engine,
			     const json_t *labels);

/* Adds the series of a range vector. The catalog names the built-in families. */
void traces_add(struct traces *traces, const struct engine *engine, const struct catalog *catalog,
		const json_t *result);
void traces_sort(struct traces *traces);

/* Adds the raw samples of a selector in a range, page by page, and sorts them. */
MUST_CHECK int traces_fetch(struct traces *traces, struct engine *engine,
			    const struct catalog *catalog, const char *selector, int64_t from_ns,
			    int64_t to_ns, struct error *err);
void traces_free(struct traces *traces);

const struct trace *origin_find(const struct origin *origin, enum trace_kind kind, const char *name,
				const char *part); /* or NULL */

/* These two accept NULL. The second gives the last sample that is not later, or NULL. */
const struct trace_sample *trace_at(const struct trace *trace, int64_t ms);
const struct trace_sample *trace_until(const struct trace *trace, int64_t ms);

/* Fills an empty catalog with the built-in metrics, and marks those that add up. */
void traces_know_builtin(struct catalog *catalog);

/* Whether a family holds how much was counted: a counter, or what a job has in place of one. */
bool traces_has_count(const char *family);

/*
 * Notes in the catalog that some node has that metric, which is added if it is an event or a site's
 * own. Gives it, or NULL.
 */
struct metric *traces_learn(struct catalog *catalog, const json_t *labels);
