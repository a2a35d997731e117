/* Series sets as CSV (RFC 4180): wide with a column for each series, or long with a row for each
 * value. */
#pragma once

#include "model/series_set.h"

#define CSV_END "\r\n"
#define CSV_WIDE_START "time,seconds"

/* For one set, or for several in a row under one header. */
struct csv_writer {
	bool long_layout;
	bool quiet; /* about flags, for which the wide layout has no place */

	bool started;
	struct strset columns; /* those of the header, and then those that came too late for it */
	size_t n_in_header;
	size_t n_absent;	/* columns that the last set lacked */
	struct strset warnings; /* each is given once */
};

void csv_writer_init(struct csv_writer *writer, bool long_layout, bool quiet);
void csv_writer_free(struct csv_writer *writer);

/*
 * The first set fixes the wide layout's columns. Later, one that is absent has empty cells and a
 * new one is left out, each with a warning. Several hosts have a row each.
 */
void csv_writer_add(struct csv_writer *writer, const struct series_set *set, struct text *out);
