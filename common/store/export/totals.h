/*
 * What a node and its jobs counted, in the order in which it was stored, under Prometheus' names. A
 * cursor is a place in that order, so no step of the clock makes a count come twice or not at all.
 */
#pragma once

#include "format/prometheus.h"
#include "job/filter.h"
#include "store/record.h"

#define TOTALS_DEFAULT_STEP_NS (15 * SECOND_NS)
#define TOTALS_MAX_STEP_NS (5 * MINUTE_NS)
#define TOTALS_DEFAULT_POINTS 120
#define TOTALS_MAX_POINTS 1000

struct totals_cursor {
	int64_t database; /* its identity */
	int64_t seq;	  /* of the next interval; 0 if there is no cursor */
	int64_t time_us; /* when the one before that ended, which tells a database that went back */
};

/* As the user typed them. Each may be NULL. */
struct totals_words {
	const char *after, *from, *step, *limit;
};

struct totals_request {
	struct totals_cursor after;
	int64_t from_us, step_us;
	size_t limit;

	/* These are not parsed. */
	struct job_viewer viewer;
	bool coarse_only;	   /* it may not resolve less than a second */
	const struct layout *live; /* has the Prometheus names, which are not stored */
};

MUST_CHECK int totals_request_parse(struct totals_request *request,
				    const struct totals_words *words, int64_t now_ns,
				    struct error *err);

/*
 * Opens the database, appends the members of one page's JSON object to out, each after a comma, and
 * closes it again. It gives -EACCES for a coarse_only request whose cursor splits a second.
 */
MUST_CHECK int totals_answer(const char *path, const struct totals_request *request,
			     struct text *out, struct error *err);

/* Gathers samples as the members of JSON objects. Start from { 0 }. */
struct totals_members {
	struct text counters, gauges;
};

/* A sink's function, whose context is the members. */
void totals_members_take(void *members, const struct prom_sample *sample);

/* Appends two objects under these names, each after a comma, and frees the members. */
void totals_members_write(struct totals_members *members, const char *counters, const char *gauges,
			  struct text *out);
