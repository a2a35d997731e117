/* Reads and writes batches of records. */
#include "store/batch.h"

#include <endian.h>

#define MAX_COLUMNS (1 << 25)
#define ROW_OVERHEAD 24 /* about what SQLite adds to a chunk */

#define BATCH_FIELDS                                                                               \
	"seq, end_seq, span, min_us, max_us, recorded_ns, n_records, n_columns, in_journal, "      \
	"chunk, bytes, checksum"

/* A wrong time in a row could hide records, or make all the others expire. */
static int64_t row_checksum(const struct batch *batch)
{
	int64_t fields[] = { batch->tier,
			     batch->seq,
			     batch->end_seq,
			     batch->span,
			     batch->min_us,
			     batch->max_us,
			     batch->recorded_ns,
			     (int64_t)batch->n_records,
			     (int64_t)batch->n_columns,
			     batch->in_journal,
			     batch->chunk,
			     batch->bytes };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = (int64_t)htole64((uint64_t)fields[i]);
	return (int64_t)chunk_checksum(fields, sizeof(fields));
}

static bool is_possible(const struct batch *batch)
{
	if (batch->end_seq <= batch->seq)
		return false;
	return batch->tier == TIER_PLAIN ||
	       (batch->n_records >= 1 && batch->n_records <= CHUNK_MAX_VALUES &&
		batch->n_columns >= RECORD_HEAD && batch->n_columns <= MAX_COLUMNS &&
		(batch->n_records == 1 || batch->n_columns <= BATCH_MAX_VALUES / batch->n_records));
}

static bool take_batch(struct database *db, enum tier tier, sqlite3_stmt *select,
		       struct batch *batch)
{
	int64_t fields[11];
	bool in_range = true;

	if (!database_step(db, select))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		fields[i] = sqlite3_column_int64(select, (int)i);
		in_range &= fields[i] >= 0 && fields[i] <= BATCH_MAX_NUMBER;
	}
	int64_t checksum = sqlite3_column_int64(select, (int)ARRAY_SIZE(fields));

	sqlite3_reset(select);
	*batch = (struct batch){ .tier = tier,
				 .seq = fields[0],
				 .end_seq = fields[1],
				 .span = fields[2],
				 .min_us = fields[3],
				 .max_us = fields[4],
				 .recorded_ns = fields[5],
				 .n_records = (size_t)fields[6],
				 .n_columns = (size_t)fields[7],
				 .in_journal = fields[8],
				 .chunk = fields[9],
				 .bytes = fields[10] };
	if (!in_range || !is_possible(batch))
		database_damaged(db, "a batch has impossible numbers");
	else if (checksum != row_checksum(batch))
		database_damaged(db, "a batch has been altered");
	return db->status == 0;
}

bool batch_find(struct database *db, enum tier tier, int64_t seq, struct batch *batch)
{
	sqlite3_stmt *select = database_query(
		db, SQL("SELECT " BATCH_FIELDS
			" FROM batches WHERE tier = ?1 AND end_seq > ?2 AND seq >= "
			"coalesce((SELECT max(seq) FROM batches WHERE tier = ?1 AND seq <= ?2), 0) "
			"ORDER BY seq LIMIT 1",
			tier, seq));

	return take_batch(db, tier, select, batch);
}

void batch_insert(struct database *db, const struct batch *batch)
{
	database_run(db, SQL("INSERT INTO batches (tier, " BATCH_FIELDS
			     ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			     batch->tier, batch->seq, batch->end_seq, batch->span, batch->min_us,
			     batch->max_us, batch->recorded_ns, (int64_t)batch->n_records,
			     (int64_t)batch->n_columns, batch->in_journal, batch->chunk,
			     batch->bytes, row_checksum(batch)));
}

