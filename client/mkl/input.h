/* Reads a log, plain or compressed, and shows progress if stderr is a terminal. */
#pragma once

#include "base/error.h"
#include "client/mkl/tally.h"

/* "-" is standard input. After a failure, the tally has what was read until then. */
MUST_CHECK int mkl_input_read(struct mkl_tally *tally, const char *path, bool one_of_several,
			      struct error *err);
