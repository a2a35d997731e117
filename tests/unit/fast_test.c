/* Fast sampling on the fake host, where every read and every count is known. */
#include "daemon/live/live_eval.h"
#include "source/perf/group.h"
#include "tests/support/fake_daemon.h"

static struct subscription *join(struct fake_daemon *daemon, const char *metrics, const char *scope)
{
	struct subscription *fast;
	struct error err;

	assert_ok(sampler_join(daemon->sampler, metrics, scope, MS_NS, &fast, &err));
	return fast;
}

/* A software event, and one that has a group of its own. */
static void add_events(struct fake_daemon *daemon)
{
	fake_host_add_pmu(daemon->node->fake, "cpu", PERF_TYPE_RAW, NULL, NULL);
	fake_node_add_event(daemon->node, "soft", "cpu-clock");
	fake_node_add_event(daemon->node, "hard", "cpu/event=0x3c/");
}

static size_t reads_in_a_ms(struct fake_daemon *daemon)
{
	size_t before = daemon->node->fake->n_perf_reads;

	fake_daemon_pass(daemon, MS_NS);
	return daemon->node->fake->n_perf_reads - before;
}

static struct result newest(struct subscription *fast, const char *metric)
{
	struct ring *ring = subscription_ring(fast);
	struct frame *to = ring_latest(ring, GRAIN_TICK, UINT64_MAX);
	struct frame *from = ring_find(ring, GRAIN_TICK, to->seq - 1);
	struct live_eval eval = { { xstrdup(metric), LEVEL_NODE } };
	struct error err;

	assert_ok(live_eval_plan(&eval, ring, &err));
	live_eval_measure(&eval, ring, from, to);

	struct result result = eval.results[0];

	frame_unref(from);
	frame_unref(to);
	live_eval_free(&eval);
	return result;
}

static void it_reads_just_what_is_asked_for_and_only_once(void **state)
{
	struct fake_daemon *daemon = *state;

	add_events(daemon);
	fake_daemon_start(daemon);
	assert_int_equal(reads_in_a_ms(daemon), 0);

	struct subscription *first = join(daemon, "event.soft", "cpu1,cpu3");
	struct subscription *second = join(daemon, "cpu.page_faults", "cpu3,cpu1");

	assert_int_equal(reads_in_a_ms(daemon), 2);

	struct subscription *third = join(daemon, "event.*", NULL);

	assert_int_equal(reads_in_a_ms(daemon), 2 + 8);
	sampler_leave(daemon->sampler, third);
	sampler_leave(daemon->sampler, first);
	assert_int_equal(reads_in_a_ms(daemon), 2);
	sampler_leave(daemon->sampler, second);
	assert_int_equal(reads_in_a_ms(daemon), 0);
}

static void a_shared_sampler_outlives_the_metric_of_its_first_user(void **state)
{
	struct fake_daemon *daemon = *state;

	fake_node_add_event(daemon->node, "stays", "cpu-clock");
	fake_node_add_event(daemon->node, "goes", "task-clock");
	fake_daemon_start(daemon);

	struct subscription *first = join(daemon, "event.goes", NULL);
	struct subscription *second = join(daemon, "event.stays", NULL);

	assert_int_equal(sampler_stats(daemon->sampler).n_fast, 1);
	daemon->node->settings.events.n--;
	fake_daemon_reload(daemon);
	fake_daemon_pass(daemon, MS_NS);
	assert_near(newest(second, "event.stays").value, 4000, 1e-6);
	sampler_leave(daemon->sampler, first);
	sampler_leave(daemon->sampler, second);
}

/*
 * Counters that depend on the time alone, however often they are read. Each group runs for 4 ms in
 * 12, and counts unevenly, so that scaling each ms on its own would give other totals.
 */
static const struct host_ops *fake_ops;
static uint64_t elapsed_ms;

static ssize_t read_multiplexed(struct host *host, int fd, void *buffer, size_t size)
{
	uint64_t *words = buffer;
	ssize_t got = fake_ops->read(host, fd, buffer, size);

	if (got <= 0 || words[0] > PERF_GROUP_MAX) /* text */
		return got;
	memset(&words[2], 0, (size_t)got - 2 * sizeof(*words));
	for (uint64_t ms = 0; ms < elapsed_ms; ms++) {
		if ((ms / 4 + (uint64_t)fd) % 3)
			continue;
		words[2] += MS_NS;
		for (size_t i = 0; i < words[0]; i++)
			words[3 + i] += 1000 + ms * ms % 977;
	}
	return got;
}

