/* Readings arranged by metric and scope. */
#include "client/view/grid.h"

void grid_init(struct grid *grid, const struct reading *const *readings, size_t n)
{
	*grid = (struct grid){ 0 };
	for (size_t i = 0; i < n; i++) {
		names_add(&grid->metrics, readings[i]->metric);
		names_add(&grid->scopes, readings[i]->scope);
	}
	grid->cells = xcalloc(grid->metrics.n * grid->scopes.n, sizeof(*grid->cells));
	for (size_t i = 0; i < n; i++)
		grid->cells[names_add(&grid->metrics, readings[i]->metric) * grid->scopes.n +
			    names_add(&grid->scopes, readings[i]->scope)] = readings[i];
}

void grid_free(struct grid *grid)
{
	names_free(&grid->metrics);
	names_free(&grid->scopes);
	free(grid->cells);
}

void grid_find_measurable(const struct snapshot *snapshot, struct names *names)
{
	for (size_t i = 0; i < snapshot->n_readings; i++)
		if (!snapshot->readings[i].unmeasurable)
			names_add(names, snapshot->readings[i].metric);
}
