/* Appends batches to the journal, compacts them, and caches each tier's size and range. */
#include "store/write/tiers.h"

#include <string.h>
#include <sys/param.h>

#define MINUTE_BATCH 60 /* short, since a query reads each minute in the journal on its own */

static void load_stats(struct tiers *tiers, enum tier tier)
{
	struct tier_stats *stats = &tiers->stats[tier];
	struct batch newest = { 0 };

	/* Not sum(), which fails on an overflow. */
	sqlite3_stmt *select = database_query(
		tiers->db,
		SQL("SELECT total(bytes), max(end_seq), min(seq) FILTER (WHERE in_journal), "
		    "total(n_records * in_journal), total(bytes * in_journal) "
		    "FROM batches WHERE tier = ?",
		    tier));

	*stats = (struct tier_stats){ 0 };
	while (database_step(tiers->db, select)) {
		stats->bytes = sqlite3_column_int64(select, 0);
		stats->end_seq = sqlite3_column_int64(select, 1);
		stats->waiting_seq = sqlite3_column_int64(select, 2);
		stats->waiting_records = sqlite3_column_int64(select, 3);
		stats->waiting_bytes = sqlite3_column_int64(select, 4);
	}
	if (stats->end_seq > 0)
		batch_find(tiers->db, tier, stats->end_seq - 1, &newest);
	if ((uint64_t)(stats->bytes | stats->waiting_records | stats->waiting_bytes) >
		    BATCH_MAX_NUMBER ||
	    newest.end_seq != stats->end_seq)
		database_damaged(tiers->db, "a batch has impossible numbers");
	tiers->recorded_ns = MAX(tiers->recorded_ns, newest.recorded_ns);
	batch_find(tiers->db, tier, 0, &stats->oldest);
}

void tiers_load(struct tiers *tiers)
{
	tiers->recorded_ns = 0;
	tiers->span = database_integer(tiers->db, SQL("SELECT max(seq) FROM spans"));
	for (enum tier tier = 0; tier < N_TIERS; tier++)
		load_stats(tiers, tier);
}

void tiers_insert(struct tiers *tiers, const struct batch *batch)
{
	struct tier_stats *stats = &tiers->stats[batch->tier];

	batch_insert(tiers->db, batch);
	if (!stats->bytes || batch->seq < stats->oldest.seq)
		stats->oldest = *batch;
	stats->bytes += batch->bytes;
	stats->end_seq = MAX(stats->end_seq, batch->end_seq);
	if (!batch->in_journal)
		return;
	if (!stats->waiting_records)
		stats->waiting_seq = batch->seq;
	stats->waiting_records += (int64_t)batch->n_records;
	stats->waiting_bytes += batch->bytes;
}

void tiers_delete(struct tiers *tiers, const struct batch *batch)
{
	struct tier_stats *stats = &tiers->stats[batch->tier];

	batch_delete(tiers->db, batch);
	stats->bytes -= batch->bytes;
	if (batch->in_journal && stats->waiting_records && batch->seq >= stats->waiting_seq) {
		stats->waiting_seq = batch->end_seq;
		stats->waiting_records -= (int64_t)batch->n_records;
		stats->waiting_bytes -= batch->bytes;
	}
	if (batch->seq == stats->oldest.seq &&
	    !batch_find(tiers->db, batch->tier, 0, &stats->oldest))
		stats->bytes = 0;
}

void tiers_append(struct tiers *tiers, enum tier tier, int64_t seq, const uint64_t *records,
		  size_t n_records, size_t n_columns)
{
	struct batch batch = { .tier = tier,
			       .seq = seq,
			       .end_seq = seq,
			       .span = tiers->span,
			       .min_us = RECORD_MAX_US,
			       .recorded_ns = tiers->recorded_ns,
			       .n_records = n_records,
			       .n_columns = n_columns,
			       .in_journal = true };
	struct text data = { 0 };

	for (size_t i = 0; i < n_records; i++) {
		const uint64_t *head = &records[i * n_columns];

		batch.end_seq += (int64_t)head[RECORD_INTERVALS];
		batch.min_us =
			MIN(batch.min_us, (int64_t)(head[RECORD_LAST_US] - head[RECORD_FIRST_US]));
		batch.max_us = MAX(batch.max_us, (int64_t)head[RECORD_LAST_US]);
	}
	for (size_t chunk = 0, column = 0; column < n_columns; chunk++) {
		size_t end = batch_first_column(&batch, chunk + 1);

		text_clear(&data);
		for (; column < end; column++)
			chunk_add_column(&data, &records[column], n_records, n_columns);
		batch_write_chunk(tiers->db, &batch, chunk, &data);
	}
	text_free(&data);
	tiers_insert(tiers, &batch);
}

