/* The report of one or more tasks: a job's record, and what only the client knows of it. */
#pragma once

#include "base/strset.h"
#include "client/profile/profile.h"
#include "job/record.h"

#define SUMMARY_MAX_SIZE (16 << 20) /* of its JSON */

#define MERGED_ID "merged" /* of a report whose parts have different ids */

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
	struct job_record *record;
	struct strset hosts;
	struct rank rank;	 /* merged ranks of one launch keep its size and name */
	bool mpi;		 /* its tasks are ranks */
	struct profile *profile; /* NULL if none was asked for */
	struct mkl_tally *mkl;	 /* NULL without --mkl */

	struct strset commands; /* of several separate runs */

	/* For merging a report that was read, which may be a merged one. */
	struct strset keys;	    /* a unique key for each task's report that was merged in */
	struct strset host_aliases; /* what its hosts call themselves, if hosts has other names */
	struct strset absences; /* the notes on absent parts, if only those make it incomplete */
};

/* The summary of one task. Takes over the record. */
struct summary *summary_new(struct job_record *record);

/* Gives the summary of a report that was read what it lacks: a key, and a note on uncounted time.
 */
void summary_complete(struct summary *summary);
void summary_free(struct summary *summary); /* accepts NULL */

/* Frees the profile and the MKL tally. Pointers into the summary become invalid. */
void summary_drop_profiles(struct summary *summary);

void summary_note_uncounted(struct summary *summary); /* explains ROW_UNCOUNTED, if present */

/* A status of 0 says nothing unless the job completed: Slurm also gives it after a timeout. */
bool summary_has_exit_status(const struct summary *summary);

int summary_rank_of_key(const char *key); /* -1 if the key is not a rank's */

/* Reads a report of the daemon or a saved one. The text is not trusted. */
MUST_CHECK int summary_parse(const char *text, struct summary **out, struct error *err);
MUST_CHECK int summary_parse_reply(const struct text *body, struct summary **out,
				   struct error *err);
void summary_add_json(const struct summary *summary, const struct strset *findings,
		      struct text *out);
