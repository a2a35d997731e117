/* Energy comes in units of 2^-32 J, so months of it overflow the 64 bits of a running total. */
#include "daemon/live/prom_counters.h"
#include "tests/support/check.h"
#include "tests/unit/jobs_world.h"

#define DAYS 130

/* The sockets wrap after 99 and 124 days. A 32-bit register of 2^-14 J would every nine minutes. */
static double rate(void *context, const struct perf_event_attr *attr, int cpu)
{
	return attr->type > PERF_TYPE_RAW ? (cpu ? 400 : 500) * 0x1p32 : 1e6;
}

static int setup(void **state)
{
	struct jobs_world *world = *state = jobs_world_new(2);

	world->fake->rate = rate;
	fake_host_set(world->fake, "2.3283064365386962890625e-10",
		      PMU_DIR "/power/events/energy-pkg.scale");
	fake_host_set(world->fake, "Joules", PMU_DIR "/power/events/energy-pkg.unit");
	jobs_world_start(world);
	return 0;
}

static int teardown(void **state)
{
	jobs_world_free(*state);
	return 0;
}

static void pass_day(struct jobs_world *world, int day)
{
	/* The fake kernel's own totals cannot wrap, so they start afresh in time. */
	if (day % 60 == 59) {
		scanner_distrust(world->scanner);
		reconciler_configure(world->reconciler, &world->settings);
	}
	fake_host_advance(world->fake, DAY_NS);
	jobs_world_tick(world, 1);
}

static void a_job_of_months_has_all_its_energy(void **state)
{
	struct jobs_world *world = *state;
	struct job_filter filter = { { true }, .kind = -1, .to_ns = INT64_MAX, .limit = 1 };

	jobs_world_make(world, WORLD_SCOPE "/job_1", "/step_0/user", "0-1", 1001);
	jobs_world_tick(world, 3);
	for (int day = 0; day < DAYS; day++) {
		struct job_list list = { 0 };

		pass_day(world, day);
		jobs_list(world->daemon.jobs, &filter, &list);
		assert_int_equal(list.n, 1);
		assert_near(job_record_find(*list.records, "energy.package")->result.value,
			    900 * (*list.records)->wallclock, 1e-4);
		job_list_free(&list);
	}
}

static void the_counter_of_metrics_never_falls(void **state)
{
	struct jobs_world *world = *state;
	struct ring *ring = sampler_ring(world->daemon.sampler);
	int64_t start_ns = host_now(&world->fake->host, CLOCK_MONOTONIC);
	struct prom_counters prom_counters = { 0 };
	struct live_eval eval = { 0 };
	struct error err;

	assert_ok(query_parse(&eval.query, "power.package", NULL, NULL, &err));
	for (int day = 0; day < DAYS; day++) {
		pass_day(world, day);
		struct frame *to = ring_latest(ring, GRAIN_TICK, UINT64_MAX);

		assert_ok(live_eval_plan(&eval, ring, &err));
		prom_counters_fill(&prom_counters, &eval, ring, to);
		assert_near(eval.results->count, 900 * (double)(to->mono_ns - start_ns) / 1e9,
			    1e-4);
		frame_unref(to);
	}
	prom_counters_free(&prom_counters);
	live_eval_free(&eval);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_job_of_months_has_all_its_energy, setup,
						teardown),
		cmocka_unit_test_setup_teardown(the_counter_of_metrics_never_falls, setup,
						teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
