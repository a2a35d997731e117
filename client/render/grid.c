/* Readings arranged by metric and scope. */
#include "client/render/grid.h"

#include <string.h>

static size_t find_row(struct grid *grid, const struct reading *reading)
{
	if (!reading->host || strcmp(reading->scope, "node") == 0)
		return strset_add(&grid->scopes, reading->host ? reading->host : reading->scope);
	return strset_printf(&grid->scopes, "%s %s", reading->host, reading->scope);
}

void grid_init(struct grid *grid, const struct reading *const *readings, size_t n)
{
	*grid = (struct grid){ .title = n && readings[0]->host ? "HOST" : "SCOPE" };
	for (size_t i = 0; i < n; i++) {
		strset_add(&grid->metrics, readings[i]->metric);
		find_row(grid, readings[i]);
	}
	grid->cells = xcalloc(grid->metrics.n * grid->scopes.n, sizeof(*grid->cells));
	for (size_t i = 0; i < n; i++)
		grid->cells[strset_add(&grid->metrics, readings[i]->metric) * grid->scopes.n +
			    find_row(grid, readings[i])] = readings[i];
}

void grid_free(struct grid *grid)
{
	strset_free(&grid->metrics);
	strset_free(&grid->scopes);
	free(grid->cells);
}

void grid_find_measurable(const struct snapshot *snapshot, struct strset *names)
{
	for (size_t i = 0; i < snapshot->n_readings; i++)
		if (!snapshot->readings[i].unmeasurable)
			strset_add(names, snapshot->readings[i].metric);
}
