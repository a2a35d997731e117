/* The last samples that an engine has of jobs. */
#pragma once

#include "client/fetch/cluster/prom_series.h"

#define JOB_FAMILY "hwtally_job_"
#define SIGHTING_COUNT "count" /* in place of a family: each metric's counter */

struct prom_jobs {
	struct prom_api engine;
	struct catalog catalog; /* it learns the metrics that the jobs have */
	json_t *hosts;	  /* host, then job, then family, perhaps then metric: the last value */
	json_t *versions; /* the same jobs while they are fetched, apart for each scraper or pusher
			   */
	json_t *reasons;  /* host, then metric: why the node lacked it */
};

/* Call prom_jobs_close() even after a failure. */
MUST_CHECK int prom_jobs_open(struct prom_jobs *sightings, const struct args *args,
			      struct error *err);
void prom_jobs_close(struct prom_jobs *sightings);

/*
 * Fills in hosts, from the families' samples since from_ns. id is "" for all jobs. Of the jobs
 * that had one id on one host, it takes the newest alone, and all from one scraper or pusher.
 */
MUST_CHECK int prom_jobs_fetch_jobs(struct prom_jobs *sightings, const struct strset *families,
				    const char *id, int64_t from_ns, struct error *err);

/* Fills in the reasons of those hosts. A job has no series for what it lacks, but its node has. */
MUST_CHECK int prom_jobs_fetch_reasons(struct prom_jobs *sightings, const struct strset *metrics,
				       int64_t from_ns, int64_t to_ns, struct error *err);

/* Adds the hosts that have samples in that time, but no jobs. */
MUST_CHECK int prom_jobs_fetch_hosts(struct prom_jobs *sightings, int64_t from_ns, int64_t to_ns,
				     struct error *err);

/* Of a job, or NaN. metric is NULL for a family that has none. */
double prom_job_number(const json_t *job, const char *family, const char *metric);

/* Sets the outcome and the signal, and leaves them alone if the job has no such series. */
void prom_job_take_outcome(const json_t *job, struct job_record *record);

/* Whether series with other labels are about another job with this one's host name and id. */
bool prom_job_has_namesake(const json_t *job);

const char *prom_job_hosts(const json_t *job); /* the allocated ones, or NULL */

/* Of its hwtally_job_info, or NULL. */
const char *prom_job_label(const json_t *job, const char *label);
