/* All that is kept of a log: totals by routine, shape, rank and GPU, and the slowest calls. */
#pragma once

#include "base/strset.h"
#include "client/mkl/groups.h"

#define MKL_MOST_ROUTINES 4000
#define MKL_MOST_SHAPES 100000
#define MKL_MOST_RANKS 100000
#define MKL_MOST_GPUS 64
#define MKL_MOST_VERSIONS 16

/* Where a call was logged. */
struct mkl_origin {
	int rank;	  /* -1 if that is unknown */
	const char *file; /* NULL unless there are several; it must outlive the tally */
	uint64_t line;	  /* 0 if that is unknown */
};

struct mkl_slow_call {
	char *key;
	struct mkl_totals totals;
	struct mkl_origin origin;
	int threads;			 /* 0 if that is unknown */
	uint64_t serial;		 /* of two that took as long, the earlier is kept */
	const struct mkl_group *pending; /* its shape, while totals has the time as logged */
};

/* A heap, with the quickest first. */
struct mkl_slowest {
	struct mkl_slow_call *calls;
	size_t n;
};

/* The first byte of a key of ranks. Calls without a rank go by their file, if there are several. */
#define MKL_BY_RANK 'r' /* an int follows */
#define MKL_BY_FILE 'f'

/*
 * Calls of the log that is being read. They join the totals at its end, when the overhead in their
 * times is known best.
 */
struct mkl_pending {
	struct mkl_overhead overhead;
	struct mkl_group **shapes; /* those with times */
	size_t n_shapes;
	struct mkl_groups ranked; /* the calls whose lines name a rank, by shape and rank */
};

struct mkl_tally {
	struct mkl_pending pending;
	double calls_read; /* from logs, including the pending ones */
	struct mkl_totals kinds[MKL_N_KINDS];
	struct mkl_groups routines, shapes, ranks;
	struct mkl_totals gpus[MKL_MOST_GPUS];
	char *gpu_names[MKL_MOST_GPUS];
	struct mkl_slowest slowest[MKL_N_KINDS];
	size_t most_slowest;
	uint64_t serial;
	double processes, torn;
	bool lost_file;	  /* MKL could not open its log */
	bool cut_short;	  /* the input ended in an error */
	bool part_lists;  /* it is merged from lists of shapes that were cut */
	bool threaded;	  /* several threads of a process made calls */
	bool uncorrected; /* some times are from a saved tally that left the overhead in them */
	struct strset versions;
	json_t *declared; /* from mkl_headers_read(), or NULL; the tally owns it */
};

struct mkl_tally *mkl_tally_new(size_t most_slowest);
void mkl_tally_free(struct mkl_tally *tally); /* accepts NULL */

struct mkl_call {
	struct mkl_record record;
	struct mkl_origin origin;
	bool rejected; /* MKL's error message came before it */
};

#define MKL_BATCH 16

/*
 * n is MKL_BATCH at most. source is the origin of the log's lines that name no rank. The totals are
 * whole only after mkl_tally_end_log().
 */
void mkl_tally_add(struct mkl_tally *tally, const struct mkl_origin *source,
		   const struct mkl_call *calls, size_t n);

/* The next log may be from another machine, so its overhead is found anew. */
void mkl_tally_end_log(struct mkl_tally *tally, const struct mkl_origin *source);

/* For loading and merging tallies. mkl_tally_add_slow() copies the key. */
void mkl_tally_add_rank(struct mkl_tally *tally, const struct mkl_origin *origin,
			const struct mkl_totals *part);
void mkl_tally_add_slow(struct mkl_tally *tally, struct mkl_slow_call call);
void mkl_tally_add_version(struct mkl_tally *tally, const char *version);

struct mkl_totals mkl_tally_whole(const struct mkl_tally *tally);

/* Whether logging may have taken a tenth or more of a run's CPU time. NULL gives false. */
bool mkl_tally_distorts(const struct mkl_tally *tally, double cpu_seconds);
