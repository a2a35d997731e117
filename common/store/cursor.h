/*
 * Reads one tier a batch at a time. Records are found by seq, so compaction between two reads does
 * no harm, and no transaction needs to outlast a batch.
 */
#pragma once

#include "store/batch.h"

/* Ends a long read's transaction now and then, so that the writer can reset its log. */
struct pager {
	struct database *db;
	bool (*cancelled)(void *context); /* may be NULL */
	void *context;
	int64_t work; /* values decoded in this transaction */
};

/* The columns to decode beside the heads, for batches of one span. */
struct cursor_wants {
	int64_t span;
	size_t n_columns;	 /* in each of the span's records */
	const uint32_t *columns; /* rising; NULL for all */
	size_t n;
};

struct tier_cursor {
	struct database *db;
	enum tier tier;
	struct pager *pager;
	struct cursor_wants wants;

	struct batch batch;
	int64_t known_from, known_end; /* the seqs for which batch, or its absence, is the answer */
	struct stamp *stamps;
	uint64_t *values;
	size_t index; /* of the current record in the batch */
};

/* pager is NULL if the caller owns the transaction. */
void cursor_init(struct tier_cursor *cursor, struct database *db, enum tier tier,
		 struct pager *pager);
void cursor_want(struct tier_cursor *cursor, struct cursor_wants wants);

/* Moves to the first record that ends after seq. NULL if there is none, or after a failure. */
const struct stamp *cursor_seek(struct tier_cursor *cursor, int64_t seq);

/* The nth wanted column, from the current record on. That record must be of the wanted span. */
static inline const uint64_t *cursor_column(const struct tier_cursor *cursor, size_t n)
{
	return cursor->values + n * cursor->batch.n_records + cursor->index;
}

void cursor_free(struct tier_cursor *cursor);
