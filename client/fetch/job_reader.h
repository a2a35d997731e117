/* Reads a list of jobs as it arrives, so that only one job is in memory at a time. */
#pragma once

#include "job/report_reader.h"

/* It lives only as long as the call that it is passed to. */
struct listed_job {
	struct job_record *record;
	char *host; /* NULL unless the list is of several hosts */
};

typedef void listed_job_fn(void *context, const struct listed_job *job);

struct job_reader {
	size_t n_failed; /* hosts that did not answer */
	double untracked;
	char *instance; /* or NULL */

	/* The rest is private. */
	struct json_reader *parser;
	listed_job_fn *take;
	void *context;
	enum {
		LIST_OTHER,
		LIST_JOBS,
		LIST_FAILED
	} member;
	bool has_jobs;
	struct report_reader report;
	struct listed_job job;
};

/* The reader must stay at its address. */
void job_reader_init(struct job_reader *reader, listed_job_fn *take, void *context);
void job_reader_free(struct job_reader *reader);

/* The text is the reply of /v1/jobs, which is not trusted. After a failure, only free the reader.
 */
MUST_CHECK int job_reader_feed(struct job_reader *reader, const char *bytes, size_t n,
			       struct error *err);
MUST_CHECK int job_reader_end(struct job_reader *reader, struct error *err);
