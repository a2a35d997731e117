/* Writes raw records to the newest span. */
#include "store/write/span_writer.h"

#include <sys/param.h>

/* Raw sums are worth their space if they have this many times fewer columns. */
#define RAW_SUMS_SAVING 16

void span_writer_forget(struct span_writer *writer)
{
	minutes_free(writer->minutes);
	rollup_free(writer->sums);
	*writer = (struct span_writer){ writer->tiers };
}

static void use_layout(struct span_writer *writer, struct layout *layout, uint64_t id)
{
	span_writer_forget(writer);
	writer->sums = rollup_new(layout);
	writer->minutes = minutes_new(writer->tiers, layout, writer->sums);
	writer->layout_id = id;
}

static int64_t next_seq(const struct tiers *tiers)
{
	return MAX(tiers->accounts[TIER_RAW].end_seq, 1);
}

/* Picks up the newest stored span, with the minute that was open in it. */
static void resume_span(struct span_writer *writer, struct layout *current)
{
	struct database *db = writer->tiers->db;
	int64_t id = database_integer(
		db, SQL("SELECT layout FROM spans WHERE seq = ?", writer->tiers->span));
	struct layout *layout =
		(uint64_t)id == current->id ? layout_ref(current) : database_get_layout(db, id);

	if (layout) {
		use_layout(writer, layout, (uint64_t)id);
		minutes_resume(writer->minutes);
	}
	layout_unref(layout);
}

static void start_span(struct span_writer *writer, struct layout *layout)
{
	struct tiers *tiers = writer->tiers;

	if (writer->minutes)
		minutes_close(writer->minutes);
	use_layout(writer, layout, layout->id);
	tiers->span = next_seq(tiers);
	database_put_layout(tiers->db, layout);
	if (writer->sums)
		database_put_layout(tiers->db, rollup_layout(writer->sums));
	database_run(tiers->db, SQL("INSERT INTO spans VALUES (?, ?, nullif(?, 0))", tiers->span,
				    (int64_t)layout->id,
				    writer->sums ? (int64_t)rollup_layout(writer->sums)->id : 0));
}

static void append_sums(struct span_writer *writer, int64_t seq, const uint64_t *records, size_t n,
			size_t n_columns)
{
	size_t n_reduced = record_columns(rollup_layout(writer->sums));

	if (n_reduced * RAW_SUMS_SAVING > n_columns)
		return;
	uint64_t *reduced = xcalloc(n * n_reduced, sizeof(*reduced));

	for (size_t i = 0; i < n; i++)
		rollup_reduce(writer->sums, &records[i * n_columns], &reduced[i * n_reduced]);
	tiers_append(writer->tiers, TIER_RAW_SUMS, seq, reduced, n, n_reduced);
	free(reduced);
}

void span_writer_append(struct span_writer *writer, struct layout *layout, const uint64_t *records,
			size_t n)
{
	struct tiers *tiers = writer->tiers;
	size_t n_columns = record_columns(layout);
	int64_t seq = next_seq(tiers);
	bool first = !writer->minutes;

	if (first)
		resume_span(writer, layout);
	if (!writer->minutes || writer->layout_id != layout->id)
		start_span(writer, layout);
	for (size_t i = 0; i < n; i++) {
		const uint64_t *record = &records[i * n_columns];

		minutes_add(writer->minutes, seq + (int64_t)i, record);
		tiers->recorded_ns += (int64_t)record[RECORD_LENGTH_NS];
	}
	tiers_append(tiers, TIER_RAW, seq, records, n, n_columns);
	if (writer->sums)
		append_sums(writer, seq, records, n, n_columns);
	/* So that a new database shows something at once. */
	if (first)
		span_writer_preview(writer);
}

void span_writer_preview(struct span_writer *writer)
{
	if (writer->minutes)
		minutes_preview(writer->minutes);
}
