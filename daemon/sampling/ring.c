/* The recent frames of one sampler. */
#include "daemon/sampling/ring.h"

#include "daemon/sampling/frame_pack.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

/* Slow sources are read every 100 ms. One that has stood still for this long has gone silent. */
#define SLOW_ROW_MAX_AGE_NS (500 * MS_NS)

#define KEEP_NEWEST 16 /* never thinned out, since readers in step with the sampler need them */

/* By then, readers in step with the sampler are done with a frame. */
#define PACK_AFTER_NS SECOND_NS

struct ring_entry {
	struct frame *frame;
	struct frame *base; /* NULL, or the frame is packed against this one */
	enum grain grain;
	uint32_t size;
};

struct ring {
	pthread_mutex_t lock;
	struct ring_entry *buffer; /* the entries slide along it as old ones go */
	size_t capacity;
	struct ring_entry *entries; /* oldest first */
	size_t n, bytes, max_bytes;
	uint64_t packed_seq; /* frames up to it have had their chance to be packed */
};

static struct ring_entry entry_ref(struct ring_entry entry)
{
	frame_ref(entry.frame);
	if (entry.base)
		frame_ref(entry.base);
	return entry;
}

static void entry_unref(struct ring_entry entry)
{
	frame_unref(entry.frame);
	frame_unref(entry.base);
}

/* Trades a reference to an entry for one to its whole frame. It needs no lock. */
static struct frame *entry_open(struct ring_entry entry)
{
	if (!entry.base)
		return entry.frame;

	struct frame *frame = frame_unpack(entry.frame, entry.base);

	entry_unref(entry);
	return frame;
}

struct ring *ring_new(size_t max_bytes)
{
	struct ring *ring = xzalloc(sizeof(*ring));

	pthread_mutex_init(&ring->lock, NULL);
	ring->capacity = 64;
	ring->entries = ring->buffer = xcalloc(ring->capacity, sizeof(struct ring_entry));
	ring->max_bytes = max_bytes;
	return ring;
}

void ring_free(struct ring *ring)
{
	if (!ring)
		return;
	for (size_t i = 0; i < ring->n; i++)
		entry_unref(ring->entries[i]);
	free(ring->buffer);
	free(ring);
}

static void drop(struct ring *ring, size_t index)
{
	ring->bytes -= ring->entries[index].size;
	entry_unref(ring->entries[index]);
	memmove(ring->entries + 1, ring->entries, index * sizeof(struct ring_entry));
	ring->entries++;
	ring->n--;
}

static void make_room(struct ring *ring)
{
	if (ring->entries + ring->n < ring->buffer + ring->capacity)
		return;
	ring->capacity = ring->n + ring->n / 4 + 64;

	struct ring_entry *buffer = xcalloc(ring->capacity, sizeof(*buffer));

	memcpy(buffer, ring->entries, ring->n * sizeof(*buffer));
	free(ring->buffer);
	ring->entries = ring->buffer = buffer;
}

