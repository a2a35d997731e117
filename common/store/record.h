/*
 * A record is what a node counted in one interval or one minute, as a run of 64-bit columns: a head
 * that says when, then the growth of each word of a frame, then a state for each row.
 */
#pragma once

#include "base/parse.h"
#include "model/frame.h"

/* Stored wall times are in microseconds, as they are printed, so a printed time is a sharp edge. */
#define SECOND_US (SECOND_NS / US_NS)
#define MINUTE_US (MINUTE_NS / US_NS)
#define RECORD_MAX_US (INT64_MAX / US_NS)

enum {
	RECORD_LAST_US,	  /* the wall time at which its last interval ended */
	RECORD_FIRST_US,  /* how long before that its first interval ended */
	RECORD_START_US,  /* how long before that its first interval began; signed */
	RECORD_LENGTH_NS, /* of its intervals together, on the monotonic clock */
	RECORD_INTERVALS,
	RECORD_HEAD
};

/* A row's state is its reason. In sums it also has these. */
#define STATE_REASON_MASK 0xff
#define STATE_UNEVEN 0x100    /* its members were not all measured for the same time */
#define STATE_MEMBERS_SHIFT 9 /* how many were measured; if none was, how many are online */

/* A record's decoded head, and its position in the tier. */
struct stamp {
	int64_t seq, end_seq, span;
	int64_t start_us, first_us, last_us;
	int64_t length_ns;
};

static inline size_t record_columns(const struct layout *layout)
{
	return RECORD_HEAD + layout->n_words + layout->n_rows;
}

static inline size_t record_state_column(const struct layout *layout, size_t row)
{
	return RECORD_HEAD + layout->n_words + row;
}

/* The end of the step that holds a time. Steps count from the epoch, and include their end. */
static inline int64_t step_end(int64_t time, int64_t step)
{
	return (time + step - 1) / step * step;
}

void record_between(uint64_t *record, const struct frame *from, const struct frame *to);

/* Adds a later record to an earlier one. All zero is an empty record. */
void record_extend(uint64_t *record, const uint64_t *later, const struct layout *layout);

void record_to_delta(const uint64_t *record, const struct layout *layout, struct delta *delta);

/* Fills in all but the span, from columns stride elements apart. False if they are impossible. */
bool record_stamp(const uint64_t *head, size_t stride, int64_t seq, struct stamp *stamp);
