/* What each tier holds, as the writer caches it, and the writes that keep this cache true. */
#pragma once

#include "store/batch.h"

#define TIERS_RAW_BATCH 300 /* records in a compacted batch */

struct tier_stats {
	int64_t bytes, end_seq;
	struct batch oldest; /* if bytes is not 0 */

	/* What waits to be compacted: the batches in the journal from this seq on. */
	int64_t waiting_seq, waiting_records, waiting_bytes;
};

/* After a failure the database has rolled back and this has not: call tiers_load() again. */
struct tiers {
	struct database *db;
	struct tier_stats stats[N_TIERS];
	int64_t span;	     /* the newest, which new batches belong to */
	int64_t recorded_ns; /* the length of all intervals ever stored */
};

void tiers_load(struct tiers *tiers);

/* Writes records that lie one after another to the journal, as one batch. */
void tiers_append(struct tiers *tiers, enum tier tier, int64_t seq, const uint64_t *records,
		  size_t n_records, size_t n_columns);

/* For a batch whose data the caller has written. */
void tiers_insert(struct tiers *tiers, const struct batch *batch);
void tiers_delete(struct tiers *tiers, const struct batch *batch);

/* Whether the journal holds enough for a batch that is full, or has about max_bytes. */
bool tiers_compaction_due(const struct tiers *tiers, enum tier tier, int64_t max_bytes);

/* Merges the oldest batches in the journal into one. */
void tiers_compact(struct tiers *tiers, enum tier tier, int64_t max_bytes);
