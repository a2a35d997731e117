/* The report of one or more tasks: a job's record, and how each of its rows spreads over them. */
#pragma once

#include "base/strset.h"
#include "client/profile/profile.h"
#include "job/record.h"

#define SUMMARY_MAX_SIZE (16 << 20) /* of its JSON */

#define MERGED_ID "merged" /* of a report whose parts have different ids */

#define ROW_MPI "time.mpi"
#define ROW_OUTSIDE "time.outside_ranks"
#define ROW_MPI_SHARE "mpi.share"
#define ROW_FLOPS "cpu.flops"

/* Each is NaN if only the total is known. */
struct spread {
	double avg, min, max;
	double weight; /* of a merged ratio, the sum of its parts' weights; otherwise 0 */
};

#define SPREAD_UNKNOWN ((struct spread){ .avg = NAN, .min = NAN, .max = NAN })

struct spread spread_of_one(double value); /* of a single task */

/* A process's MPI rank in a parallel launch. */
struct rank {
	int number;		  /* -1 if the process is no rank */
	int size;		  /* of the launch, or 0 if that is unknown */
	char launch[JOB_ID_SIZE]; /* tells launches apart; may be "" */
};

#define NO_RANK ((struct rank){ .number = -1 })
#define RANK_MAX ((1 << 24) - 1)

/* It owns what it points to. */
struct summary {
	struct job_record *record; /* its rows hold the totals; add to them with summary_set() */
	struct spread *spreads;	   /* one for each row */
	struct strset hosts;
	size_t tasks, n_cpus;
	struct rank rank; /* merged ranks of one launch keep its size and name */
	bool mpi;	  /* its tasks are ranks */
	bool incomplete;  /* some tasks are left out, and a note says which */
	struct strset notes;
	struct profile *profile; /* NULL if none was asked for */
	struct mkl_tally *mkl;	 /* NULL without --mkl */

	/* How many separate runs, launches and jobs it adds up. If several, their commands. */
	size_t runs;
	struct strset commands;

	/* For merging a report that was read, which may be a merged one. */
	struct strset keys;	    /* a unique key for each task's report that was merged in */
	struct strset host_aliases; /* what its hosts call themselves, if hosts has other names */
	struct strset absences; /* the notes on absent parts, if only those make it incomplete */
};

/* The summary of one task. Takes over the record. */
struct summary *summary_new(struct job_record *record);
void summary_free(struct summary *summary); /* accepts NULL */

/* Frees the profile and the MKL tally. Pointers into the summary become invalid. */
void summary_drop_profiles(struct summary *summary);

/* Adds a row, or replaces the one of that name. It copies the strings. */
void summary_set(struct summary *summary, const struct job_row *row, struct spread spread);

/* The same for a figure of a single task that is no rate. */
void summary_set_figure(struct summary *summary, const char *metric, const char *unit, double value,
			double coverage);
void summary_set_missing(struct summary *summary, const char *metric, const char *unit,
			 enum reason reason, const char *detail);

/* These give NaN for a row that is absent, missing or implausible. */
double summary_total(const struct summary *summary, const char *metric);
struct spread summary_spread(const struct summary *summary, const char *metric);

PRINTF_LIKE(2, 3) void summary_note(struct summary *summary, const char *format, ...);
void summary_note_uncounted(struct summary *summary); /* explains ROW_UNCOUNTED, if present */

/* A status of 0 says nothing unless the job completed: Slurm also gives it after a timeout. */
bool summary_has_exit_status(const struct summary *summary);

/* Whether a value was measured throughout, but for rounding. */
bool result_is_covered(const struct result *result);

int summary_rank_of_key(const char *key); /* -1 if the key is not a rank's */

/* Whether the row is measured on a socket, GPU or node, so that all tasks there see the same. */
bool row_is_per_host(const struct job_row *row);

/* Reads a report of the daemon or a saved one. The text is not trusted. */
MUST_CHECK int summary_parse(const char *text, struct summary **out, struct error *err);
MUST_CHECK int summary_parse_reply(const struct text *body, struct summary **out,
				   struct error *err);
void summary_add_json(const struct summary *summary, const struct strset *findings,
		      struct text *out);
