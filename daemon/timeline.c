/* The recent frames of one sampler. */
#include "daemon/timeline.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

/* A reading older than this is not lent to a later interval. */
#define SLOW_ROW_MAX_AGE_NS (2 * SECOND_NS)

struct entry {
	struct frame *frame;
	enum grain grain;
};

struct timeline {
	pthread_mutex_t lock;
	struct entry *buffer; /* the entries slide along it as old ones go */
	size_t capacity;
	struct entry *entries; /* oldest first */
	size_t n, bytes, max_bytes;
	int64_t keep_ns;
};

struct timeline *timeline_new(size_t max_bytes)
{
	struct timeline *timeline = xzalloc(sizeof(*timeline));

	pthread_mutex_init(&timeline->lock, NULL);
	timeline->capacity = 64;
	timeline->entries = timeline->buffer = xcalloc(timeline->capacity, sizeof(struct entry));
	timeline->max_bytes = max_bytes;
	timeline->keep_ns = TIMELINE_WINDOW_NS;
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	for (size_t i = 0; i < timeline->n; i++)
		frame_unref(timeline->entries[i].frame);
	free(timeline->buffer);
	free(timeline);
}

void timeline_keep(struct timeline *timeline, int64_t ns)
{
	pthread_mutex_lock(&timeline->lock);
	timeline->keep_ns = MAX(ns, TIMELINE_WINDOW_NS);
	pthread_mutex_unlock(&timeline->lock);
}

static void drop(struct timeline *timeline, size_t index)
{
	timeline->bytes -= frame_size(timeline->entries[index].frame->layout);
	frame_unref(timeline->entries[index].frame);
	memmove(timeline->entries + 1, timeline->entries, index * sizeof(struct entry));
	timeline->entries++;
	timeline->n--;
}

static void make_room(struct timeline *timeline)
{
	if (timeline->entries + timeline->n < timeline->buffer + timeline->capacity)
		return;
	timeline->capacity = 2 * timeline->n + 64;

	struct entry *buffer = xcalloc(timeline->capacity, sizeof(*buffer));

	memcpy(buffer, timeline->entries, timeline->n * sizeof(*buffer));
	free(timeline->buffer);
	timeline->entries = timeline->buffer = buffer;
}

void timeline_publish(struct timeline *timeline, struct frame *frame, enum grain grain)
{
	const size_t spared =
		16; /* the newest, which readers in step with the sampler still need */

	pthread_mutex_lock(&timeline->lock);
	make_room(timeline);
	/* Every reader needs both sides of a change of layout. */
	if (frame->baseline && timeline->n)
		timeline->entries[timeline->n - 1].grain = GRAIN_SECOND;
	timeline->entries[timeline->n++] =
		(struct entry){ frame, frame->baseline ? GRAIN_SECOND : grain };
	timeline->bytes += frame_size(frame->layout);

	while (timeline->n > 3 &&
	       frame->mono_ns - timeline->entries[1].frame->mono_ns > timeline->keep_ns + SECOND_NS)
		drop(timeline, 0);
	for (size_t i = 0; timeline->bytes > timeline->max_bytes && i + spared < timeline->n;) {
		if (timeline->entries[i].grain == GRAIN_SECOND)
			i++;
		else
			drop(timeline, i);
	}
	pthread_mutex_unlock(&timeline->lock);
}