static size_t full_batch(enum tier tier)
{
	return tier <= TIER_RAW_SUMS ? TIERS_RAW_BATCH : MINUTE_BATCH;
}

bool tiers_compaction_due(const struct tiers *tiers, enum tier tier, int64_t max_bytes)
{
	const struct tier_stats *stats = &tiers->stats[tier];

	return stats->waiting_records >= (int64_t)full_batch(tier) ||
	       (stats->waiting_records && stats->waiting_bytes >= max_bytes);
}

static bool can_join(const struct batch *merged, const struct batch *next, int64_t max_bytes)
{
	size_t n_records = merged->n_records + next->n_records;

	return next->in_journal && next->seq == merged->end_seq && next->span == merged->span &&
	       next->n_columns == merged->n_columns && n_records <= CHUNK_MAX_VALUES &&
	       n_records * merged->n_columns <= BATCH_MAX_VALUES &&
	       merged->bytes + next->bytes <= max_bytes;
}

/* Picks the batches to merge, and describes the result. The caller frees them. */
static struct batch *pick_parts(struct tiers *tiers, enum tier tier, int64_t max_bytes,
				struct batch *merged, size_t *n)
{
	struct batch *parts = NULL;
	struct batch next;

	*n = 0;
	if (!batch_find(tiers->db, tier, tiers->stats[tier].waiting_seq, merged))
		return NULL;
	*ARRAY_PUSH(parts, *n) = *merged;
	while (merged->n_records < full_batch(tier) &&
	       batch_find(tiers->db, tier, merged->end_seq, &next) &&
	       can_join(merged, &next, max_bytes)) {
		*ARRAY_PUSH(parts, *n) = next;
		merged->end_seq = next.end_seq;
		merged->min_us = MIN(merged->min_us, next.min_us);
		merged->max_us = MAX(merged->max_us, next.max_us);
		merged->recorded_ns = next.recorded_ns;
		merged->n_records += next.n_records;
		merged->bytes += next.bytes;
	}
	merged->in_journal = false;
	merged->bytes = 0;
	return parts;
}

/* One stripe at a time, so that its memory does not grow with the node. */
static void merge_chunks(struct database *db, const struct batch *parts, size_t n_parts,
			 struct batch *merged)
{
	size_t n_records = merged->n_records;
	uint64_t *values =
		xcalloc(MIN(BATCH_STRIPE, merged->n_columns) * n_records, sizeof(*values));
	struct text data = { 0 };

	for (size_t chunk = 0; chunk < batch_chunks(merged) && db->status == 0; chunk++) {
		size_t first = batch_first_column(merged, chunk);
		size_t n_columns = batch_first_column(merged, chunk + 1) - first;

		for (size_t i = 0, record = 0; i < n_parts; record += parts[i++].n_records)
			batch_read(db, &parts[i], NULL, first, n_columns, &values[record],
				   n_records);
		text_clear(&data);
		for (size_t i = 0; i < n_columns; i++)
			chunk_add_column(&data, &values[i * n_records], n_records, 1);
		batch_write_chunk(db, merged, chunk, &data);
	}
	text_free(&data);
	free(values);
}

void tiers_compact(struct tiers *tiers, enum tier tier, int64_t max_bytes)
{
	struct batch merged;
	size_t n_parts;
	struct batch *parts = pick_parts(tiers, tier, max_bytes, &merged, &n_parts);

	if (!parts) {
		database_damaged(tiers->db, "part of the journal is missing");
		return;
	}
	merge_chunks(tiers->db, parts, n_parts, &merged);
	for (size_t i = 0; i < n_parts; i++)
		tiers_delete(tiers, &parts[i]);
	tiers_insert(tiers, &merged);
	tiers->stats[tier].waiting_seq = merged.end_seq;
	free(parts);
}
