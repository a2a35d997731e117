/* Fake Intel GPUs behind a real scanner and meter: their values, their gaps and their manners. */
#include "source/gpu/oa_open.h"
#include "source/gpu/oa_platform.h"
#include "tests/support/fake_gpu.h"

#include <fcntl.h>

#define INTEGRATED "0000:00:02.0"
#define DISCRETE "0000:03:00.0"

static const struct fake_gpu_load steady = {
	.engines = { { 0.6 }, { 0.05 }, { 0.3, 0.1 }, { 0.02, 0.02 }, { 0.4, 0.2 } },
	.mhz = 1150,
	.sleep = 0.25,
	.active = 0.55,
	.stall = 0.3,
	.occupancy = 0.7,
	.stall_reasons = { 0.01, 0.12, 0.25, 0.08, 0.03, 0.05, 0.02, 0.04, 0.06 },
};

/* In the order of their events' numbers. Together they are far more than the stalls. */
static const char *const stall_reasons[] = {
	"gpu.eu_stall_instfetch", "gpu.eu_stall_barrier", "gpu.eu_stall_sbid",
	"gpu.eu_stall_aluwr",	  "gpu.eu_stall_sendwr",  "gpu.eu_stall_pipestall",
	"gpu.eu_stall_control",	  "gpu.eu_stall_other",	  "gpu.eu_stall_ps_dependency",
};

static struct fake_gpu *add_gpu(struct fake_node *node, const char *address,
				const struct fake_gpu_model *model, bool xe)
{
	struct fake_gpu *gpu = fake_gpu_add(node, address, model);

	gpu->xe = xe;
	fake_gpu_set_load(gpu, &steady);
	fake_gpu_bind(gpu);
	return gpu;
}

static struct result on_gpu(struct fake_node *node, const char *metric, int id)
{
	char *scope = xasprintf("gpu%d", id);
	struct result result = fake_node_result(node, metric, "gpu", scope);

	free(scope);
	return result;
}

static void assert_missing(struct result result, enum reason reason, const char *words)
{
	assert_string_equal(reason_name(result.reason), reason_name(reason));
	assert_true(isnan(result.value));
	assert_contains(result.detail, words);
}

/* The device's thread runs in real time, so each tick leaves it some. */
static void tick_until(struct fake_node *node, int id, enum reason reason)
{
	for (int i = 0; i < 1000; i++) {
		fake_node_tick(node);
		if (on_gpu(node, "gpu.eu_active", id).reason == reason)
			return;
		host_sleep(host_linux(), 20 * MS_NS);
	}
	fail_msg("gpu%d is never '%s': %s", id, reason_name(reason),
		 on_gpu(node, "gpu.eu_active", id).detail);
}

static void assert_steady_eus(struct fake_node *node, int id)
{
	assert_near(on_gpu(node, "gpu.eu_active", id).value, 0.55, 1e-5);
	assert_near(on_gpu(node, "gpu.eu_stall", id).value, 0.3, 1e-5);
	assert_near(on_gpu(node, "gpu.eu_idle", id).value, 0.15, 1e-5);
	assert_near(on_gpu(node, "gpu.eu_occupancy", id).value, 0.7, 1e-5);
}

static size_t count_threads(void)
{
	char **names;
	int n = host_list(host_linux(), "/proc/self/task", &names);

	check_that(n > 0, "cannot list the threads");
	strings_free(names, (size_t)n);
	return (size_t)n;
}

static void a_node_without_gpus_has_no_thread_and_no_series(void **state)
{
	struct fake_node *node = *state;
	size_t before = count_threads();

	fake_node_tick(node);
	assert_int_equal(count_threads(), before);
	for (size_t i = 0; i < node->set->layout->n_shapes; i++)
		assert_int_not_equal(node->set->layout->shapes[i]->level, LEVEL_GPU);
	assert_missing(fake_node_result(node, "gpu.eu_stall", "node", "node"), REASON_UNSUPPORTED,
		       "no Intel GPU");
	assert_false(scanner_changed(node->scanner));
	add_gpu(node, INTEGRATED, &fake_skylake, false);
	tick_until(node, 0, REASON_NONE);
}

