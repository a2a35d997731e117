/* Points in a row, for people: a column for each metric, and a line for each time and scope. */
#pragma once

#include "client/output.h"
#include "model/series_set.h"

/* All zero is a table with every metric. Its first members may be set at any time. */
struct watch_table {
	bool fold;	      /* leave out what the node cannot measure or the screen cannot hold */
	double step;	      /* seconds between lines, which gives times their decimals */
	struct screen screen; /* on a terminal, the header comes again before it scrolls away */

	char *header; /* the last one written */
	size_t lines_since_header;
	struct strset notes;
};

/* What a column has no room for is logged, each sentence once. */
void watch_table_add(struct watch_table *table, const struct series_set *set, size_t point,
		     struct text *out);
void watch_table_free(struct watch_table *table);
