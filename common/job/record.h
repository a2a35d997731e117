/* The record of a job: who ran what and when, and what it counted. Its JSON is the job's report. */
#pragma once

#include "job/gpus.h"
#include "model/fold.h"

#define JOB_NO_UID (-1)
#define JOB_NO_STATUS (-1)

/* Rows of a report that code sets or reads. schema/catalog_figures.ini describes the figures. */
#define ROW_WALL "time.wall"
#define ROW_USER "time.user"
#define ROW_SYSTEM "time.system"
#define ROW_PEAK "memory.peak"
#define ROW_PEAK_WITH_CACHE "memory.peak_with_cache"
#define ROW_UNCOUNTED "time.uncounted"
#define ROW_MPI "time.mpi"
#define ROW_MPI_SHARE "mpi.share"
#define ROW_OUTSIDE "time.outside_ranks"
#define ROW_CPUS_USED "cpu.used"
#define ROW_MEMORY_USED "memory.used"
#define ROW_FLOPS "cpu.flops"
#define ROW_GPU_FLOPS_DP "gpu.flops_dp"
#define ROW_GPU_FLOPS_SP "gpu.flops_sp"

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

/* A row's values over the tasks. Each is NaN if only the total is known. */
struct spread {
	double avg, min, max;
};

#define SPREAD_UNKNOWN ((struct spread){ .avg = NAN, .min = NAN, .max = NAN })

struct job_row {
	char *metric, *unit;
	struct result result; /* of all tasks together; the row owns its detail */
	bool additive;
	bool has_spread; /* or else it is of a single task */
	struct spread spread;
};

struct spread job_row_spread(const struct job_row *row);
void job_row_set_spread(struct job_row *row, struct spread spread);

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
	struct gpu_faults gpu_faults;
	struct job_row *rows;
	size_t n_rows;

	/* A report may be of several tasks: ranks, hosts or runs. */
	size_t tasks;
	size_t runs;	 /* how many separate runs, launches and jobs it adds up */
	size_t n_cpus;	 /* if cpus does not list them; see job_record_n_cpus() */
	bool incomplete; /* a part is left out, and a note says which */
	struct strset notes;
};

struct job_record *job_record_new(void);
struct job_record *job_record_copy(const struct job_record *record);
void job_record_free(struct job_record *record); /* accepts NULL */
void job_record_clear_rows(struct job_record *record);

/* Replaces its GPUs and their faults with copies of another record's. */
void job_record_copy_gpus(struct job_record *record, const struct job_record *from);

size_t job_record_n_cpus(const struct job_record *record);
PRINTF_LIKE(2, 3) void job_record_note(struct job_record *record, const char *format, ...);

/* Each adds a row, or replaces the one of that name, and copies the strings. */
struct job_row *job_record_put(struct job_record *record, const struct job_row *row);
struct job_row *job_record_set(struct job_record *record, const char *metric, const char *unit,
			       bool additive, const struct result *result);

/* The same for a row that the catalog has, and that is no rate. */
struct job_row *job_record_set_figure(struct job_record *record, const char *name,
				      struct result result);

const struct job_row *job_record_find(const struct job_record *record, const char *metric);

/* These give NaN for a row that is absent, missing or implausible. */
double job_record_total(const struct job_record *record, const char *metric);
struct spread job_record_spread(const struct job_record *record, const char *metric);

/* Adds the figures that are counts of metrics, such as energy, and then the rows that it lacks. */
void job_record_add_counted(struct job_record *record, const struct job_record *counted);

/* Whether it is a time, a size or an energy, which add up over tasks as rates do. */
bool job_row_is_amount(const struct job_row *row);

/* Whether it is measured on a socket, GPU or node, so that all tasks there see the same. */
bool job_row_is_per_host(const struct job_row *row);

/* Whether a value was measured throughout, but for rounding. */
static inline bool result_is_covered(const struct result *result)
{
	return result->coverage >= 0.995;
}

/* Whether it is a figure that does not come from counters, such as the CPU time. */
bool job_row_is_measured_figure(const struct job_row *row);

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

void job_row_add_json(struct text *out, const struct job_row *row);

/* With the rows that the patterns in metrics pick. */
void job_record_add_json(const struct job_record *record, const char *metrics, struct text *out);

/* The same without the closing brace. hosts stands in for the record's one host, unless NULL. */
void job_record_start_json(const struct job_record *record, const char *metrics,
			   const struct strset *hosts, struct text *out);