static void check_models(struct fake_node *node, const struct fake_gpu_model *const *models, int n,
			 bool xe)
{
	for (int i = 0; i < n; i++) {
		char *address = xasprintf("0000:%02x:00.0", 8 + i);

		add_gpu(node, address, models[i], xe);
		free(address);
	}
	for (int i = 0; i < n; i++)
		tick_until(node, i, REASON_NONE);
	/* Long enough for the 32-bit clock, and on DG2 the 40-bit sums, to wrap again. */
	for (int tick = 0; tick < 5; tick++) {
		fake_node_tick(node);
		for (int i = 0; i < n; i++) {
			const struct fake_gpu_model *model = models[i];
			struct result cycles = on_gpu(node, "gpu.eu_stall_cycles", i);

			assert_steady_eus(node, i);
			for (size_t r = 0; model->generation >= 20 && r < 9; r++)
				assert_near(on_gpu(node, stall_reasons[r], i).value,
					    steady.stall_reasons[r], 1e-5);
			assert_near(cycles.value,
				    0.3 * 1150e6 * model->subslices * model->eus_per_subslice,
				    1e-5);
			assert_near(cycles.seconds, 1, 0.03);
			assert_near(cycles.coverage, 1, 0);
			assert_int_equal(cycles.flags, 0);
			assert_near(on_gpu(node, "gpu.busy", i).value, 0.6, 1e-5);
			assert_near(on_gpu(node, "gpu.frequency", i).value, 1150e6, 1e-3);
			assert_near(on_gpu(node, "gpu.sleep", i).value, 0.25, 1e-2);
			assert_near(on_gpu(node, "gpu.render_busy", i).value, 0.6, 1e-5);
			assert_near(on_gpu(node, "gpu.copy_busy", i).value, 0.05, 1e-5);
			assert_near(on_gpu(node, "gpu.video_enhance_busy", i).value, 0.02, 1e-5);
			assert_near(on_gpu(node, "gpu.video_busy", i).value,
				    model->engines[2] == 2 ? 0.2 : 0.3, 1e-5);
			if (model->engines[4])
				assert_near(on_gpu(node, "gpu.compute_busy", i).value,
					    model->engines[4] == 2 ? 0.3 : 0.4, 1e-5);
			else
				assert_missing(on_gpu(node, "gpu.compute_busy", i),
					       REASON_UNSUPPORTED, "no compute engine");
		}
	}
}

static const struct fake_gpu_model *const models[] = {
	&fake_tiger_lake, &fake_alder_lake_s, &fake_dg2,      &fake_meteor_lake,
	&fake_skylake,	  &fake_gemini_lake,  &fake_ice_lake, &fake_arrow_lake,
};

static void every_configuration_measures_its_load_under_i915(void **state)
{
	((struct fake_node *)*state)->settings.oa_gen11 = true;
	check_models(*state, models, ARRAY_SIZE(models), false);
}

static void every_configuration_measures_its_load_under_xe(void **state)
{
	check_models(*state, models, 4, true);
	assert_missing(fake_node_result(*state, stall_reasons[0], "node", "node"),
		       REASON_UNSUPPORTED, "Xe2 or later");
}

static void xe2_and_xe3_also_give_the_stall_reasons(void **state)
{
	static const struct fake_gpu_model *const newer[] = { &fake_lunar_lake, &fake_battlemage,
							      &fake_panther_lake };

	check_models(*state, newer, ARRAY_SIZE(newer), true);
}

static void an_older_gpu_does_not_dilute_the_stall_reasons(void **state)
{
	struct fake_node *node = *state;

	add_gpu(node, INTEGRATED, &fake_arrow_lake, false);
	add_gpu(node, DISCRETE, &fake_battlemage, true);
	tick_until(node, 0, REASON_NONE);
	tick_until(node, 1, REASON_NONE);
	assert_near(fake_node_value(node, "gpu.eu_stall_sbid"), 0.25, 1e-5);
	node->settings.paused = true;
	fake_node_scan(node);
	fake_node_tick(node);
	assert_missing(on_gpu(node, "gpu.eu_stall_sbid", 1), REASON_PAUSED, "lent");
}

