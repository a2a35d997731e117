/* The values of one interval, as the daemon sends them. */
#pragma once

#include "base/strset.h"
#include "client/args.h"
#include "client/fetch/reply.h"

extern const struct option_spec option_window;

struct reading {
	const char *metric, *scope, *unit;
	double value, coverage;	     /* NaN and 0 if it is missing */
	const char *reason, *detail; /* NULL unless it is missing; detail may be "" */
	const json_t *flags;	     /* an array of names, or NULL */
	bool unmeasurable;	     /* it will stay missing until somebody changes the node */
	double seconds;		     /* that it was measured for; 0 if that is the snapshot's */

	/* These are set only where there are several hosts. */
	const char *host, *time;
	bool silent; /* it stands in for a host that did not answer */
};

/* Its strings live as long as json. */
struct snapshot {
	json_t *json;
	const char *host, *time;
	int64_t time_ns;
	double seconds;
	double skipped; /* intervals that a stream did not send on their own */
	struct reading *readings;
	size_t n_readings;
};

/* After any of these, even a failed one, call snapshot_free(). The first takes over json. */
MUST_CHECK int snapshot_read(struct snapshot *snapshot, json_t *json, struct error *err);
MUST_CHECK int snapshot_parse(struct snapshot *snapshot, const struct text *body,
			      struct error *err);

/*
 * Asks for metrics under --by, --scope and --window, and leaves the reply in body. A daemon that
 * has just started is given the time for its first interval.
 */
MUST_CHECK int snapshot_fetch(struct snapshot *snapshot, const struct args *args,
			      const char *metrics, struct text *body, struct error *err);
void snapshot_free(struct snapshot *snapshot);

/* Sets host, time and silent, from the JSON of a value or series of that snapshot. */
void reading_set_origin(struct reading *reading, const struct snapshot *snapshot,
			const json_t *json);

/* For a heading: the host, or "15 of 16 hosts". */
void snapshot_add_hosts(const struct snapshot *snapshot, struct text *out);

/* Marks a reading as missing. Either text may be NULL. */
void reading_set_missing(struct reading *reading, const char *reason, const char *detail);

/* Borrows from a row of a job's report. The value is NaN if it is missing, or if row is NULL. */
struct reading reading_of_row(const json_t *row);

/* Whether it is a value with a coverage that does not round to 100 %. */
bool reading_is_partial(const struct reading *reading);

/* The signs that tables put on a value, and the sentences that explain them. */
const char *reading_mark(const struct reading *reading);
void reading_add_legends(const struct reading *reading, struct strset *legends);
