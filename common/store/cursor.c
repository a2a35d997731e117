/* Reads one tier a batch at a time. */
#include "store/cursor.h"

/* In values decoded: a few milliseconds. */
#define PAGE_WORK (1 << 19)
#define BATCH_WORK (1 << 12)

static void renew_transaction(struct pager *pager)
{
	if (pager->cancelled && pager->cancelled(pager->context))
		database_fail(pager->db, -ECANCELED, "the query was cancelled");
	if (pager->work < PAGE_WORK)
		return;
	database_run(pager->db, SQL("COMMIT"));
	database_run(pager->db, SQL("BEGIN"));
	pager->work = 0;
}

static void read_stamps(struct tier_cursor *cursor)
{
	const struct batch *batch = &cursor->batch;
	uint64_t *heads = xcalloc(RECORD_HEAD * batch->n_records, sizeof(*heads));
	int64_t seq = batch->seq;
	size_t i = 0;

	cursor->stamps = xreallocarray(cursor->stamps, batch->n_records, sizeof(*cursor->stamps));
	batch_read(cursor->db, batch, NULL, 0, RECORD_HEAD, heads, batch->n_records);
	while (i < batch->n_records &&
	       record_stamp(&heads[i], batch->n_records, seq, &cursor->stamps[i])) {
		cursor->stamps[i].span = batch->span;
		seq = cursor->stamps[i++].end_seq;
	}
	if (i < batch->n_records || seq != batch->end_seq)
		database_damaged(cursor->db, "a batch has impossible times");
	free(heads);
}

static void read_values(struct tier_cursor *cursor)
{
	const struct batch *batch = &cursor->batch;
	const struct cursor_wants *wants = &cursor->wants;

	if (batch->n_columns != wants->n_columns) {
		database_damaged(cursor->db, "a batch does not fit its layout");
		return;
	}
	cursor->values =
		xreallocarray(cursor->values, wants->n * batch->n_records, sizeof(*cursor->values));
	batch_read(cursor->db, batch, wants->columns, 0, wants->n, cursor->values,
		   batch->n_records);
}

static void load(struct tier_cursor *cursor, int64_t seq)
{
	struct batch *batch = &cursor->batch;

	if (cursor->pager)
		renew_transaction(cursor->pager);
	cursor->known_from = seq;
	cursor->known_end = INT64_MAX;
	cursor->index = 0;
	if (!batch_find(cursor->db, cursor->tier, seq, batch)) {
		batch->n_records = 0;
		return;
	}
	cursor->known_end = batch->end_seq;
	read_stamps(cursor);
	if (cursor->wants.n && batch->span == cursor->wants.span)
		read_values(cursor);
	if (cursor->pager)
		cursor->pager->work += BATCH_WORK + (int64_t)(cursor->wants.n * batch->n_records);
}

void cursor_init(struct tier_cursor *cursor, struct database *db, enum tier tier,
		 struct pager *pager)
{
	*cursor = (struct tier_cursor){ .db = db, .tier = tier, .pager = pager };
}

void cursor_want(struct tier_cursor *cursor, struct cursor_wants wants)
{
	if (wants.span != cursor->wants.span || wants.n != cursor->wants.n)
		cursor->known_end = 0;
	cursor->wants = wants;
}

const struct stamp *cursor_seek(struct tier_cursor *cursor, int64_t seq)
{
	if (seq < cursor->known_from || seq >= cursor->known_end)
		load(cursor, seq);
	if (cursor->db->status < 0 || !cursor->batch.n_records)
		return NULL;
	while (cursor->index > 0 && cursor->stamps[cursor->index - 1].end_seq > seq)
		cursor->index--;
	while (cursor->stamps[cursor->index].end_seq <= seq)
		cursor->index++;
	return &cursor->stamps[cursor->index];
}

void cursor_free(struct tier_cursor *cursor)
{
	free(cursor->stamps);
	free(cursor->values);
}
