/* Readings arranged by metric and scope. */
#pragma once

#include "base/strset.h"
#include "client/fetch/snapshot.h"

struct grid {
	struct strset metrics, scopes; /* in the order of the readings */
	const struct reading **cells;
	const char *title; /* of the scopes, which start with their host if there are several */
};

/* The readings must outlive the grid. */
void grid_init(struct grid *grid, const struct reading *const *readings, size_t n);
void grid_free(struct grid *grid);

/* NULL if that metric has no value for that scope, not even a missing one. */
static inline const struct reading *grid_at(const struct grid *grid, size_t metric, size_t scope)
{
	return grid->cells[metric * grid->scopes.n + scope];
}

/* Adds to names each metric that has a reading which is not unmeasurable. */
void grid_find_measurable(const struct snapshot *snapshot, struct strset *names);