void batch_delete(struct database *db, const struct batch *batch)
{
	if (batch->tier == TIER_PLAIN) {
		database_run(db, SQL("DELETE FROM minute_values WHERE seq = ?", batch->seq));
		database_run(db, SQL("DELETE FROM minute_extremes WHERE seq = ?", batch->seq));
	} else {
		database_run(db,
			     SQL(batch->in_journal ? "DELETE FROM journal WHERE id >= ? AND id < ?"
						   : "DELETE FROM chunks WHERE id >= ? AND id < ?",
				 batch->chunk, batch->chunk + (int64_t)batch_chunks(batch)));
	}
	database_run(
		db, SQL("DELETE FROM batches WHERE tier = ? AND seq = ?", batch->tier, batch->seq));

	/* In a damaged index, a scan keeps finding a batch that a DELETE by key misses. */
	if (db->status == 0 && !sqlite3_changes(db->sqlite))
		database_damaged(db, "a batch cannot be deleted");
}

static size_t batch_chunk_of(size_t column)
{
	return column < RECORD_HEAD ? 0 : 1 + (column - RECORD_HEAD) / BATCH_STRIPE;
}

size_t batch_chunks(const struct batch *batch)
{
	return batch_chunk_of(batch->n_columns - 1) + 1;
}

size_t batch_first_column(const struct batch *batch, size_t chunk)
{
	size_t column = chunk ? RECORD_HEAD + (chunk - 1) * BATCH_STRIPE : 0;

	return column < batch->n_columns ? column : batch->n_columns;
}

void batch_write_chunk(struct database *db, struct batch *batch, size_t chunk,
		       const struct text *data)
{
	sqlite3_stmt *insert =
		database_query(db, SQL(batch->in_journal ? "INSERT INTO journal VALUES (NULL, ?, ?)"
							 : "INSERT INTO chunks VALUES (NULL, ?, ?)",
				       (int64_t)chunk_checksum(data->data, data->length)));

	sqlite3_bind_blob64(insert, 2, data->data, data->length, SQLITE_STATIC);
	database_step(db, insert);
	if (chunk == 0)
		batch->chunk = sqlite3_last_insert_rowid(db->sqlite);
	batch->bytes += (int64_t)data->length + ROW_OVERHEAD;
}

/* The bytes last until the statement is reset. */
static bool open_chunk(struct database *db, const struct batch *batch, size_t chunk,
		       sqlite3_stmt **select, struct chunk_reader *reader)
{
	*select = database_query(db, SQL(batch->in_journal
						 ? "SELECT checksum, data FROM journal WHERE id = ?"
						 : "SELECT checksum, data FROM chunks WHERE id = ?",
					 batch->chunk + (int64_t)chunk));
	if (!database_step(db, *select))
		return false;
	const uint8_t *bytes = sqlite3_column_blob(*select, 1);
	size_t size = (size_t)sqlite3_column_bytes(*select, 1);

	if (!bytes || chunk_checksum(bytes, size) != (uint64_t)sqlite3_column_int64(*select, 0))
		return false;
	*reader = (struct chunk_reader){ .next = bytes, .end = bytes + size };
	return true;
}

void batch_read(struct database *db, const struct batch *batch, const uint32_t *columns,
		size_t first, size_t n, uint64_t *values, size_t stride)
{
	struct chunk_reader reader = { 0 };
	sqlite3_stmt *select = NULL;
	size_t next = 0, end = 0; /* the columns left in the reader */
	bool whole = true;

	for (size_t i = 0; i < n && whole; i++) {
		size_t column = columns ? columns[i] : first + i;

		if (column >= end) {
			size_t chunk = batch_chunk_of(column);

			whole = open_chunk(db, batch, chunk, &select, &reader);
			next = batch_first_column(batch, chunk);
			end = batch_first_column(batch, chunk + 1);
		}
		for (; whole && next < column; next++)
			whole = chunk_skip_column(&reader);
		whole = whole && chunk_read_column(&reader, values + i * stride, batch->n_records);
		next++;
	}
	sqlite3_reset(select);
	if (!whole)
		database_damaged(db, "a chunk of samples is missing or altered");
}
