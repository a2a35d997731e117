/* Values as Prometheus series. A scrape and a push get their names and labels from here. */
#pragma once

#include "job/record.h"

#define SAMPLE_MAX_LABELS 4

struct prom_family {
	const char *name;
	const char *help;	   /* NULL: the metric's description */
	const char *label, *value; /* what tells it from other metrics of the family, or NULL */
	bool counter;
};

struct prom_family prometheus_family(const struct metric *metric);
bool family_is_counter(const char *name);

/* Of the series that say which of a job's values have a flag. */
const char *job_flag_family(enum flag flag);

/* Whether a label, other than a level, says what a sample is of, and not where it comes from. */
bool label_names_a_value(const char *name);

/* It lives only as long as the call that it is passed to. */
struct prom_sample {
	struct prom_family family;
	double number;
	struct {
		const char *name, *value; /* one without a name is left out */
	} labels[SAMPLE_MAX_LABELS];
};

/* Appends name{label="value",...}. */
void sample_add_series(const struct prom_sample *sample, struct text *out);

struct prom_sink {
	void (*take)(void *context, const struct prom_sample *sample);
	void *context;
};

/*
 * A plan of all that is exposed: the public metrics, and the operands of the ratios. Named devices
 * have series of their own at every level, and so has what is measured for each NUMA node.
 */
struct plan *exposition_plan(struct layout *layout, enum level by, const struct scope *scope);

/* The time in which the longest-measured row of an output counted. Unlike a mean, it never falls.
 */
double exposition_measured_seconds(const struct plan_output *output, const struct delta *delta);

/*
 * A counter shows its result's count and seconds, and a gauge its value. seconds is the node's own
 * time, over which the counts were taken.
 */
void expose_node(const struct prom_sink *sink, const struct plan *plan,
		 const struct result *results, double seconds);

/* Who a job is, its times, and how it ended. */
void expose_job(const struct prom_sink *sink, const struct job_record *job);

/* One metric of a job. A missing one gives nothing. */
void expose_job_result(const struct prom_sink *sink, const struct job_record *job,
		       const struct metric *metric, const struct result *result);

/*
 * What only a job's report has: CPU time, peak memory, and each value over the whole
 * job, with its coverage and flags.
 */
void expose_job_report(const struct prom_sink *sink, const struct job_record *job,
		       const struct catalog *catalog);

/* expose_job_result() for each of the rows. An ended job gives only counters, and what is shared.
 */
void expose_job_values(const struct prom_sink *sink, const struct job_record *job,
		       const struct job_record *values, const struct catalog *catalog);