/* The index of the first entry with a higher seq. */
static size_t index_after(const struct ring *ring, uint64_t seq)
{
	size_t low = 0, high = ring->n;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (ring->entries[middle].frame->seq > seq)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/*
 * At 10 ms, nine frames in ten lie between the tenths of a second. They are seldom read again, but
 * a reader may ask for any by its seq.
 */
static void pack_old_ticks(struct ring *ring, int64_t now_ns)
{
	for (size_t i = MAX(index_after(ring, ring->packed_seq), 1);
	     i < ring->n && now_ns - ring->entries[i].frame->mono_ns > PACK_AFTER_NS; i++) {
		struct ring_entry *entry = &ring->entries[i];
		struct frame *base = entry[-1].base ?: entry[-1].frame;
		size_t size;
		struct frame *packed =
			entry->grain == GRAIN_TICK ? frame_pack(entry->frame, base, &size) : NULL;

		ring->packed_seq = entry->frame->seq;
		if (!packed)
			continue;
		ring->bytes = ring->bytes - entry->size + size;
		frame_unref(entry->frame);
		*entry = (struct ring_entry){ .frame = packed,
					      .base = frame_ref(base),
					      .grain = GRAIN_TICK,
					      .size = (uint32_t)size };
	}
}

void ring_publish(struct ring *ring, struct frame *frame, enum grain grain)
{
	pthread_mutex_lock(&ring->lock);
	make_room(ring);
	/* Every reader needs both sides of a change of layout. */
	if (frame->baseline && ring->n)
		ring->entries[ring->n - 1].grain = GRAIN_SECOND;
	ring->entries[ring->n++] =
		(struct ring_entry){ .frame = frame,
				     .grain = frame->baseline ? GRAIN_SECOND : grain,
				     .size = (uint32_t)frame_size(frame->layout) };
	ring->bytes += frame_size(frame->layout);
	if (grain == GRAIN_TICK)
		pack_old_ticks(ring, frame->mono_ns);

	while (ring->n > 3 &&
	       frame->mono_ns - ring->entries[1].frame->mono_ns > RING_WINDOW_NS + SECOND_NS)
		drop(ring, 0);
	for (size_t i = 0; ring->bytes > ring->max_bytes && i + KEEP_NEWEST < ring->n;) {
		if (ring->entries[i].grain == GRAIN_SECOND)
			i++;
		else
			drop(ring, i);
	}
	pthread_mutex_unlock(&ring->lock);
}

static struct frame *unlock_with(struct ring *ring, const struct ring_entry *entry)
{
	struct ring_entry held = entry ? entry_ref(*entry) : (struct ring_entry){ 0 };

	pthread_mutex_unlock(&ring->lock);
	return entry_open(held);
}

struct layout *ring_layout(struct ring *ring)
{
	pthread_mutex_lock(&ring->lock);
	struct layout *layout = layout_ref(ring->entries[ring->n - 1].frame->layout);

	pthread_mutex_unlock(&ring->lock);
	return layout;
}

struct frame *ring_latest(struct ring *ring, enum grain grain, uint64_t seq)
{
	pthread_mutex_lock(&ring->lock);
	size_t i = MAX(index_after(ring, seq), 1) - 1;

	while (i > 0 && (ring->entries[i].grain < grain || ring->entries[i].frame->baseline))
		i--;
	return unlock_with(ring, &ring->entries[i]);
}

uint64_t ring_seq(struct ring *ring)
{
	struct frame *frame = ring_latest(ring, GRAIN_TICK, UINT64_MAX);
	uint64_t seq = frame->seq;

	frame_unref(frame);
	return seq;
}

struct frame *ring_find(struct ring *ring, enum grain grain, uint64_t seq)
{
	pthread_mutex_lock(&ring->lock);
	size_t i = index_after(ring, seq);

	while (i > 0 && ring->entries[i - 1].grain < grain)
		i--;
	bool found = i > 0 && (grain > GRAIN_TICK || ring->entries[i - 1].frame->seq == seq);

	return unlock_with(ring, found ? &ring->entries[i - 1] : NULL);
}

struct frame *ring_nearest(struct ring *ring, enum grain grain, int64_t mono_ns,
			   const struct frame *before)
{
	const struct ring_entry *best = NULL;

	pthread_mutex_lock(&ring->lock);
	for (size_t i = before->seq ? index_after(ring, before->seq - 1) : 0; i-- > 0;) {
		struct frame *frame = ring->entries[i].frame;

		if (ring->entries[i].grain < grain)
			continue;
		if (!best || mono_ns - frame->mono_ns < best->frame->mono_ns - mono_ns)
			best = &ring->entries[i];
		if (frame->mono_ns <= mono_ns)
			break;
	}
	return unlock_with(ring, best);
}

struct frame *ring_next(struct ring *ring, enum grain grain, const struct frame *after,
			int64_t from_mono_ns)
{
	pthread_mutex_lock(&ring->lock);
	for (size_t i = index_after(ring, after->seq); i < ring->n; i++) {
		struct ring_entry entry = ring->entries[i];

		if (entry.grain >= grain && entry.frame->mono_ns >= from_mono_ns &&
		    !entry.frame->baseline)
			return unlock_with(ring, &entry);
	}
	return unlock_with(ring, NULL);
}

void ring_visit(struct ring *ring, struct frame *from, struct frame *to, bool finely,
		ring_visit_fn *visit, void *context)
{
	struct ring_entry *stops = NULL;
	size_t n = 0;

	pthread_mutex_lock(&ring->lock);
	for (size_t i = from->seq ? index_after(ring, from->seq - 1) : 0;
	     i + 1 < ring->n && ring->entries[i].frame->seq < to->seq; i++) {
		struct frame *frame = ring->entries[i].frame;
		bool edge = i == 0 || frame->baseline || ring->entries[i + 1].frame->baseline;

		if ((finely || edge) && frame != from &&
		    (frame->seq > from->seq || frame->baseline))
			*ARRAY_PUSH(stops, n) = entry_ref(ring->entries[i]);
	}
	pthread_mutex_unlock(&ring->lock);

	for (size_t i = 0; i <= n; i++) {
		struct frame *end = i < n ? entry_open(stops[i]) : to;

		if (!end->baseline && end->seq > from->seq && end->layout->id == from->layout->id)
			visit(context, from, end);
		if (i > 0)
			frame_unref(from);
		from = end;
	}
	free(stops);
}

static void fill_row(const struct ring *ring, enum grain grain, const struct frame *to,
		     const struct shape *shape, size_t row, struct delta *delta)
{
	size_t measured = shape_row_word(shape, row) + ROW_MEASURED_NS;

	for (size_t i = index_after(ring, to->seq - 1); i-- > 0;) {
		const struct frame *frame = ring->entries[i].frame;

		if (frame->layout->id != to->layout->id)
			return;
		/* The frames at the tenths of a second, which stay whole, part the same readings.
		 */
		if (ring->entries[i].base)
			continue;
		if (frame->words[measured] == to->words[measured]) {
			if (to->mono_ns - frame->mono_ns > SLOW_ROW_MAX_AGE_NS)
				return;
		} else if (ring->entries[i].grain >= grain) {
			delta_row_between(delta, shape, row, frame, to);
			return;
		}
	}
}

void ring_fill_slow_rows(struct ring *ring, enum grain grain, const struct frame *to,
			 struct delta *delta)
{
	for (size_t s = 0; s < to->layout->n_shapes; s++) {
		const struct shape *shape = to->layout->shapes[s];

		for (size_t row = 0; row < shape->n_rows; row++) {
			if (delta->reasons[shape->first_row + row] != REASON_NONE ||
			    delta->words[shape_row_word(shape, row) + ROW_MEASURED_NS] > 0)
				continue;
			pthread_mutex_lock(&ring->lock);
			fill_row(ring, grain, to, shape, row, delta);
			pthread_mutex_unlock(&ring->lock);
		}
	}
}
