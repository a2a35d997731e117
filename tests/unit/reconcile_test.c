/* The sampler and the reconciler on a fake host, stepped by hand: clocks, hotplug, reloads, pauses.
 */
#include "daemon/live/live_eval.h"
#include "daemon/state.h"
#include "tests/support/fake_node.h"

#include <stdio.h>
#include <unistd.h>

#define CPU_TYPE 4

struct world {
	struct fake_node *node;
	struct daemon_state daemon;
	struct reconciler *reconciler;
	char pauses_path[64];
};

static void start(struct world *world)
{
	const struct sampler_hooks hooks = { 0 };
	struct fake_node *node = world->node;

	daemon_state_init(&world->daemon);
	world->daemon.pauses = pauses_open(node->host, world->pauses_path);
	world->reconciler = daemon_state_new_reconciler(&world->daemon, node->host, node->scanner,
							&node->settings, &hooks);
}

static void stop(struct world *world)
{
	reconciler_free(world->reconciler);
	pauses_free(world->daemon.pauses);
	daemon_state_free(&world->daemon);
}

static int setup(void **state)
{
	struct world *world = xzalloc(sizeof(*world));

	fake_node_setup((void **)&world->node);

	struct fake_node *node = world->node;

	fake_host_add_cpu(node->fake, 0, 0, 0, NULL);
	fake_host_add_cpu(node->fake, 1, 0, 0, NULL);
	fake_host_add_pmu(node->fake, "cpu", CPU_TYPE, NULL, NULL);
	node->settings.defaults = false;
	fake_node_add_event(node, "work", "r01");
	node->scanner = scanner_new(node->host);
	*world = (struct world){ node, .pauses_path = "/tmp/hwtally-pauses.XXXXXX" };
	close(mkstemp(world->pauses_path));
	start(world);
	*state = world;
	return 0;
}

static int teardown(void **state)
{
	struct world *world = *state;

	stop(world);
	unlink(world->pauses_path);
	fake_node_teardown((void **)&world->node);
	free(world);
	return 0;
}

static void pass(struct world *world, int seconds)
{
	for (int i = 0; i < 10 * seconds; i++) {
		fake_host_advance(world->node->fake, 100 * MS_NS);
		sampler_tick(world->daemon.sampler);
		reconciler_step(world->reconciler);
	}
}

static struct result last(struct world *world, const char *metric, const char *scope, int seconds)
{
	struct ring *ring = sampler_ring(world->daemon.sampler);
	struct frame *to = ring_latest(ring, GRAIN_TICK, UINT64_MAX);
	struct frame *from = ring_nearest(ring, GRAIN_TICK, to->mono_ns - seconds * SECOND_NS, to);
	struct live_eval eval = { 0 };
	struct error err;

	assert_ok(query_parse(&eval.query, metric, NULL, scope, &err));
	assert_ok(live_eval_plan(&eval, ring, &err));
	live_eval_measure(&eval, ring, from, to);

	struct result result = eval.results[0];

	live_eval_free(&eval);
	frame_unref(from);
	frame_unref(to);
	return result;
}

static void steps_of_the_wall_clock_change_no_rate(void **state)
{
	struct world *world = *state;
	const int64_t steps[] = { -HOUR_NS, YEAR_NS };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		pass(world, 1);
		fake_host_step(world->node->fake, CLOCK_REALTIME, steps[i]);
		pass(world, 1);
		assert_near(last(world, "event.work", NULL, 2).value, 2000, 1e-6);
		assert_near(last(world, "event.work", NULL, 2).seconds, 2, 1e-6);
	}
}

static void suspend_drops_one_interval_and_reopens_everything(void **state)
{
	struct world *world = *state;
	struct fake_host *fake = world->node->fake;

	pass(world, 1);
	size_t opens = fake->n_perf_opens;

	fake_host_advance(fake, 900 * MS_NS);
	fake_host_step(fake, CLOCK_BOOTTIME, 600 * SECOND_NS);
	fake_host_advance(fake, 100 * MS_NS);
	sampler_tick(world->daemon.sampler);
	assert_string_equal(reason_name(last(world, "event.work", NULL, 1).reason), "lost");
	reconciler_step(world->reconciler);
	assert_true(fake->n_perf_opens >= opens + 2);
	assert_int_equal(fake_host_open_events(fake, CPU_TYPE), 2);
	pass(world, 1);
	assert_near(last(world, "event.work", NULL, 1).value, 2000, 1e-6);
}

/* As when the kernel takes all CPUs but the first offline for a suspend. */
static void groups_that_come_back_short_from_a_suspend_make_no_spike(void **state)
{
	struct world *world = *state;
	struct fake_node *node = world->node;

	fake_node_add_event(node, "minor", "minor-faults");
	fake_node_add_event(node, "major", "major-faults");
	reconciler_configure(world->reconciler, &node->settings);
	pass(world, 2);
	fake_host_set_online(node->fake, 1, false);
	fake_host_step(node->fake, CLOCK_BOOTTIME, 600 * SECOND_NS);
	fake_host_set_online(node->fake, 1, true);
	pass(world, 3);
	assert_true(last(world, "event.major", "cpu1", 5).coverage < 1);
	assert_near(last(world, "event.major", "cpu1", 1).coverage, 1, 1e-6);
	assert_near(last(world, "event.major", NULL, 4).value, 2000, 1e-6);
}

