/* The ring gives back each frame as it was published, whether it has packed the frame or not. */
#include "daemon/sampling/ring.h"
#include "tests/support/check.h"

#define INTERVAL_NS (10 * MS_NS)
#define N_ROWS 9
#define TICKS_KEPT (RING_WINDOW_NS / INTERVAL_NS)
#define N_TICKS (TICKS_KEPT + 555)

struct recording {
	struct layout *layout;
	struct frame *frames[N_TICKS + 1]; /* by seq */
	size_t n_visited;
};

static enum grain grain_of(uint64_t seq)
{
	return seq % 100 == 0 ? GRAIN_SECOND : seq % 10 == 0 ? GRAIN_TENTH : GRAIN_TICK;
}

/* Most totals stand still or creep. One jumps about at random, and so also wraps. */
static struct frame *frame_after(const struct frame *before, uint64_t *seed)
{
	struct frame *frame = frame_copy(before);

	frame->seq++;
	frame->baseline = false;
	frame->mono_ns += INTERVAL_NS;
	frame->wall_ns += INTERVAL_NS + (int64_t)(random_next(seed) % 1000);
	for (size_t i = 0; i < frame->layout->n_words; i += 3)
		frame->words[i] += random_next(seed) % 1000;
	frame->words[frame->layout->n_words - 1] = random_next(seed) >> frame->seq % 64;
	frame->reasons[N_ROWS - 1] = frame->seq % 777 < 5 ? REASON_LOST : REASON_NONE;
	return frame;
}

static int record(void **state)
{
	struct recording *recording = *state = xzalloc(sizeof(*recording));
	struct shape *shape = shape_new(LEVEL_NODE);
	uint64_t seed = 1;
	struct error err;

	shape_add_counter(shape, "counts", "test", 1, false);
	for (char part[] = "a"; *part < 'a' + N_ROWS; ++*part)
		shape_add_row(shape, 0, part);
	recording->layout = layout_new();
	layout_add_shape(recording->layout, shape);
	assert_ok(layout_finish(recording->layout, NULL, &err));
	recording->frames[0] = frame_new(recording->layout);
	recording->frames[0]->baseline = true;
	for (size_t seq = 1; seq <= N_TICKS; seq++)
		recording->frames[seq] = frame_after(recording->frames[seq - 1], &seed);
	return 0;
}

static int forget(void **state)
{
	struct recording *recording = *state;

	for (size_t seq = 0; seq <= N_TICKS; seq++)
		frame_unref(recording->frames[seq]);
	layout_unref(recording->layout);
	free(recording);
	return 0;
}

static struct ring *publish_all(const struct recording *recording, size_t max_frames)
{
	struct ring *ring = ring_new(max_frames * frame_size(recording->layout));

	for (size_t seq = 0; seq <= N_TICKS; seq++)
		ring_publish(ring, frame_copy(recording->frames[seq]), grain_of(seq));
	return ring;
}

static void assert_same(const struct frame *frame, const struct frame *published)
{
	check_that(frame, "seq %d is gone", (int)published->seq);
	assert_int_equal(frame->seq, published->seq);
	assert_int_equal(frame->mono_ns, published->mono_ns);
	assert_int_equal(frame->wall_ns, published->wall_ns);
	assert_memory_equal(frame->words, published->words,
			    frame->layout->n_words * sizeof(*frame->words));
	assert_memory_equal(frame->reasons, published->reasons, N_ROWS);
}

static void check_interval(void *context, const struct frame *from, const struct frame *to)
{
	struct recording *recording = context;

	assert_same(from, recording->frames[from->seq]);
	assert_same(to, recording->frames[to->seq]);
	recording->n_visited++;
}

static void a_minute_of_ticks_is_kept_exactly_in_half_the_room(void **state)
{
	struct recording *recording = *state;
	struct ring *ring = publish_all(recording, TICKS_KEPT / 2);
	struct frame *const *frames = recording->frames;

	for (size_t seq = N_TICKS - TICKS_KEPT; seq < N_TICKS; seq++) {
		struct frame *found[] = {
			ring_find(ring, GRAIN_TICK, seq),
			ring_latest(ring, GRAIN_TICK, seq),
			ring_next(ring, GRAIN_TICK, frames[seq - 1], 0),
			ring_nearest(ring, GRAIN_TICK, frames[seq]->mono_ns + 1, frames[seq + 1]),
		};

		for (size_t i = 0; i < ARRAY_SIZE(found); i++) {
			assert_same(found[i], frames[seq]);
			frame_unref(found[i]);
		}
	}
	recording->n_visited = 0;
	ring_visit(ring, frames[N_TICKS - TICKS_KEPT], frames[N_TICKS], true, check_interval,
		   recording);
	assert_int_equal(recording->n_visited, TICKS_KEPT);
	ring_free(ring);
}

/* Thinning drops frames against which others are packed. */
static void what_thinning_leaves_is_exact_too(void **state)
{
	struct recording *recording = *state;
	struct ring *ring = publish_all(recording, 500);

	recording->n_visited = 0;
	ring_visit(ring, recording->frames[0], recording->frames[N_TICKS], true, check_interval,
		   recording);
	assert_in_range(recording->n_visited, 501, TICKS_KEPT / 2);
	ring_free(ring);
}

/* A reader that lags gets a slow row's last reading from frames that have been packed since. */
static void a_slow_row_is_filled_for_an_old_tick(void **state)
{
	struct recording *recording = *state;
	const struct shape *shape = recording->layout->shapes[0];
	size_t word = shape_row_word(shape, 0);
	struct ring *ring = ring_new(1 << 20);
	struct delta delta;

	for (uint64_t seq = 0; seq < 300; seq++) {
		struct frame *frame = frame_new(recording->layout);
		uint64_t n_readings = (seq + 7) / 10;

		frame->seq = seq;
		frame->baseline = seq == 0;
		frame->mono_ns = (int64_t)seq * INTERVAL_NS;
		frame->words[word + ROW_MEASURED_NS] = n_readings * GRAIN_TENTH_NS;
		frame->words[word + ROW_COUNTERS] = n_readings * n_readings;
		ring_publish(ring, frame, grain_of(seq));
	}
	struct frame *from = ring_find(ring, GRAIN_TICK, 55), *to = ring_find(ring, GRAIN_TICK, 56);

	delta_init(&delta, recording->layout);
	delta_between(&delta, from, to);
	ring_fill_slow_rows(ring, GRAIN_TICK, to, &delta);
	assert_near(delta.words[word + ROW_COUNTERS], 6 * 6 - 5 * 5, 0);
	delta_free(&delta);
	frame_unref(from);
	frame_unref(to);
	ring_free(ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_minute_of_ticks_is_kept_exactly_in_half_the_room),
		cmocka_unit_test(what_thinning_leaves_is_exact_too),
		cmocka_unit_test(a_slow_row_is_filled_for_an_old_tick),
	};

	return cmocka_run_group_tests(tests, record, forget);
}