/* What the store would be given for 2 s: the words of each frame of the main ring. */
static uint64_t *main_totals(bool with_stream, size_t *n)
{
	void *state;
	uint64_t *words = NULL;

	fake_daemon_setup(&state);

	struct fake_daemon *daemon = state;

	add_events(daemon);
	struct host_ops ops = *(fake_ops = daemon->node->host->ops);

	ops.read = read_multiplexed;
	daemon->node->host->ops = &ops;
	elapsed_ms = 0;
	fake_daemon_start(daemon);
	/* Out of step with the main ticks, as the fake adds 1 ns between two reads at one time. */
	fake_daemon_pass(daemon, MS_NS / 2);

	struct subscription *fast = with_stream ? join(daemon, "event.*", NULL) : NULL;
	size_t multiplexed = 0;

	for (elapsed_ms = 1; elapsed_ms <= 2000; elapsed_ms++) {
		fake_daemon_pass(daemon, MS_NS / 2);
		fake_daemon_pass(daemon, MS_NS / 2);
		multiplexed += fast && newest(fast, "event.hard").coverage < 1;
	}
	assert_true(!with_stream || multiplexed > 1000);
	for (uint64_t seq = 1; seq <= 20; seq++) {
		struct frame *frame = ring_find(sampler_ring(daemon->sampler), GRAIN_TICK, seq);

		check_that(frame, "there is no interval %d", (int)seq);
		for (size_t i = 0; i < frame->layout->n_words; i++)
			*ARRAY_PUSH(words, *n) = frame->words[i];
		frame_unref(frame);
	}
	assert_null(ring_find(sampler_ring(daemon->sampler), GRAIN_TICK, 21));
	sampler_leave(daemon->sampler, fast);
	fake_daemon_teardown(&state);
	return words;
}

static void stored_totals_are_the_same_with_a_1_ms_stream(void **state)
{
	size_t n_alone = 0, n_beside = 0;
	uint64_t *alone = main_totals(false, &n_alone), *beside = main_totals(true, &n_beside);

	assert_int_equal(n_alone, n_beside);
	assert_memory_equal(alone, beside, n_alone * sizeof(*alone));
	free(alone);
	free(beside);
}

/* The newest of n intervals of a source that counts 7 in the first, and then gives no news. */
static struct result after_silence(int64_t interval_ns, int64_t n)
{
	struct layout *layout = layout_new();
	struct shape *shape = shape_new(LEVEL_NODE);
	struct ring *ring = ring_new(1 << 20);
	struct frame *from = NULL, *to = NULL;
	struct live_eval eval = { { xstrdup("m"), LEVEL_NODE } };
	struct error err;

	shape_add_counter(shape, "counts", "test", 1, false);
	shape_add_row(shape, 0, "");
	layout_add_shape(layout, shape);
	metric_define(catalog_add(&layout->catalog, METRIC_BUILTIN, "m", "1/s"), "counts");
	assert_ok(layout_finish(layout, NULL, &err));
	for (int64_t i = 0; i <= n; i++) {
		from = to;
		to = frame_new(layout);
		to->seq = (uint64_t)i;
		to->baseline = i == 0;
		to->mono_ns = i * interval_ns;
		to->words[ROW_MEASURED_NS] = i ? (uint64_t)interval_ns : 0;
		to->words[ROW_COUNTERS] = i ? 7 : 0;
		ring_publish(ring, to, GRAIN_SECOND);
	}
	assert_ok(live_eval_plan(&eval, ring, &err));
	live_eval_measure(&eval, ring, from, to);

	struct result result = eval.results[0];

	live_eval_free(&eval);
	ring_free(ring);
	layout_unref(layout);
	return result;
}

static void a_slow_source_keeps_its_value_but_a_silent_one_does_not(void **state)
{
	assert_near(after_silence(10 * MS_NS, 10).value, 700, 1e-9);
	assert_int_equal(after_silence(100 * MS_NS, 10).reason, REASON_WAITING);
	assert_int_equal(after_silence(SECOND_NS, 2).reason, REASON_WAITING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_DAEMON_TEST(it_reads_just_what_is_asked_for_and_only_once),
		FAKE_DAEMON_TEST(a_shared_sampler_outlives_the_metric_of_its_first_user),
		cmocka_unit_test(stored_totals_are_the_same_with_a_1_ms_stream),
		cmocka_unit_test(a_slow_source_keeps_its_value_but_a_silent_one_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
