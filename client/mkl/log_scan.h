/* Finds MKL's records in a program's output, which comes in pieces of any size. */
#pragma once

#include "base/text.h"
#include "client/mkl/tally.h"

#define MKL_MOST_HELD 1024

/* Start from { tally, { rank, file } }. That rank is for the lines that name none. */
struct mkl_scan {
	struct mkl_tally *tally;
	struct mkl_origin source; /* its line counts those that have ended */
	bool unnumbered;	  /* nobody can look a line up */
	struct text rest;	  /* of a line that has not ended */
	bool mid_line;		  /* the start of that line is gone, */
	int line_rank;		  /* and had this rank */
	bool met_archive;	  /* a line began as a compressed file does */
	size_t open_records;	  /* torn ones whose other half may follow */
	struct mkl_held *held;	  /* what is kept for a rank until its next output */
	size_t n_held;
	struct mkl_call batch[MKL_BATCH]; /* read, but not yet in the tally */
	size_t n_batched;
};

void mkl_scan_feed(struct mkl_scan *scan, const char *bytes, size_t n);

/* Takes what is left as a last line, completes the tally, and frees the scan. */
void mkl_scan_finish(struct mkl_scan *scan);