static void late_tick_loses_no_count(void **state)
{
	struct world *world = *state;

	fake_host_advance(world->node->fake, 3500 * MS_NS);
	sampler_tick(world->daemon.sampler);
	assert_int_equal(sampler_stats(world->daemon.sampler).late_ticks, 2);
	assert_near(last(world, "event.work", NULL, 0).count, 7000, 1e-6);
	fake_host_advance(world->node->fake, 7 * SECOND_NS);
	assert_false(sampler_is_advancing(world->daemon.sampler));
}

static void cpus_that_leave_return_or_are_new_are_followed(void **state)
{
	struct world *world = *state;
	struct fake_host *fake = world->node->fake;

	fake_host_set_online(fake, 1, false);
	pass(world, 3);
	assert_int_equal(last(world, "event.work", "cpu1", 1).reason, REASON_OFFLINE);
	fake_host_set_online(fake, 1, true);
	pass(world, 2);
	assert_near(last(world, "event.work", "cpu1", 1).value, 1000, 1e-6);
	fake_host_add_cpu(fake, 7, 1, 1, NULL);
	pass(world, 8);
	assert_near(last(world, "event.work", NULL, 1).value, 3000, 1e-6);
	assert_near(last(world, "event.work", "cpu0", 12).coverage, 1, 1e-6);
}

static void reload_loses_nothing_of_an_unchanged_series(void **state)
{
	struct world *world = *state;

	pass(world, 2);
	fake_host_advance(world->node->fake, 300 * MS_NS);
	fake_node_add_event(world->node, "more", "r02");
	reconciler_configure(world->reconciler, &world->node->settings);
	assert_int_equal(last(world, "event.more", NULL, 1).reason, REASON_WARMING_UP);
	pass(world, 2);
	assert_near(last(world, "event.work", NULL, 60).count, 10000, 1e-6);
	assert_near(last(world, "event.more", NULL, 60).count, 4000, 1e-6);
	assert_near(last(world, "event.more", NULL, 60).coverage, 0.4, 1e-6);
}

static void add_pause(struct world *world, int seconds)
{
	struct pause pause;
	struct error err;
	uint64_t ticket;

	assert_ok(pauses_add(world->daemon.pauses, 0, "", seconds * SECOND_NS, &pause, &ticket,
			     &err));
	assert_false(pauses_settled(world->daemon.pauses, ticket));
	reconciler_step(world->reconciler);
	assert_true(pauses_settled(world->daemon.pauses, ticket));
	assert_int_equal(fake_host_open_events(world->node->fake, CPU_TYPE), 0);
}

static void counting_resumes_after_the_last_pause_even_across_a_restart(void **state)
{
	struct world *world = *state;

	add_pause(world, 2);
	add_pause(world, 5);
	stop(world);
	start(world);
	pass(world, 4);
	assert_int_equal(last(world, "event.work", NULL, 4).reason, REASON_PAUSED);
	pass(world, 2);
	assert_near(last(world, "event.work", NULL, 2).value, 2000, 1e-6);
	assert_near(last(world, "event.work", NULL, 2).coverage, 0.5, 1e-6);
}

static int always_fail(void *context, const struct perf_event_attr *leader, int cpu)
{
	return -EIO;
}

static void lasting_fault_is_retried_ever_more_slowly(void **state)
{
	struct world *world = *state;
	struct fake_host *fake = world->node->fake;

	fake->fail_read = always_fail;
	pass(world, 300);
	assert_in_range(fake->n_perf_opens, 10, 100);
	fake->fail_read = NULL;
	pass(world, 62);
	assert_near(last(world, "event.work", NULL, 1).value, 2000, 1e-6);
}

static int fail_once_on_cpu_1(void *context, const struct perf_event_attr *leader, int cpu)
{
	return cpu == 1 && (*(int *)context)++ == 0 ? -EIO : 1;
}

static void one_failed_read_is_one_gap_and_one_line(void **state)
{
	struct world *world = *state;
	struct fake_host *fake = world->node->fake;
	int real_stderr = dup(STDERR_FILENO), n_reads = 0, n_lines = 0;
	FILE *log = tmpfile();

	pass(world, 5);
	assert_true(log && dup2(fileno(log), STDERR_FILENO) >= 0);
	fake->context = &n_reads;
	fake->fail_read = fail_once_on_cpu_1;
	pass(world, 10);
	fake->fail_read = NULL;
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
	rewind(log);
	for (int c; (c = fgetc(log)) != EOF;)
		n_lines += c == '\n';
	fclose(log);
	assert_int_equal(n_lines, 1);
	assert_near(last(world, "event.work", "cpu1", 10).count, 9000, 1e-6);
	assert_near(last(world, "event.work", "cpu0", 10).count, 10000, 1e-6);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(steps_of_the_wall_clock_change_no_rate),
		TEST(suspend_drops_one_interval_and_reopens_everything),
		TEST(groups_that_come_back_short_from_a_suspend_make_no_spike),
		TEST(late_tick_loses_no_count),
		TEST(cpus_that_leave_return_or_are_new_are_followed),
		TEST(reload_loses_nothing_of_an_unchanged_series),
		TEST(counting_resumes_after_the_last_pause_even_across_a_restart),
		TEST(one_failed_read_is_one_gap_and_one_line),
		TEST(lasting_fault_is_retried_ever_more_slowly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
