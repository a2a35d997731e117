/* Finds MKL's records in a program's output, which comes in pieces of any size. */
#pragma once

#include "base/text.h"
#include "client/mkl/tally.h"

#define MKL_MOST_HELD 1024

struct mkl_scan {
	struct mkl_tally *tally;
	struct mkl_origin source;    /* its line is the number of lines read */
	bool unnumbered;	     /* the log is not kept, so calls get no line number */
	struct text rest;	     /* of a line that has not ended */
	bool mid_line;		     /* the start of that line has been read and dropped */
	int line_rank;		     /* the rank that the dropped start named */
	bool met_archive;	     /* a line began as a compressed file does */
	size_t open_records;	     /* torn records whose other half may follow */
	struct mkl_rank_state *held; /* what is kept for a rank until its next output */
	size_t n_held;
	struct mkl_call batch[MKL_BATCH]; /* read, but not yet in the tally */
	size_t n_batched;
};

/* rank, or -1, is for the lines that name none. file is as in struct mkl_origin. */
void mkl_scan_init(struct mkl_scan *scan, struct mkl_tally *tally, int rank, const char *file);
void mkl_scan_feed(struct mkl_scan *scan, const char *bytes, size_t n);

/* Takes what is left as a last line, completes the tally, and frees the scan. */
void mkl_scan_finish(struct mkl_scan *scan);
