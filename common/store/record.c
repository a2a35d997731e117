/* What a node counted in one interval or one minute. */
#include "store/record.h"

#include <string.h>

static uint64_t wall_us(const struct frame *frame)
{
	return frame->wall_ns > 0 ? (uint64_t)(frame->wall_ns / US_NS) : 0;
}

void record_between(uint64_t *record, const struct frame *from, const struct frame *to)
{
	const struct layout *layout = to->layout;

	record[RECORD_LAST_US] = wall_us(to);
	record[RECORD_FIRST_US] = 0;
	record[RECORD_START_US] = wall_us(to) - wall_us(from);
	record[RECORD_LENGTH_NS] = (uint64_t)(to->mono_ns - from->mono_ns);
	record[RECORD_INTERVALS] = 1;
	for (size_t i = 0; i < layout->n_words; i++)
		record[RECORD_HEAD + i] = to->words[i] - from->words[i];
	for (size_t row = 0; row < layout->n_rows; row++)
		record[record_state_column(layout, row)] = to->reasons[row];
}

void record_extend(uint64_t *record, const uint64_t *later, const struct layout *layout)
{
	size_t states = record_state_column(layout, 0);
	uint64_t advance = later[RECORD_LAST_US] - record[RECORD_LAST_US];

	if (!record[RECORD_INTERVALS]) {
		memcpy(record, later, record_columns(layout) * sizeof(*record));
		return;
	}
	for (size_t i = RECORD_LAST_US; i <= RECORD_START_US; i++)
		record[i] += advance;
	for (size_t i = RECORD_LENGTH_NS; i < states; i++)
		record[i] += later[i];
	for (size_t i = states; i < record_columns(layout); i++)
		if (later[i] != REASON_NONE)
			record[i] = later[i];
}

void record_to_delta(const uint64_t *record, const struct layout *layout, struct delta *delta)
{
	delta->seconds = (double)record[RECORD_LENGTH_NS] / 1e9;
	for (size_t i = 0; i < layout->n_words; i++)
		delta->words[i] = (double)record[RECORD_HEAD + i];
	for (size_t row = 0; row < layout->n_rows; row++)
		delta->reasons[row] = (uint8_t)record[record_state_column(layout, row)];
}

bool record_stamp(const uint64_t *head, size_t stride, int64_t seq, struct stamp *stamp)
{
	uint64_t last = head[RECORD_LAST_US * stride];
	uint64_t first = last - head[RECORD_FIRST_US * stride];
	uint64_t start = last - head[RECORD_START_US * stride];
	uint64_t length = head[RECORD_LENGTH_NS * stride];
	uint64_t intervals = head[RECORD_INTERVALS * stride];

	if (last > RECORD_MAX_US || first > last || start > RECORD_MAX_US ||
	    length > DURATION_MAX_NS || intervals < 1 || intervals > UINT32_MAX)
		return false;
	*stamp = (struct stamp){ .seq = seq,
				 .end_seq = seq + (int64_t)intervals,
				 .start_us = (int64_t)start,
				 .first_us = (int64_t)first,
				 .last_us = (int64_t)last,
				 .length_ns = (int64_t)length };
	return true;
}
