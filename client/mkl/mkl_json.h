/* The tally in a run's report: to and from its JSON, and added up over several runs. */
#pragma once

#include "client/mkl/tally.h"

#define MKL_SAVED_SLOWEST 10

json_t *mkl_saved_to_json(const struct mkl_tally *tally);

/* The JSON is not trusted. NULL if it is not whole. */
struct mkl_tally *mkl_saved_from_json(const json_t *root);

/* *whole starts as NULL. A part that is NULL adds nothing. */
void mkl_saved_merge(struct mkl_tally **whole, const struct mkl_tally *part);
