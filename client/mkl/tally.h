/* All that is kept of a log: totals by routine, shape, rank and GPU, and the slowest calls. */
#pragma once

#include "client/mkl/groups.h"
#include "client/names.h"

#define MKL_MOST_ROUTINES 4000
#define MKL_MOST_SHAPES 100000
#define MKL_MOST_RANKS 100000
#define MKL_MOST_GPUS 64
#define MKL_MOST_VERSIONS 16

/* Where a call stands. */
struct mkl_origin {
	int rank;	  /* -1 if that is unknown */
	const char *file; /* NULL unless there are several; it must outlive the tally */
	uint64_t line;	  /* 0 if that is unknown */
};

struct mkl_slow_call {
	char *key;
	struct mkl_totals totals;
	struct mkl_origin origin;
	int threads;	 /* 0 if that is unknown */
	uint64_t serial; /* of two that took as long, the earlier is kept */
};

/* A heap, with the quickest first. */
struct mkl_slowest {
	struct mkl_slow_call *calls;
	size_t n;
};

/* The first byte of a key of ranks. Calls without a rank go by their file, if there are several. */
#define MKL_BY_RANK 'r' /* an int follows */
#define MKL_BY_FILE 'f'

struct mkl_tally {
	struct mkl_totals kinds[MKL_N_KINDS];
	struct mkl_groups routines, shapes, ranks;
	struct mkl_totals gpus[MKL_MOST_GPUS];
	char *gpu_names[MKL_MOST_GPUS];
	struct mkl_slowest slowest[MKL_N_KINDS];
	size_t most_slowest;
	uint64_t serial;
	double processes, torn;
	bool lost_file;	 /* MKL could not open its log */
	bool cut_short;	 /* the input ended in an error */
	bool part_lists; /* it is merged from lists of shapes that were cut */
	struct names versions;
	json_t *declared; /* from headers.h, or NULL; the tally owns it */
};

struct mkl_tally *mkl_tally_new(size_t most_slowest);
void mkl_tally_free(struct mkl_tally *tally); /* accepts NULL */

struct mkl_call {
	struct mkl_record record;
	struct mkl_origin origin;
	bool rejected; /* MKL's error message came before it */
};

#define MKL_BATCH 16

/* n is MKL_BATCH at most. */
void mkl_tally_add(struct mkl_tally *tally, const struct mkl_call *calls, size_t n);

/* The parts of that, and more, for those that merge tallies. The second copies the key. */
void mkl_tally_add_rank(struct mkl_tally *tally, const struct mkl_origin *origin,
			const struct mkl_totals *part);
void mkl_tally_add_slow(struct mkl_tally *tally, struct mkl_slow_call call);
void mkl_tally_add_version(struct mkl_tally *tally, const char *version);

struct mkl_totals mkl_tally_whole(const struct mkl_tally *tally);
bool mkl_call_is_slower(const struct mkl_slow_call *a, const struct mkl_slow_call *b);
