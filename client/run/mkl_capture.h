/* Switches MKL's log on for a command, and reads it while the command runs. */
#pragma once

#include "client/args.h"
#include "client/report/summary.h"

struct mkl_capture;

extern const struct option_spec option_mkl;

/*
 * Sets the environment, so call it before the fork. rank is the command's own, or -1. Without
 * --mkl, *out stays NULL, for which the other functions do nothing.
 */
MUST_CHECK int mkl_capture_open(const struct args *args, int rank, struct mkl_capture **out,
				struct error *err);

/* Takes about a millisecond at most. Returns pause_ns, or less if the next call is due sooner. */
int64_t mkl_capture_work(struct mkl_capture *capture, int64_t pause_ns);

/* Reads the rest, and adds the row time.mkl and notes. The caller owns the tally. */
struct mkl_tally *mkl_capture_finish(struct mkl_capture *capture, struct summary *summary);
void mkl_capture_close(struct mkl_capture *capture);