static void gpus_are_numbered_by_address_and_the_node_has_their_mean(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *last = add_gpu(node, "10000:01:00.0", &fake_tiger_lake, false);
	struct fake_gpu *xe = add_gpu(node, "0000:0a:00.0", &fake_tiger_lake, true);
	struct topology *topology;

	add_gpu(node, DISCRETE, &fake_tiger_lake, false);
	add_gpu(node, INTEGRATED, &fake_tiger_lake, false);
	fake_gpu_set_load(xe, &(struct fake_gpu_load){ .engines[2][1] = 0.9, .mhz = 1150 });
	fake_gpu_set_load(last, &(struct fake_gpu_load){ .engines[1][0] = 0.3, .mhz = 1150 });
	for (int i = 0; i < 4; i++)
		tick_until(node, i, REASON_NONE);
	topology = &node->set->layout->topology;
	assert_int_equal(topology->gpus.n, 4);
	assert_string_equal(topology->gpus.list[0], INTEGRATED);
	assert_string_equal(topology->gpus.list[1], DISCRETE);
	assert_string_equal(topology->gpus.list[3], "10000:01:00.0");
	assert_near(on_gpu(node, "gpu.busy", 2).value, 0.9, 1e-5);
	assert_near(fake_node_value(node, "gpu.busy"), (0.6 + 0.6 + 0.9 + 0.3) / 4, 1e-5);
	assert_near(fake_node_value(node, "gpu.frequency"), 1150e6, 1e-3);
	assert_near(fake_node_value(node, "gpu.eu_active"), 0.55 / 2, 1e-5);
}

static void a_gpu_that_lacks_something_says_so_and_harms_no_other(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *function = fake_gpu_add(node, "0000:00:02.1", &fake_tiger_lake);
	struct fake_gpu_model future = fake_dg2;

	future.pci_id = 0x0bd5;
	function->no_pmu = function->no_oa = true;
	fake_gpu_bind(function);
	add_gpu(node, INTEGRATED, &fake_tiger_lake, false);
	struct fake_gpu *unknown = add_gpu(node, DISCRETE, &future, true);
	struct fake_gpu *gen11 = add_gpu(node, "0000:04:00.0", &fake_ice_lake, false);

	tick_until(node, 0, REASON_NONE);
	assert_steady_eus(node, 0);
	assert_missing(on_gpu(node, "gpu.busy", 1), REASON_UNSUPPORTED, "00:02.1 has no counters");
	assert_missing(on_gpu(node, "gpu.frequency", 1), REASON_UNSUPPORTED, "has no counters");
	assert_missing(on_gpu(node, "gpu.eu_active", 1), REASON_UNSUPPORTED, "does not offer");
	assert_missing(on_gpu(node, "gpu.eu_active", 2), REASON_UNSUPPORTED, "PCI id 0x0bd5");
	assert_missing(on_gpu(node, "gpu.eu_active", 3), REASON_UNSUPPORTED, "oa_gen11 = yes");
	assert_contains(fake_node_notes(node), "PCI id 0x0bd5");
	assert_near(on_gpu(node, "gpu.busy", 2).value, 0.6, 1e-5);
	assert_near(fake_node_value(node, "gpu.busy"), 0.6, 1e-5);
	assert_near(fake_node_result(node, "gpu.busy", "node", "node").coverage, 0.75, 1e-5);
	assert_int_equal(unknown->n_attempts + gen11->n_attempts + function->n_attempts, 0);
	assert_false(scanner_changed(node->scanner));

	node->settings.oa_gen11 = true;
	fake_node_scan(node);
	tick_until(node, 3, REASON_NONE);
	assert_int_equal(gen11->sseu_subslices, 0xfd);
}

