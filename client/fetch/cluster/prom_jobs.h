/* The last samples that an engine has of jobs. */
#pragma once

#include "client/fetch/cluster/prom_series.h"
#include "job/record.h"

#define JOB_FAMILY "hwtally_job_"
#define JOB_COUNT "count" /* in place of a family: each metric's counter */

/* A number for each of some names. All zero is empty. */
struct number_map {
	struct strset names;
	double *numbers;
};

/* One job on one host, as one scraper or pusher saw it. */
struct prom_job {
	char *host, *id;
	struct number_map values; /* see prom_job_number() */
	double first_start;	  /* the earliest of the jobs with this id, or 0 */

	/* The labels of the hwtally_job_info that says most. Each may be NULL. */
	char *kind, *user, *attribution;
	int info_rank;

	char *allocated_hosts; /* or NULL */
	bool has_outcome;
	enum job_outcome outcome;
	int signal;
	bool has_namesake; /* series with other labels are about another job with this host and id
			    */
};

struct prom_host_jobs {
	struct strset ids;
	struct prom_job **jobs; /* for each id */
};

struct prom_jobs {
	struct prom_api engine;
	struct catalog catalog; /* it learns the metrics that the jobs have */
	struct strset version_keys;
	struct prom_job *versions; /* for each key: the jobs, apart for each scraper or pusher */
	struct strset host_names;
	struct prom_host_jobs *hosts; /* for each name: the best version of each job */
	struct number_map reasons;    /* see prom_jobs_reason() */
};

/* Call prom_jobs_close() even after a failure. */
MUST_CHECK int prom_jobs_open(struct prom_jobs *jobs, const struct args *args, struct error *err);
void prom_jobs_close(struct prom_jobs *jobs);

/*
 * Fills in hosts, from the families' samples since from_ns. id is "" for all jobs. Of the jobs
 * that had one id on one host, it takes the newest alone, and all from one scraper or pusher.
 */
MUST_CHECK int prom_jobs_fetch_jobs(struct prom_jobs *jobs, const struct strset *families,
				    const char *id, int64_t from_ns, struct error *err);

/* Fills in the reasons of those hosts. A job has no series for what it lacks, but its node has. */
MUST_CHECK int prom_jobs_fetch_reasons(struct prom_jobs *jobs, const struct strset *metrics,
				       int64_t from_ns, int64_t to_ns, struct error *err);

/* Adds the hosts that have samples in that time, but no jobs. */
MUST_CHECK int prom_jobs_fetch_hosts(struct prom_jobs *jobs, int64_t from_ns, int64_t to_ns,
				     struct error *err);

/* Why the host lacked a metric, or REASON_NONE. */
enum reason prom_jobs_reason(const struct prom_jobs *jobs, const char *host, const char *metric);

/* The last value of one of a job's series, or NaN. metric is NULL for a family that has none. */
double prom_job_number(const struct prom_job *job, const char *family, const char *metric);
bool prom_job_has(const struct prom_job *job, const char *family);
