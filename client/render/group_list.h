/* Many values of a node in few lines: a paragraph for each of the catalog's groups. */
#pragma once

#include "model/series_set.h"

/* The series are of a snapshot. Width 0 is that of a plain terminal. */
void group_list_add(struct text *out, const struct series *const *series, size_t n, size_t width);