/* The busiest engine changes within the interval, and xe's clock event adds at every read. */
static void a_fast_reader_changes_nothing_for_the_main_one(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *gpu = add_gpu(node, DISCRETE, &fake_dg2, true);

	node->settings.oa = OA_OFF;
	fake_node_tick(node);
	int64_t now_ns = host_now(node->host, CLOCK_MONOTONIC);
	struct meter *fast = meter_new(node->set, NULL, NULL, now_ns);
	struct frame *start = frame_copy(meter_totals(fast));

	for (int i = 0; i < 10; i++) {
		struct fake_gpu_load load = { .mhz = i % 2 ? 2000 : 1000 };

		load.engines[i % 2][0] = 0.8;
		fake_gpu_set_load(gpu, &load);
		fake_host_advance(node->fake, 100 * MS_NS);
		now_ns += 100 * MS_NS;
		meter_read(fast, now_ns, now_ns + 100 * MS_NS);
	}
	node->settings.interval_ns = 0;
	fake_node_tick(node);
	assert_near(fake_node_value(node, "gpu.busy"), 0.4, 1e-5);
	assert_near(fake_node_value(node, "gpu.frequency"), 1500e6, 1e-5);
	assert_missing(on_gpu(node, "gpu.eu_idle", 0), REASON_UNSUPPORTED, "oa = off");
	assert_int_equal(gpu->n_attempts, 0);

	frame_unref(node->from);
	frame_unref(node->to);
	node->from = start;
	node->to = frame_copy(meter_totals(fast));
	meter_free(fast);
	assert_near(fake_node_value(node, "gpu.busy"), 0.8, 1e-5);
}

static void check_faults(struct fake_node *node, const struct fake_gpu_model *model, bool xe)
{
	static const struct {
		enum fake_gpu_fault fault;
		int ticks;
		double coverage;
	} cases[] = {
		{ FAKE_GPU_REPORTS_LOST, 1, 0.5 },
		{ FAKE_GPU_BUFFER_LOST, 1, 0.5 },
		{ FAKE_GPU_LONG_SILENCE, 3, 1.0 / 3 },
		{ FAKE_GPU_RESET, 1, 0.5 },
	};
	struct fake_gpu *gpu = add_gpu(node, DISCRETE, model, xe);

	tick_until(node, 0, REASON_NONE);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		fake_gpu_inject(gpu, cases[i].fault);
		for (int tick = 0; tick < cases[i].ticks; tick++)
			fake_node_tick(node);
		struct result cycles = on_gpu(node, "gpu.eu_stall_cycles", 0);

		assert_steady_eus(node, 0);
		assert_near(cycles.value, 0.3 * 1150e6 * model->subslices * model->eus_per_subslice,
			    1e-5);
		assert_near(cycles.coverage, cases[i].coverage, 0.1);
		assert_true(cycles.seconds < cases[i].ticks + 1.1);
		fake_node_tick(node);
		assert_near(on_gpu(node, "gpu.eu_stall", 0).coverage, 1, 0);
	}
	for (int i = 0; i < 2; i++) {
		fake_gpu_inject(gpu, i ? FAKE_GPU_GARBAGE : FAKE_GPU_DEAD_STREAM);
		tick_until(node, 0, REASON_LOST);
		tick_until(node, 0, REASON_NONE);
		assert_steady_eus(node, 0);
		assert_int_equal(gpu->n_opens, 2 + i);
	}
}

static void losses_lower_the_coverage_under_i915(void **state)
{
	check_faults(*state, &fake_dg2, false);
}

static void losses_lower_the_coverage_under_xe(void **state)
{
	check_faults(*state, &fake_dg2, true);
}

static void losses_lower_the_coverage_on_xe2(void **state)
{
	check_faults(*state, &fake_battlemage, true);
}

