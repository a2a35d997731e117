/*
 * Reads one table for the sampler: on the sampler's own thread, or on another if a read may wait.
 * Successive sets of sources share a reader for as long as its table stays the same.
 */
#pragma once

#include "source/node/files.h"
#include "source/node/totals.h"

struct table_reader;

/* Takes over the table, and takes a first reading of those columns unless that has to wait. */
struct table_reader *table_reader_new(struct host *host, struct node_table *table,
				      unsigned int columns, int64_t interval_ns);
struct table_reader *table_reader_ref(struct table_reader *reader);
void table_reader_unref(struct table_reader *reader); /* accepts NULL */

const struct node_table *table_reader_table(const struct table_reader *reader);
struct files *table_reader_files(const struct table_reader *reader);

/* Whether table_reader_new() with these would give nothing better. */
bool table_reader_suits(struct table_reader *reader, const struct node_table *table,
			unsigned int columns, int64_t interval_ns);

/* Whether each column needs a shape of its own, because one has been missing without the others. */
bool table_reader_is_mixed(struct table_reader *reader);

/*
 * For the sampler: fills the rows of a shape whose counters are those columns. It never waits for
 * a file that may wait. If the columns have become mixed, the rows are broken.
 */
void table_reader_read(struct table_reader *reader, unsigned int columns, struct raw_reading *rows);

/* Asks its thread to end, and returns whether there is none left after at most wait_ns. */
bool table_reader_stop(struct table_reader *reader, int64_t wait_ns);
