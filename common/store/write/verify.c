/* Looks for damage in a whole database: whatever a query could stumble over. */
#include "store/write/verify.h"

#include "store/cursor.h"
#include "store/job_table.h"
#include "store/process_table.h"

/* The number of columns in a layout's records, or 0 if the layout is not stored. */
static size_t layout_columns(struct database *db, int64_t id)
{
	struct layout *layout = database_get_layout(db, id);
	size_t n = layout ? record_columns(layout) : 0;

	layout_unref(layout);
	return n;
}

static void verify_layouts(struct database *db)
{
	sqlite3_stmt *select = database_query(db, SQL("SELECT layout FROM spans UNION SELECT "
						      "coalesce(sums_layout, layout) FROM spans "
						      "UNION SELECT layout FROM jobs WHERE layout "
						      "IS NOT NULL UNION SELECT id FROM layouts"));

	while (database_step(db, select))
		if (!layout_columns(db, sqlite3_column_int64(select, 0)))
			database_damaged(db, "a layout is missing");
}

static size_t span_columns(struct database *db, const struct batch *batch)
{
	return layout_columns(
		db, database_integer(
			    db, SQL("SELECT iif(?, sums_layout, layout) FROM spans WHERE seq = ?",
				    batch->tier == TIER_RAW_SUMS || batch->tier == TIER_MINUTE_SUMS,
				    batch->span)));
}

/* Opening a chunk checks all its bytes, so one column of each is enough. */
static void verify_tier(struct database *db, enum tier tier)
{
	struct tier_cursor cursor;
	const struct batch *batch = &cursor.batch;
	uint64_t values[CHUNK_MAX_VALUES];
	int64_t span = -1, n_batches = 0;
	size_t n_columns = 0;

	cursor_init(&cursor, db, tier, NULL);
	for (int64_t seq = 0; cursor_seek(&cursor, seq); seq = batch->end_seq, n_batches++) {
		if (batch->span != span)
			n_columns = span_columns(db, batch);
		span = batch->span;
		if (batch->n_columns != n_columns)
			database_damaged(db, "a batch does not fit its layout");
		for (size_t chunk = 1; chunk < batch_chunks(batch) && db->status == 0; chunk++)
			batch_read(db, batch, NULL, batch_first_column(batch, chunk), 1, values, 0);
	}
	if (n_batches !=
	    database_integer(db, SQL("SELECT count(*) FROM batches WHERE tier = ?", tier)))
		database_damaged(db, "a batch has impossible numbers");
	cursor_free(&cursor);
}

int verify_database(const char *path, struct error *err)
{
	struct database db;

	if (database_inspect(&db, path, embedded_sql) > 0) {
		if (!database_integer(&db, SQL("SELECT integrity_check = 'ok' FROM "
					       "pragma_integrity_check LIMIT 1")))
			database_damaged(&db, "its pages do not fit together");
		verify_layouts(&db);
		for (enum tier tier = 0; tier < TIER_PLAIN; tier++)
			verify_tier(&db, tier);
		job_table_verify(&db);
		process_table_verify(&db);
	}
	int status = database_finish(&db, err);

	database_close(&db);
	return status;
}