static void auto_waits_for_a_quiet_moment_and_then_keeps_the_stream(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *gpu = add_gpu(node, DISCRETE, &fake_dg2, false);
	struct fake_gpu_load load = steady;

	node->settings.oa = OA_AUTO;
	load.engines[4][1] = 1;
	fake_gpu_set_load(gpu, &load);
	for (int i = 0; i < 4; i++) {
		fake_node_tick(node);
		int reads = gpu->n_perf_reads;

		fake_gpu_await(gpu->n_perf_reads > reads);
		assert_missing(on_gpu(node, "gpu.eu_active", 0), REASON_WAITING, "quiet moment");
	}
	assert_int_equal(gpu->n_attempts, 0);

	/* Video work does not run on the EUs' contexts. */
	load.engines[4][1] = 0.9;
	load.engines[2][0] = 1;
	fake_gpu_set_load(gpu, &load);
	tick_until(node, 0, REASON_NONE);
	load.engines[4][1] = 1;
	fake_gpu_set_load(gpu, &load);
	fake_node_scan(node);
	fake_node_tick(node);
	assert_steady_eus(node, 0);
	assert_int_equal(gpu->n_opens, 1);
}

static void auto_never_opens_blindly(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *gpu = fake_gpu_add(node, DISCRETE, &fake_dg2);

	gpu->xe = gpu->no_pmu = true;
	fake_gpu_bind(gpu);
	node->settings.oa = OA_AUTO;
	fake_node_tick(node);
	assert_missing(on_gpu(node, "gpu.eu_active", 0), REASON_WAITING, "without its engine time");
	assert_int_equal(gpu->n_attempts, 0);
	node->settings.oa = OA_ALWAYS;
	fake_node_scan(node);
	tick_until(node, 0, REASON_NONE);
}

static void without_a_pmu_auto_waits_until_xe_shows_the_gpu_asleep(void **state)
{
	static const char file[] = "/sys/bus/pci/devices/" DISCRETE "/tile0/gt0/gtidle/idle_status";
	struct fake_node *node = *state;
	struct fake_gpu *gpu = fake_gpu_add(node, DISCRETE, &fake_battlemage);

	gpu->xe = gpu->no_pmu = true;
	fake_gpu_set_load(gpu, &steady);
	fake_gpu_bind(gpu);
	fake_host_set(node->fake, "gt-c0\n", file);
	node->settings.oa = OA_AUTO;
	fake_node_tick(node);
	assert_missing(on_gpu(node, "gpu.eu_active", 0), REASON_WAITING, "at a quiet moment");
	assert_int_equal(gpu->n_attempts, 0);
	fake_host_set(node->fake, "gt-c6\n", file);
	tick_until(node, 0, REASON_NONE);
	assert_steady_eus(node, 0);
}

static void a_profiler_keeps_the_unit_and_gets_it_in_a_pause(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *gpu = add_gpu(node, INTEGRATED, &fake_skylake, false);

	gpu->open_error = -EBUSY;
	tick_until(node, 0, REASON_BUSY);
	uint64_t id = node->set->layout->id;
	int attempts = gpu->n_attempts;

	for (int i = 0; i < 4; i++)
		fake_node_tick(node);
	assert_missing(on_gpu(node, "gpu.eu_stall", 0), REASON_BUSY, "profiler");
	assert_near(fake_node_value(node, "gpu.busy"), 0.6, 1e-5);
	assert_true(gpu->n_attempts <= attempts + 1);
	gpu->open_error = 0;
	tick_until(node, 0, REASON_NONE);

	node->settings.paused = true;
	fake_node_scan(node);
	assert_false(gpu->streaming);
	assert_int_equal(gpu->n_configs, 0);
	fake_node_tick(node);
	assert_missing(on_gpu(node, "gpu.eu_stall", 0), REASON_PAUSED, "lent");
	assert_near(fake_node_value(node, "gpu.busy"), 0.6, 1e-5);
	assert_true(node->set->layout->id == id);

	node->settings.paused = false;
	fake_node_scan(node);
	tick_until(node, 0, REASON_NONE);
	assert_steady_eus(node, 0);
	assert_true(on_gpu(node, "gpu.eu_stall_cycles", 0).seconds < 1.1);
	assert_true(node->set->layout->id == id);
}

