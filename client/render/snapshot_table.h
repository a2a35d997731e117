/* One snapshot as tables for people. */
#pragma once

#include "client/render/table.h"
#include "model/series_set.h"

/*
 * With fold, the metrics that this node cannot measure are only listed under the tables. A width
 * of 0 is no limit.
 */
void snapshot_table_add(struct text *out, const struct series_set *snapshot, bool fold,
			size_t width);

/* Adds cells for the first value or its reason, for its coverage, and for a note. */
void snapshot_table_add_cells(struct table *table, const struct series *series);

/* For a heading: the host, or "15 of 16 hosts". */
void snapshot_table_add_hosts(const struct series_set *set, struct text *out);
