/* Arranges series in a grid, and marks their values. */
#include "client/render/cells.h"

#include <string.h>

static size_t find_row(struct grid *grid, const struct series *series)
{
	if (!series->host || strcmp(series->scope, "node") == 0)
		return strset_add(&grid->scopes, series->host ? series->host : series->scope);
	return strset_printf(&grid->scopes, "%s %s", series->host, series->scope);
}

void grid_init(struct grid *grid, const struct series *const *series, size_t n)
{
	*grid = (struct grid){ .title = n && series[0]->host ? "HOST" : "SCOPE" };
	for (size_t i = 0; i < n; i++) {
		strset_add(&grid->metrics, series[i]->metric);
		find_row(grid, series[i]);
	}
	grid->cells = xcalloc(grid->metrics.n * grid->scopes.n, sizeof(*grid->cells));
	for (size_t i = 0; i < n; i++)
		grid->cells[strset_add(&grid->metrics, series[i]->metric) * grid->scopes.n +
			    find_row(grid, series[i])] = series[i];
}

void grid_free(struct grid *grid)
{
	strset_free(&grid->metrics);
	strset_free(&grid->scopes);
	free(grid->cells);
}

void find_measurable(const struct series_set *set, struct strset *metrics)
{
	for (size_t i = 0; i < set->n_series; i++)
		if (!series_is_unmeasurable(&set->series[i]))
			strset_add(metrics, set->series[i].metric);
}

bool result_has_gap(const struct result *result)
{
	return !result->reason && result->coverage < 0.995;
}

const char *result_mark(const struct result *result)
{
	if (result->flags)
		return result_has_gap(result) ? "~!" : "!";
	return result_has_gap(result) ? "~" : "";
}

void result_add_legends(const struct result *result, struct strset *legends)
{
	char *flags = flags_join(result->flags, " and ");

	if (result_has_gap(result))
		strset_add(legends,
			   "~ marks a value that was counted for only part of the time or CPUs");
	if (flags)
		strset_printf(legends, "! marks a value that is flagged as %s", flags);
	free(flags);
}