static void each_denial_names_its_remedy_and_can_be_lifted(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *i915 = add_gpu(node, INTEGRATED, &fake_skylake, false);
	struct fake_gpu *xe = add_gpu(node, DISCRETE, &fake_dg2, true);

	node->fake->capabilities = 0;
	i915->perf_error = xe->perf_error = i915->render_error = xe->open_error = -EACCES;
	tick_until(node, 1, REASON_DENIED);
	assert_missing(on_gpu(node, "gpu.busy", 0), REASON_DENIED, "CAP_PERFMON");
	assert_missing(on_gpu(node, "gpu.busy", 1), REASON_DENIED, "CAP_PERFMON");
	assert_missing(on_gpu(node, "gpu.eu_active", 0), REASON_DENIED, "group render");
	assert_missing(on_gpu(node, "gpu.eu_active", 1), REASON_DENIED, "xe.observation_paranoid");
	assert_true(node->set->retry);

	i915->perf_error = xe->perf_error = i915->render_error = xe->open_error = 0;
	fake_node_scan(node);
	tick_until(node, 0, REASON_NONE);
	tick_until(node, 1, REASON_NONE);
	assert_near(fake_node_result(node, "gpu.busy", "node", "node").coverage, 1, 1e-6);
}

static void an_unbound_gpu_is_a_gap_and_comes_back(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *gpu = add_gpu(node, INTEGRATED, &fake_skylake, false);

	add_gpu(node, DISCRETE, &fake_dg2, true);
	tick_until(node, 0, REASON_NONE);
	tick_until(node, 1, REASON_NONE);
	uint64_t id = node->set->layout->id;

	/* The sampler meets it before anybody has looked at sysfs. */
	fake_gpu_unbind(gpu);
	fake_host_advance(node->fake, SECOND_NS);
	int64_t now_ns = host_now(node->host, CLOCK_MONOTONIC);

	assert_true(meter_read(node->meter, now_ns, now_ns + SECOND_NS));
	fake_node_tick(node);
	assert_false(gpu->streaming);
	assert_missing(on_gpu(node, "gpu.busy", 0), REASON_OFFLINE, "not bound");
	assert_missing(on_gpu(node, "gpu.eu_active", 0), REASON_OFFLINE, "not bound");
	assert_steady_eus(node, 1);
	assert_true(node->set->layout->id == id);

	/* The second time, it is back before the next scan, with the PMU type that it had. */
	for (int i = 0; i < 2; i++) {
		if (i)
			fake_gpu_unbind(gpu);
		fake_gpu_bind(gpu);
		assert_true(scanner_changed(node->scanner));
		fake_node_scan(node);
		fake_gpu_await(gpu->n_opens == 2 + i);
		tick_until(node, 0, REASON_NONE);
		assert_steady_eus(node, 0);
		assert_near(on_gpu(node, "gpu.busy", 0).value, 0.6, 1e-5);
		assert_true(node->set->layout->id == id);
	}
}

static void an_open_that_blocks_holds_up_nothing_else(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *gpu = add_gpu(node, INTEGRATED, &fake_skylake, false);

	add_gpu(node, DISCRETE, &fake_dg2, false);
	fake_host_set_busy(node->fake, 0, 1);
	gpu->open_blocks = true;
	tick_until(node, 1, REASON_NONE);
	fake_gpu_await(gpu->opening);
	for (int i = 0; i < 10; i++) {
		if (i == 5)
			fake_node_scan(node);
		fake_node_tick(node);
		assert_near(fake_node_value(node, "cpu.busy"), 0.5, 1e-6);
		assert_near(on_gpu(node, "gpu.busy", 0).value, 0.6, 1e-5);
		assert_missing(on_gpu(node, "gpu.eu_active", 0), REASON_WARMING_UP, "");
		assert_steady_eus(node, 1);
	}

	/* A pause gives up waiting, and the stream is closed as soon as it has opened. */
	node->settings.paused = true;
	fake_node_scan(node);
	assert_true(gpu->opening);
	gpu->open_blocks = false;
	fake_gpu_await(gpu->n_opens == 1 && !gpu->streaming);
}

