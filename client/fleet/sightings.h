/* The last samples that an engine has of jobs. */
#pragma once

#include "client/fleet/traces.h"

#define JOB_FAMILY "hwtally_job_"
#define SIGHTING_COUNT "count" /* in place of a family: each metric's counter */

struct sightings {
	struct engine engine;
	struct catalog catalog; /* it learns the metrics that the jobs have */
	json_t *hosts;	  /* host, then job, then family, perhaps then metric: the last value */
	json_t *versions; /* the same jobs while they are fetched, apart for each scraper or pusher
			   */
	json_t *reasons;  /* host, then metric: why the node lacked it */
};

/* Call sightings_close() even after a failure. */
MUST_CHECK int sightings_open(struct sightings *sightings, const struct args *args,
			      struct error *err);
void sightings_close(struct sightings *sightings);

/*
 * Fills in hosts, from the families' samples since from_ns. id is "" for all jobs. Of the jobs
 * that had one id on one host, it takes the newest alone, and all from one scraper or pusher.
 */
MUST_CHECK int sightings_fetch_jobs(struct sightings *sightings, const struct names *families,
				    const char *id, int64_t from_ns, struct error *err);

/* Fills in the reasons of those hosts. A job has no series for what it lacks, but its node has. */
MUST_CHECK int sightings_fetch_reasons(struct sightings *sightings, const struct names *metrics,
				       int64_t from_ns, int64_t to_ns, struct error *err);

/* Adds the hosts that have samples in that time, but no jobs. */
MUST_CHECK int sightings_fetch_hosts(struct sightings *sightings, int64_t from_ns, int64_t to_ns,
				     struct error *err);

/* Of a job, or NaN. metric is NULL for a family that has none. */
double sighting_number(const json_t *job, const char *family, const char *metric);

/* Sets the outcome and the signal, and leaves them alone if the job has no such series. */
void sighting_take_outcome(const json_t *job, struct job_record *record);

/* Whether series with other labels are about another job with this one's host name and id. */
bool sighting_has_namesake(const json_t *job);

const char *sighting_hosts(const json_t *job); /* the allocated ones, or NULL */

/* Of its hwtally_job_info, or NULL. */
const char *sighting_label(const json_t *job, const char *label);
