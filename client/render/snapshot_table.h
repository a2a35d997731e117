/* One snapshot as tables for people. */
#pragma once

#include "client/fetch/snapshot.h"
#include "client/render/table.h"

/*
 * With fold, the metrics that this node cannot measure are only listed under the tables. A width
 * of 0 is no limit.
 */
void snapshot_table_add(struct text *out, const struct snapshot *snapshot, bool fold, size_t width);

/* Adds a cell for the reading's value or reason, and then one for its coverage and one for a note.
 */
void snapshot_table_add_cells(struct table *table, const struct reading *reading);