static void leaving_does_not_wait_for_a_blocked_open(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *gpu = add_gpu(node, INTEGRATED, &fake_skylake, false);

	gpu->open_blocks = true;
	fake_node_tick(node);
	fake_gpu_await(gpu->opening);
	size_t threads = count_threads();

	node->settings.defaults = false;
	fake_node_scan(node);
	assert_true(gpu->opening);
	gpu->open_blocks = false;
	fake_gpu_await(count_threads() < threads);
	assert_false(gpu->streaming);
	/* Only for the lock that this takes, which tells TSan that the thread has had its turn. */
	fake_gpu_set_load(gpu, &steady);
}

static void a_configuration_that_was_left_behind_is_used_and_removed(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *gpu = add_gpu(node, INTEGRATED, &fake_skylake, false);

	tick_until(node, 0, REASON_NONE);
	fake_gpu_unbind(gpu);
	fake_node_tick(node);
	gpu->stale_config = true;
	fake_gpu_bind(gpu);
	tick_until(node, 0, REASON_NONE);
	assert_steady_eus(node, 0);
	assert_int_equal(gpu->n_configs, 0);
}

static void the_privileged_part_refuses_what_is_not_ours(void **state)
{
	static const struct oa_request requests[] = {
		{ .driver = 2, .exponent = 17 },
		{ .driver = OA_DRIVER_XE, .config = N_OA_CONFIGS, .exponent = 17 },
		{ .driver = OA_DRIVER_I915, .config = OA_CONFIG_XE2, .exponent = 17 },
		{ .exponent = 0 },
		{ .exponent = 17, .poll_ns = 100000 },
	};
	struct fake_node *node = *state;
	struct fake_gpu *gpu = add_gpu(node, INTEGRATED, &fake_skylake, false);
	int render = host_open(node->host, "/dev/dri/renderD128", O_RDWR);

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		assert_int_equal(oa_open(node->host, render, &requests[i]), -EINVAL);
	assert_int_equal(gpu->n_attempts, 0);
	int stream = oa_open(node->host, render, &(struct oa_request){ .exponent = 17 });

	assert_true(stream >= 0);
	host_close(node->host, stream);
	host_close(node->host, render);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		FAKE_GPU_TEST(a_node_without_gpus_has_no_thread_and_no_series),
		FAKE_GPU_TEST(every_configuration_measures_its_load_under_i915),
		FAKE_GPU_TEST(every_configuration_measures_its_load_under_xe),
		FAKE_GPU_TEST(xe2_and_xe3_also_give_the_stall_reasons),
		FAKE_GPU_TEST(an_older_gpu_does_not_dilute_the_stall_reasons),
		FAKE_GPU_TEST(gpus_are_numbered_by_address_and_the_node_has_their_mean),
		FAKE_GPU_TEST(a_gpu_that_lacks_something_says_so_and_harms_no_other),
		FAKE_GPU_TEST(a_fast_reader_changes_nothing_for_the_main_one),
		FAKE_GPU_TEST(losses_lower_the_coverage_under_i915),
		FAKE_GPU_TEST(losses_lower_the_coverage_under_xe),
		FAKE_GPU_TEST(losses_lower_the_coverage_on_xe2),
		FAKE_GPU_TEST(auto_waits_for_a_quiet_moment_and_then_keeps_the_stream),
		FAKE_GPU_TEST(auto_never_opens_blindly),
		FAKE_GPU_TEST(without_a_pmu_auto_waits_until_xe_shows_the_gpu_asleep),
		FAKE_GPU_TEST(a_profiler_keeps_the_unit_and_gets_it_in_a_pause),
		FAKE_GPU_TEST(each_denial_names_its_remedy_and_can_be_lifted),
		FAKE_GPU_TEST(an_unbound_gpu_is_a_gap_and_comes_back),
		FAKE_GPU_TEST(an_open_that_blocks_holds_up_nothing_else),
		FAKE_GPU_TEST(leaving_does_not_wait_for_a_blocked_open),
		FAKE_GPU_TEST(a_configuration_that_was_left_behind_is_used_and_removed),
		FAKE_GPU_TEST(the_privileged_part_refuses_what_is_not_ours),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
