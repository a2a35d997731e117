/* The counters of /metrics while devices come and go and formulas change. */
#include "daemon/live/prom_counters.h"
#include "tests/support/check.h"

#include <string.h>

#define STEADY "fs:/steady"

struct node {
	struct ring *ring;
	struct frame *frame;
	struct prom_counters counters;
};

static void publish(struct node *node, struct frame *frame)
{
	frame_unref(node->frame);
	node->frame = frame_ref(frame);
	ring_publish(node->ring, frame, GRAIN_SECOND);
}

/* Four CPUs, and one or two file systems, of which the steady one is the last. */
static void configure(struct node *node, const char *mount, const char *work)
{
	struct layout *layout = layout_new();
	struct shape *cpus = shape_new(LEVEL_CPU), *mounts = shape_new(LEVEL_DEVICE);
	struct error err;

	shape_add_counter(cpus, "ticks", "", 1, false);
	for (int cpu = 0; cpu < 4; cpu++) {
		topology_add_cpu(&layout->topology, (struct topology_cpu){ { cpu, cpu } });
		shape_add_row(cpus, cpu, "");
	}
	shape_add_counter(mounts, "bytes", "", 1, false);
	shape_add_counter(mounts, "size", "", 1, true);
	if (mount)
		shape_add_row(mounts, 0, mount);
	shape_add_row(mounts, 0, STEADY);
	layout_add_shape(layout, cpus);
	layout_add_shape(layout, mounts);
	metric_define(catalog_add(&layout->catalog, METRIC_BUILTIN, "read", "B/s"), "bytes");
	metric_define(catalog_add(&layout->catalog, METRIC_BUILTIN, "work", "1/s"), work);
	assert_ok(layout_finish(layout, NULL, &err));
	struct frame *frame = frame_new(layout);

	if (node->frame) {
		frame_inherit(frame, node->frame);
		frame->seq = node->frame->seq;
		frame->mono_ns = node->frame->mono_ns;
	}
	frame->baseline = true;
	publish(node, frame);
	layout_unref(layout);
}

/* Each row counts 10 in a second, and each gauge's total wraps every fourth. */
static void tick(struct node *node)
{
	struct frame *frame = frame_copy(node->frame);

	frame->baseline = false;
	frame->seq++;
	frame->mono_ns += SECOND_NS;
	for (size_t s = 0; s < frame->layout->n_shapes; s++) {
		const struct shape *shape = frame->layout->shapes[s];

		for (size_t row = 0; row < shape->n_rows; row++) {
			uint64_t *words = &frame->words[shape_row_word(shape, row)];

			words[ROW_MEASURED_NS] += SECOND_NS;
			for (size_t i = 0; i < shape->n_counters; i++)
				words[ROW_COUNTERS + i] +=
					shape->counters[i].gauge ? UINT64_C(1) << 62 : 10;
		}
	}
	publish(node, frame);
}

static struct result scrape(struct node *node, const char *metric, const char *by,
			    const char *scope)
{
	struct frame *to = ring_latest(node->ring, GRAIN_TICK, UINT64_MAX);
	struct live_eval eval = { 0 };
	struct error err;

	assert_ok(query_parse(&eval.query, metric, by, scope, &err));
	assert_ok(live_eval_plan(&eval, node->ring, &err));
	prom_counters_fill(&node->counters, &eval, node->ring, to);
	struct result result = eval.results[0];

	live_eval_free(&eval);
	frame_unref(to);
	return result;
}

static int setup(void **state)
{
	struct node *node = *state = xzalloc(sizeof(*node));

	node->ring = ring_new(1 << 20);
	configure(node, NULL, "ticks");
	tick(node);
	scrape(node, "work", NULL, NULL);
	return 0;
}

static int teardown(void **state)
{
	struct node *node = *state;

	prom_counters_free(&node->counters);
	frame_unref(node->frame);
	ring_free(node->ring);
	free(node);
	return 0;
}

static void a_thousand_mounts_leave_nothing_behind(void **state)
{
	struct node *node = *state;

	for (int i = 1; i <= 1000; i++) {
		char *mount = xasprintf("fs:/home/%d", i);
		int n_visits = i / 2;

		configure(node, i % 2 ? mount : NULL, "ticks");
		/* Before its first interval, the plan is newer than the frame. */
		assert_near(scrape(node, "read", NULL, NULL).count, 10 * (i + n_visits), 0);
		tick(node);
		struct result steady = scrape(node, "read", "device", STEADY);

		assert_near(steady.count, 10 * (i + 1), 0);
		assert_near(steady.seconds, i + 1, 1e-6);
		assert_in_range(node->counters.settled.series.n, 0, 2);
		assert_in_range(node->counters.n_recent, 0, 1);
		free(mount);
	}
}

static void a_device_that_was_forgotten_begins_at_zero(void **state)
{
	struct node *node = *state;

	for (int i = 0; i < 3; i++) {
		configure(node, "fs:/home", "ticks");
		tick(node);
		assert_near(scrape(node, "read", "device", "fs:/home").count, 10, 0);
		configure(node, NULL, "ticks");
		tick(node);
	}
}

static void each_formula_counts_for_its_own_time_at_every_scope(void **state)
{
	struct node *node = *state;

	configure(node, NULL, "100 * ticks");
	tick(node);
	configure(node, NULL, "2 * ticks");
	tick(node);
	assert_near(scrape(node, "work", "cpu", NULL).count, 1030, 0);
	assert_near(scrape(node, "work", "socket", NULL).count, 4 * 1030, 0);
	assert_near(scrape(node, "work", NULL, NULL).count, 4 * 1030, 0);
	assert_near(scrape(node, "work", NULL, "cpu1-3").count, 3 * 1030, 0);
	assert_near(scrape(node, "work", NULL, "cpu1-3").seconds, 3, 1e-6);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_thousand_mounts_leave_nothing_behind),
		TEST(a_device_that_was_forgotten_begins_at_zero),
		TEST(each_formula_counts_for_its_own_time_at_every_scope),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
