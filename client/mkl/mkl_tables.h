/* A tally as tables for people, and as CSV. */
#pragma once

#include "base/text.h"
#include "client/mkl/tally.h"

/* n is the number of rows in each table, and width is 0 for no limit. */
void mkl_view_tables(struct text *out, const struct mkl_tally *tally, size_t n, size_t width);

/* A few rows of each, with FFTs among the rest, for the banner of a run. */
void mkl_view_brief(struct text *out, const struct mkl_tally *tally, size_t width);

/* The rows of mkl_json(), with a first column that names their list. */
void mkl_view_csv(struct text *out, const struct mkl_tally *tally, size_t n);
