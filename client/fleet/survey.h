/* All that an engine holds about some metrics in some time, host by host. */
#pragma once

#include "client/fleet/derive.h"
#include "model/query.h"

struct survey_host {
	char *name;    /* with the labels that tell it apart, if its host comes more than once */
	size_t origin; /* SIZE_MAX for one of --hosts that the engine does not know */
	struct ticks ticks;
};

struct survey {
	struct engine engine;
	struct catalog catalog;
	const struct metric **metrics; /* those asked for */
	size_t n_metrics;
	json_t *formulas; /* for each metric, an object with their texts as its keys */
	enum level by;
	struct traces traces;
	struct survey_host *hosts; /* in the order of their names */
	size_t n_hosts;
};

/* Call survey_close() even after a failure. */
MUST_CHECK int survey_open(struct survey *survey, const struct args *args,
			   const struct query *query, struct error *err);
void survey_close(struct survey *survey);

/* Fills in the hosts that have samples since known_ns, with their ticks from from_ns to to_ns. */
MUST_CHECK int survey_hosts(struct survey *survey, int64_t known_ns, int64_t from_ns, int64_t to_ns,
			    struct error *err);

/* Then picks the metrics, among those known in that time, and fetches what they rest on. */
MUST_CHECK int survey_metrics(struct survey *survey, const char *metrics, int64_t from_ns,
			      int64_t to_ns, struct error *err);
