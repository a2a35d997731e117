/* Running totals, and their differences. */
#include "model/frame.h"

#include <assert.h>
#include <string.h>

size_t frame_size(const struct layout *layout)
{
	return sizeof(struct frame) + layout->n_words * sizeof(uint64_t) + layout->n_rows;
}

struct frame *frame_new(struct layout *layout)
{
	struct frame *frame = xzalloc(frame_size(layout));

	atomic_init(&frame->refs, 1);
	frame->layout = layout_ref(layout);
	frame->reasons = (uint8_t *)&frame->words[layout->n_words];
	return frame;
}

struct frame *frame_copy(const struct frame *frame)
{
	struct frame *copy = frame_new(frame->layout);

	copy->seq = frame->seq;
	copy->mono_ns = frame->mono_ns;
	copy->wall_ns = frame->wall_ns;
	copy->baseline = frame->baseline;
	memcpy(copy->words, frame->words, frame_size(frame->layout) - sizeof(*frame));
	return copy;
}

struct frame *frame_ref(struct frame *frame)
{
	atomic_fetch_add(&frame->refs, 1);
	return frame;
}

void frame_unref(struct frame *frame)
{
	if (!frame || atomic_fetch_sub(&frame->refs, 1) > 1)
		return;
	layout_unref(frame->layout);
	free(frame);
}

/* Rows keep their order from one layout to the next, so the search starts at the last match. */
static bool find_row(const struct shape *shape, const struct row *row, size_t *index)
{
	for (size_t tried = 0; tried < shape->n_rows; tried++) {
		const struct row *candidate = &shape->rows[*index];

		/* A named device's number shifts when others come or go. */
		if ((candidate->id == row->id || shape->level == LEVEL_DEVICE) &&
		    strcmp(candidate->part, row->part) == 0)
			return true;
		*index = (*index + 1) % shape->n_rows;
	}
	return false;
}

static void inherit_counter(struct frame *frame, const struct shape *shape, size_t counter,
			    const struct frame *old, const struct shape *old_shape)
{
	int old_counter = shape_find_counter(old_shape, shape->counters[counter].name);
	size_t old_row = 0;

	if (old_counter < 0 || old_shape->level != shape->level ||
	    old_shape->counters[old_counter].scale != shape->counters[counter].scale)
		return;
	for (size_t row = 0; row < shape->n_rows; row++) {
		if (!find_row(old_shape, &shape->rows[row], &old_row))
			continue;
		const uint64_t *from = &old->words[shape_row_word(old_shape, old_row)];
		uint64_t *to = &frame->words[shape_row_word(shape, row)];

		memcpy(to, from, ROW_COUNTERS * sizeof(*to));
		to[ROW_COUNTERS + counter] = from[ROW_COUNTERS + old_counter];
	}
}

void frame_inherit(struct frame *frame, const struct frame *old)
{
	const struct layout *layout = frame->layout;

	if (layout->id == old->layout->id) {
		memcpy(frame->words, old->words, frame_size(layout) - sizeof(*frame));
		return;
	}
	for (size_t s = 0; s < layout->n_shapes; s++)
		for (size_t c = 0; c < layout->shapes[s]->n_counters; c++)
			for (size_t o = 0; o < old->layout->n_shapes; o++)
				inherit_counter(frame, layout->shapes[s], c, old,
						old->layout->shapes[o]);
}

void delta_init(struct delta *delta, const struct layout *layout)
{
	*delta = (struct delta){
		.words = xcalloc(layout->n_words, sizeof(*delta->words)),
		.reasons = xzalloc(layout->n_rows),
	};
}

void delta_free(struct delta *delta)
{
	free(delta->words);
	free(delta->reasons);
	free(delta->members);
	*delta = (struct delta){ 0 };
}

static void subtract(struct delta *delta, const struct frame *from, const struct frame *to,
		     size_t first, size_t end)
{
	assert(!from || from->layout->id == to->layout->id);
	for (size_t i = first; i < end; i++)
		delta->words[i] = (double)(to->words[i] - (from ? from->words[i] : 0));
}

void delta_between(struct delta *delta, const struct frame *from, const struct frame *to)
{
	subtract(delta, from, to, 0, to->layout->n_words);
	memcpy(delta->reasons, to->reasons, to->layout->n_rows);
	delta->seconds = from ? (double)(to->mono_ns - from->mono_ns) / 1e9 : 0;
}

void delta_row_between(struct delta *delta, const struct shape *shape, size_t row,
		       const struct frame *from, const struct frame *to)
{
	subtract(delta, from, to, shape_row_word(shape, row), shape_row_word(shape, row + 1));
	delta->reasons[shape->first_row + row] = to->reasons[shape->first_row + row];
}
