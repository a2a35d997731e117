/* Snapshots in a row, for people: a column for each metric, and a line for each time and scope. */
#pragma once

#include "base/strset.h"
#include "client/fetch/snapshot.h"

/* Set the first four, and leave the rest zero. */
struct watch_table {
	bool fold;	      /* leave out what the node cannot measure or the screen cannot hold */
	bool dated;	      /* times have their date and zone */
	double step;	      /* seconds between lines, which gives times their decimals */
	struct screen screen; /* on a terminal, the header comes again before it scrolls away */

	char *header; /* the last one written */
	size_t lines_since_header;
	struct strset notes;
};

/* What a column has no room for is logged, each sentence once. */
void watch_table_add(struct watch_table *ticker, const struct snapshot *snapshot, struct text *out);
void watch_table_free(struct watch_table *ticker);
