/* Snapshots as CSV, in the layouts that stored history has. */
#pragma once

#include "base/strset.h"
#include "client/fetch/snapshot.h"

/* Start from { long_layout }. */
struct snapshot_csv {
	bool long_layout;
	bool quiet; /* about flags, which the caller shows otherwise */
	bool started;
	struct strset columns; /* those of the header, and then those that came too late for it */
	size_t n_in_header;
	size_t n_absent;	/* from the last snapshot */
	struct strset warnings; /* about flags, each of which is given once */
};

/*
 * The first snapshot fixes the wide layout's columns. Later, one that is absent has empty cells
 * and a new one is left out, each with a warning. Several hosts have a row each.
 */
void snapshot_csv_add(struct snapshot_csv *records, const struct snapshot *snapshot,
		      struct text *out);

/* Just the header, unless it is there already. */
void snapshot_csv_start(struct snapshot_csv *records, const struct snapshot *snapshot,
			struct text *out);
void snapshot_csv_free(struct snapshot_csv *records);