/* The index of the first entry with a higher seq. */
static size_t index_after(const struct timeline *timeline, uint64_t seq)
{
	size_t low = 0, high = timeline->n;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (timeline->entries[middle].frame->seq > seq)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static struct frame *unlock_with(struct timeline *timeline, struct frame *frame)
{
	if (frame)
		frame_ref(frame);
	pthread_mutex_unlock(&timeline->lock);
	return frame;
}

struct layout *timeline_layout(struct timeline *timeline)
{
	pthread_mutex_lock(&timeline->lock);
	struct layout *layout = layout_ref(timeline->entries[timeline->n - 1].frame->layout);

	pthread_mutex_unlock(&timeline->lock);
	return layout;
}

struct frame *timeline_latest(struct timeline *timeline, enum grain grain, uint64_t seq)
{
	pthread_mutex_lock(&timeline->lock);
	size_t i = MAX(index_after(timeline, seq), 1) - 1;

	while (i > 0 &&
	       (timeline->entries[i].grain < grain || timeline->entries[i].frame->baseline))
		i--;
	return unlock_with(timeline, timeline->entries[i].frame);
}

struct frame *timeline_find(struct timeline *timeline, enum grain grain, uint64_t seq)
{
	pthread_mutex_lock(&timeline->lock);
	size_t i = index_after(timeline, seq);

	while (i > 0 && timeline->entries[i - 1].grain < grain)
		i--;
	bool found = i > 0 && (grain > GRAIN_TICK || timeline->entries[i - 1].frame->seq == seq);

	return unlock_with(timeline, found ? timeline->entries[i - 1].frame : NULL);
}

struct frame *timeline_nearest(struct timeline *timeline, enum grain grain, int64_t mono_ns,
			       const struct frame *before)
{
	struct frame *best = NULL;

	pthread_mutex_lock(&timeline->lock);
	for (size_t i = before->seq ? index_after(timeline, before->seq - 1) : 0; i-- > 0;) {
		struct frame *frame = timeline->entries[i].frame;

		if (timeline->entries[i].grain < grain)
			continue;
		if (!best || mono_ns - frame->mono_ns < best->mono_ns - mono_ns)
			best = frame;
		if (frame->mono_ns <= mono_ns)
			break;
	}
	return unlock_with(timeline, best);
}

struct frame *timeline_next(struct timeline *timeline, enum grain grain, const struct frame *after,
			    int64_t from_mono_ns)
{
	pthread_mutex_lock(&timeline->lock);
	for (size_t i = index_after(timeline, after->seq); i < timeline->n; i++) {
		struct entry entry = timeline->entries[i];

		if (entry.grain >= grain && entry.frame->mono_ns >= from_mono_ns &&
		    !entry.frame->baseline)
			return unlock_with(timeline, entry.frame);
	}
	return unlock_with(timeline, NULL);
}

void timeline_visit(struct timeline *timeline, struct frame *from, struct frame *to, bool finely,
		    timeline_visit_fn *visit, void *context)
{
	struct frame **stops = NULL;
	size_t n = 0;

	pthread_mutex_lock(&timeline->lock);
	for (size_t i = from->seq ? index_after(timeline, from->seq - 1) : 0;
	     i + 1 < timeline->n && timeline->entries[i].frame->seq < to->seq; i++) {
		struct frame *frame = timeline->entries[i].frame;
		bool edge = i == 0 || frame->baseline || timeline->entries[i + 1].frame->baseline;

		if ((finely || edge) && frame != from &&
		    (frame->seq > from->seq || frame->baseline))
			*ARRAY_PUSH(stops, n) = frame_ref(frame);
	}
	pthread_mutex_unlock(&timeline->lock);

	for (size_t i = 0; i <= n; i++) {
		struct frame *end = i < n ? stops[i] : to;

		if (!end->baseline && end->seq > from->seq && end->layout->id == from->layout->id)
			visit(context, from, end);
		from = end;
	}
	for (size_t i = 0; i < n; i++)
		frame_unref(stops[i]);
	free(stops);
}

static void fill_row(const struct timeline *timeline, enum grain grain, const struct frame *to,
		     const struct shape *shape, size_t row, struct delta *delta)
{
	size_t measured = shape_row_word(shape, row) + ROW_MEASURED_NS;

	for (size_t i = index_after(timeline, to->seq - 1); i-- > 0;) {
		const struct frame *frame = timeline->entries[i].frame;

		if (frame->layout->id != to->layout->id ||
		    to->mono_ns - frame->mono_ns > SLOW_ROW_MAX_AGE_NS)
			return;
		if (timeline->entries[i].grain >= grain &&
		    frame->words[measured] != to->words[measured]) {
			delta_row_between(delta, shape, row, frame, to);
			return;
		}
	}
}

void timeline_fill_slow_rows(struct timeline *timeline, enum grain grain, const struct frame *to,
			     struct delta *delta)
{
	for (size_t s = 0; s < to->layout->n_shapes; s++) {
		const struct shape *shape = to->layout->shapes[s];

		for (size_t row = 0; row < shape->n_rows; row++) {
			if (delta->reasons[shape->first_row + row] != REASON_NONE ||
			    delta->words[shape_row_word(shape, row) + ROW_MEASURED_NS] > 0)
				continue;
			pthread_mutex_lock(&timeline->lock);
			fill_row(timeline, grain, to, shape, row, delta);
			pthread_mutex_unlock(&timeline->lock);
		}
	}
}
