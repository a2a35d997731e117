/* Finds a job by its id: in the folder where the epilog saves reports, and at the daemon. */
#pragma once

#include "client/args.h"
#include "client/report/saved.h"

/* Adds a part for each host that has one. It fails if neither place knows the job. */
MUST_CHECK int lookup_job(const struct args *args, const char *id, struct saved *saved,
			  struct error *err);

/*
 * The same, but from the hosts of --hosts or --cluster alone. If one of them did not answer, it
 * says so in saved and returns EXIT_FAILURE.
 */
MUST_CHECK int lookup_job_on_hosts(const struct args *args, const char *id, struct saved *saved,
				   struct error *err);
