/* What the tables of values share: a grid of series by metric and scope, and the marks on a value.
 */
#pragma once

#include "model/series_set.h"

struct grid {
	struct strset metrics, scopes; /* in the order of the series */
	const struct series **cells;
	const char *title; /* of the scopes, which start with their host if there are several */
};

/* The series must outlive the grid. */
void grid_init(struct grid *grid, const struct series *const *series, size_t n);
void grid_free(struct grid *grid);

/* NULL if that metric has no series for that scope. */
static inline const struct series *grid_at(const struct grid *grid, size_t metric, size_t scope)
{
	return grid->cells[metric * grid->scopes.n + scope];
}

/* Adds to metrics each one that has a series which is not unmeasurable. */
void find_measurable(const struct series_set *set, struct strset *metrics);

/* Whether it is a value with a coverage that does not round to 100 %. */
bool result_has_gap(const struct result *result);

/* The signs that tables put on a value, and the sentences that explain them. */
const char *result_mark(const struct result *result);
void result_add_legends(const struct result *result, struct strset *legends);
