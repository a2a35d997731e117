/* A query to the history: which values, over which time and in which steps. */
#pragma once

#include "base/timestamp.h"
#include "model/series_set.h"

/* Limits on one answer. They bound its memory. */
#define HISTORY_DEFAULT_POINTS 4000 /* what the default step must fit */
#define HISTORY_MAX_POINTS 100000
#define HISTORY_MAX_SERIES 125000
#define HISTORY_MAX_VALUES 500000 /* points times series */

/* As the user typed them. Each may be NULL, for the default. */
struct history_words {
	const char *metrics, *by, *scope, *from, *to, *step;
	const char *total; /* yes: one step that covers the whole range */
	const char *stat;  /* mean, min or max */
};

struct history_request {
	struct query query;
	int64_t from_ns, to_ns;
	int64_t step_ns; /* 0: the finest that fits the limit on points */
	enum statistic statistic;
	bool total, from_given;

	/* These are not parsed, and start as zero. */
	int64_t min_step_ns, min_energy_step_ns; /* no value may resolve less time than this */
	bool (*cancelled)(void *context);	 /* asked often; true gives -ECANCELED */
	void *context;
	struct layout *live; /* judges the query while nothing is stored yet */
	bool own_jobs_only;  /* those of uid */
	int64_t uid;
};

/* Call history_request_free() even after a failure. */
MUST_CHECK int history_request_parse(struct history_request *request,
				     const struct history_words *words, int64_t now_ns,
				     enum timestamp_zone zone, struct error *err);
void history_request_free(struct history_request *request);
