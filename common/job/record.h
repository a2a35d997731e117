/* The record of a job: who ran what and when, and what it counted. Its JSON is the job's report. */
#pragma once

#include "job/gpus.h"
#include "model/fold.h"

#define JOB_NO_UID (-1)
#define JOB_NO_STATUS (-1)

/* The rows of a report that are no metrics of the node. */
#define ROW_WALL "time.wall"
#define ROW_USER "time.user"
#define ROW_SYSTEM "time.system"
#define ROW_PEAK "memory.peak"
#define ROW_PEAK_WITH_CACHE "memory.peak_with_cache"

enum job_kind {
	JOB_SLURM,
	JOB_PBS,
	JOB_CONTAINER,
	JOB_CGROUP, /* matches a pattern of [jobs] track */
	JOB_RUN,    /* registered by hwtally run */
	N_JOB_KINDS
};

/* Where a job's counts come from. */
enum attribution {
	ATTRIBUTION_NONE,
	ATTRIBUTION_CPUS,   /* the rows of the CPUs that it owns */
	ATTRIBUTION_CGROUP, /* events of its own, on its cgroup */
	ATTRIBUTION_TASK,   /* events of its own, on its processes */
	N_ATTRIBUTIONS
};

/* How a job ended. A job of several parts has the greatest of their outcomes. */
enum job_outcome {
	OUTCOME_COMPLETED,
	OUTCOME_UNKNOWN, /* not reported; also while it runs */
	OUTCOME_FAILED,
	OUTCOME_SIGNALLED,
	OUTCOME_CANCELLED,
	OUTCOME_TIMEOUT,
	OUTCOME_OUT_OF_MEMORY,
	N_OUTCOMES
};

extern const char *const job_outcome_names[N_OUTCOMES];
extern const char *const job_kind_names[N_JOB_KINDS];
extern const char *const attribution_names[N_ATTRIBUTIONS];

struct job_row {
	char *metric, *unit;
	struct result result; /* the row owns its detail */
	bool additive;
};

/* Made by job_record_new(). It owns what it points to. */
struct job_record {
	int64_t key; /* tells jobs with one id apart, and grows with their start */
	char id[JOB_ID_SIZE];
	enum job_kind kind;
	enum attribution attribution;
	int64_t uid;
	char *user, *command, *host; /* each may be NULL */
	int64_t start_ns, stop_ns;   /* wall times; the stop is 0 while it runs */
	double wallclock;
	enum job_outcome outcome;
	int exit_status;
	int signal;	       /* that ended it, or 0 */
	char *allocated_hosts; /* the scheduler's host list, such as "n[01-04]"; or NULL */
	struct idset cpus;
	struct job_gpus gpus;
	struct job_row *rows;
	size_t n_rows;
};

struct job_record *job_record_new(void);
struct job_record *job_record_copy(const struct job_record *record);
void job_record_free(struct job_record *record); /* accepts NULL */
void job_record_clear_rows(struct job_record *record);

/* Adds a row, or replaces the one of that name. It copies the strings. */
void job_record_set(struct job_record *record, const char *metric, const char *unit, bool additive,
		    const struct result *result);
const struct job_row *job_record_find(const struct job_record *record, const char *metric);

/*
 * What an exit status alone tells. Slurm gives 0 for a job that timed out or was cancelled too, so
 * 0 means success only for a run.
 */
enum job_outcome job_outcome_of_status(enum job_kind kind, int exit_status);

/* "SIGKILL", or "SIG40" for one without a name. */
struct signal_name {
	char text[16];
};
struct signal_name signal_name(int signal);
int signal_from_name(const char *name); /* 0 if it is none */

/* patterns is a comma list of shell patterns, or NULL for all. */
bool job_row_is_picked(const char *patterns, const char *name);

/* With the rows that the patterns in metrics pick. */
void job_record_add_json(const struct job_record *record, const char *metrics, struct text *out);
