/*
 * A batch is successive records of one tier and span: a row of the table "batches", and chunks. The
 * first chunk holds the columns of the records' heads, and each further one a stripe of the others.
 */
#pragma once

#include "store/chunk.h"
#include "store/database.h"
#include "store/record.h"

#define BATCH_STRIPE 256	   /* columns in a chunk */
#define BATCH_MAX_VALUES (1 << 22) /* unless it has one record; this bounds a reader's memory */
#define BATCH_MAX_NUMBER (INT64_MAX / 2) /* in any field, so that sums cannot overflow */

/* The numbers are stored. */
enum tier {
	TIER_RAW,
	TIER_RAW_SUMS,
	TIER_MINUTES,
	TIER_MINUTE_SUMS,
	TIER_PLAIN, /* a batch is one minute in the table minute_values, and has no chunks */
	N_TIERS
};

/* See schema/sql. */
struct batch {
	enum tier tier;
	int64_t seq, end_seq, span;
	int64_t min_us, max_us, recorded_ns;
	size_t n_records, n_columns;
	bool in_journal;
	int64_t chunk, bytes;
};

/* The first batch of the tier that ends after seq. False if there is none. */
bool batch_find(struct database *db, enum tier tier, int64_t seq, struct batch *batch);

/* Adds the batch's row, once its chunks are written. */
void batch_insert(struct database *db, const struct batch *batch);
void batch_delete(struct database *db, const struct batch *batch); /* with its data */

size_t batch_chunks(const struct batch *batch);

/* The first column in a chunk; for one past the last chunk, the number of columns. */
size_t batch_first_column(const struct batch *batch, size_t chunk);

/* Write a batch's chunks in order, with no others between. Updates batch->chunk and bytes. */
void batch_write_chunk(struct database *db, struct batch *batch, size_t chunk,
		       const struct text *data);

/*
 * Decodes n columns, given in rising order, into values + i * stride. NULL columns means first,
 * first + 1 and so on.
 */
void batch_read(struct database *db, const struct batch *batch, const uint32_t *columns,
		size_t first, size_t n, uint64_t *values, size_t stride);
