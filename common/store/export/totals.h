/*
 * What a node and its jobs counted, in the order in which it was stored, under Prometheus' names. A
 * cursor is a position in that order, so no step of the clock makes a count come twice or not at
 * all.
 */
#pragma once

#include "format/prometheus.h"
#include "store/export/totals_request.h"
#include "store/record.h"

#define TOTALS_DEFAULT_STEP_NS (15 * SECOND_NS)
#define TOTALS_MAX_STEP_NS (5 * MINUTE_NS)
#define TOTALS_DEFAULT_POINTS 120
#define TOTALS_MAX_POINTS 1000

/* As the user typed them. Each may be NULL. */
struct totals_words {
	const char *after, *from, *step, *limit;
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

/* The labels of the series that a page names. All zero is empty. */
struct totals_labels {
	struct strset series;
	struct text members;
};

/* Appends them as an object under this name, after a comma, and frees them. */
void totals_labels_write(struct totals_labels *labels, const char *name, struct text *out);

/* Gathers samples as the members of JSON objects. Only the first member needs setting. */
struct totals_members {
	struct totals_labels *labels;
	struct text counters, gauges;
};

/* For a struct prom_sink whose context is a struct totals_members. */
void totals_members_take(void *members, const struct prom_sample *sample);

/* Appends two objects under these names, each after a comma, and frees the members. */
void totals_members_write(struct totals_members *members, const char *counters, const char *gauges,
			  struct text *out);
