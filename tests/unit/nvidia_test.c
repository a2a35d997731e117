/* NVIDIA GPUs behind a real scanner and meter, with the NVML of tests/support/fake_nvml.c. */
#include "source/gpu/gpu_driver.h"
#include "source/gpu/nvml_api.h"
#include "tests/support/fake_gpu.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST "0000:01:00.0"
#define SECOND "0000:c1:00.0"

static char folder[] = "/tmp/hwtally-nvml.XXXXXX";
static const char *program;

/* NULL removes the file. */
static void tell(const char *name, const char *words)
{
	char *path = xasprintf("%s/%s", folder, name), *draft = xasprintf("%s/draft", folder);
	FILE *file = fopen(draft, "w");

	check_that(file, "cannot write %s", draft);
	fputs(words ? words : "", file);
	fclose(file);
	assert_int_equal(rename(draft, path), 0);
	if (!words)
		unlink(path);
	free(path);
	free(draft);
}

static long size_of(const char *name)
{
	char *path = xasprintf("%s/%s", folder, name);
	struct stat info;
	long size = stat(path, &info) == 0 ? info.st_size : -1;

	free(path);
	return size;
}

static void plug(struct fake_node *node, const char *address, const char *words)
{
	tell(address, words);
	fake_host_set(node->fake, "", GPU_DRIVERS_DIR "/nvidia/%s/vendor", address);
}

static struct result of(struct fake_node *node, const char *metric, const char *gpu)
{
	return fake_node_result(node, metric, "gpu", gpu);
}

/* NVML lives in real time. This reads ten times as fast as it can measure. */
static void tick(struct fake_node *node)
{
	host_sleep(host_linux(), 10 * MS_NS);
	fake_node_tick(node);
}

/* Waits for the reason with those words, or with REASON_NONE for a value. */
static struct result await(struct fake_node *node, const char *metric, const char *gpu,
			   enum reason reason, const char *words)
{
	for (int i = 0;; i++) {
		tick(node);
		struct result result = of(node, metric, gpu);

		if (result.reason == reason && (!reason || strstr(result.detail, words)))
			return result;
		check_that(i < 6000, "%s<%s> stays '%s': %s", metric, gpu,
			   reason_name(result.reason), result.detail);
	}
}

static double value(struct fake_node *node, const char *metric, const char *gpu)
{
	return await(node, metric, gpu, REASON_NONE, NULL).value;
}

static int setup(void **state)
{
	fake_gpu_setup(state);
	((struct fake_node *)*state)->settings.interval_ns = 100 * MS_NS;
	return 0;
}

static int teardown(void **state)
{
	tell("nvml", NULL);
	tell(FIRST, NULL);
	tell(SECOND, NULL);
	fake_gpu_teardown(state);
	assert_int_equal(size_of("short"), -1);
	return 0;
}

/* Whoever asks for a library by its name gets the one of that name that is loaded already. */
static int load_library(void **state)
{
	char *copy = xstrdup(program), *path = xasprintf("%s/../nvml/" NVML_LIBRARY, dirname(copy));

	check_that(dlopen(path, RTLD_NOW), "%s", dlerror());
	free(path);
	free(copy);
	return setup(state);
}

static void nothing_is_loaded_without_such_a_gpu(void **state)
{
	struct fake_node *node = *state;

	fake_gpu_bind(fake_gpu_add(node, "0000:00:02.0", &fake_skylake));
	tick(node);
	assert_null(dlopen(NVML_LIBRARY, RTLD_NOW | RTLD_NOLOAD));
	assert_contains(of(node, "gpu.sm_active", "node").detail, "no NVIDIA GPU");
}

static void nor_with_one_that_is_to_be_left_alone(void **state)
{
	struct fake_node *node = *state;

	node->settings.nvml_off = true;
	plug(node, FIRST, "blocks=33");
	for (int i = 0; i < 20; i++)
		await(node, "gpu.busy", "gpu0", REASON_UNSUPPORTED, "nvml = no");
	assert_null(dlopen(NVML_LIBRARY, RTLD_NOW | RTLD_NOLOAD));
	assert_null(strstr(fake_node_notes(node), "NVIDIA"));
}

static void one_block_is_full_use_but_one_sm(void **state)
{
	static const struct {
		const char *metric;
		double value;
	} expected[] = {
		{ "gpu.busy", 1 },
		{ "gpu.frequency", 1.98e9 },
		{ "gpu.memory_used", 120e9 },
		{ "power.gpu", 84 },
		{ "gpu.sm_active", 1 / 132.0 },
		{ "gpu.sm_occupancy", 0.5 / 132 },
		{ "gpu.tensor_active", 0.4 / 132 },
		{ "gpu.dram_active", 0.3 / 132 },
		{ "gpu.fp64_active", 0.2 / 132 },
		{ "gpu.fp32_active", 0.1 / 132 },
	};
	struct fake_node *node = *state;

	plug(node, FIRST, "blocks=1");
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_near(value(node, expected[i].metric, "gpu0"), expected[i].value, 0.01);
	assert_null(strstr(fake_node_notes(node), "NVIDIA"));
}

static void vendors_share_one_numbering(void **state)
{
	struct fake_node *node = *state;
	struct fake_gpu *intel = fake_gpu_add(node, "0000:03:00.0", &fake_skylake);

	plug(node, SECOND, "blocks=66");
	plug(node, FIRST, "blocks=33");
	fake_gpu_set_load(intel, &(struct fake_gpu_load){ .engines = { { 0.6 } }, .mhz = 1150 });
	fake_gpu_bind(intel);
	assert_near(value(node, "gpu.sm_active", "gpu0"), 0.25, 1e-4);
	assert_near(value(node, "gpu.busy", "gpu1"), 0.6, 1e-4);
	assert_near(value(node, "gpu.sm_active", "gpu2"), 0.5, 1e-4);
}

static void a_fast_reader_and_a_bad_window_never_give_zeros(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "blocks=132");
	assert_near(value(node, "gpu.sm_active", "gpu0"), 1, 1e-4);
	tell(FIRST, "blocks=132 nan=1");
	for (int i = 0; of(node, "gpu.sm_active", "gpu0").reason != REASON_LOST; i++) {
		check_that(i < 6000, "the NaNs are never reported");
		/* Every scan wakes the thread. */
		if (i < 20)
			fake_node_scan(node);
		tick(node);
		struct result result = of(node, "gpu.sm_active", "gpu0");

		if (!result.reason)
			assert_near(result.value, 1, 1e-4);
	}
	await(node, "gpu.sm_active", "gpu0", REASON_LOST, "no numbers");
	assert_near(value(node, "gpu.busy", "gpu0"), 1, 1e-4);
	tell(FIRST, "blocks=132");
	assert_near(value(node, "gpu.sm_active", "gpu0"), 1, 1e-4);
}

static void what_a_gpu_lacks_costs_nothing_else(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "blocks=33 no_gpm=1");
	plug(node, SECOND, "blocks=33 no_fp64=1");
	await(node, "gpu.tensor_active", "gpu0", REASON_UNSUPPORTED, "Hopper or newer");
	assert_near(value(node, "gpu.busy", "gpu0"), 1, 1e-4);
	await(node, "gpu.fp64_active", "gpu1", REASON_UNSUPPORTED,
	      SECOND ": NVML does not measure");
	assert_near(value(node, "gpu.fp32_active", "gpu1"), 0.025, 1e-3);
	assert_null(strstr(fake_node_notes(node), "NVIDIA"));
}

static void a_split_gpu_has_only_its_clock_and_power(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "blocks=33 mig=1");
	await(node, "gpu.busy", "gpu0", REASON_UNSUPPORTED, "MIG");
	await(node, "gpu.sm_active", "gpu0", REASON_UNSUPPORTED, "MIG");
	await(node, "gpu.memory_used", "gpu0", REASON_UNSUPPORTED, "MIG");
	assert_near(value(node, "power.gpu", "gpu0"), 148, 1e-4);
}

static void faults_are_named_and_pass(void **state)
{
	struct fake_node *node = *state;

	tell("nvml", "error=18");
	plug(node, FIRST, "blocks=33");
	plug(node, SECOND, NULL);
	await(node, "gpu.busy", "gpu0", REASON_UNSUPPORTED, "differ in version");
	assert_contains(fake_node_notes(node), "differ in version");
	tell("nvml", NULL);
	await(node, "gpu.busy", "gpu1", REASON_DENIED, "does not list it");
	assert_near(value(node, "gpu.sm_active", "gpu0"), 0.25, 1e-4);
	tell(SECOND, "blocks=66");
	tell(FIRST, "blocks=33 error=15");
	await(node, "power.gpu", "gpu0", REASON_LOST, FIRST ": it has fallen off the bus");
	tell(FIRST, "blocks=33");
	assert_near(value(node, "gpu.sm_active", "gpu1"), 0.5, 1e-4);
	assert_near(value(node, "gpu.sm_active", "gpu0"), 0.25, 1e-4);
	assert_near(value(node, "gpu.sm_active", "gpu1"), 0.5, 1e-4);
}

static void a_hang_is_a_gap_on_that_gpu_alone(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "blocks=33");
	plug(node, SECOND, "blocks=66");
	value(node, "gpu.sm_active", "gpu0");
	tell(FIRST, "blocks=33 hang=1");
	await(node, "gpu.sm_active", "gpu0", REASON_LOST, "has not answered");
	assert_near(value(node, "gpu.sm_active", "gpu1"), 0.5, 1e-4);
	tell(FIRST, "blocks=33");
	struct result after = await(node, "power.gpu", "gpu0", REASON_NONE, NULL);

	check_that(after.seconds * after.coverage < 3, "it claims %g of %g s", after.coverage,
		   after.seconds);
}

static void a_slow_start_is_no_hang(void **state)
{
	struct fake_node *node = *state;
	int64_t end_ns = host_now(host_linux(), CLOCK_MONOTONIC) + METER_MAX_CARRY_NS + 300 * MS_NS;

	tell("nvml", "hang=1");
	plug(node, FIRST, "blocks=33");
	while (host_now(host_linux(), CLOCK_MONOTONIC) < end_ns) {
		tick(node);
		assert_int_equal(of(node, "gpu.busy", "gpu0").reason, REASON_WARMING_UP);
	}
	tell("nvml", NULL);
	assert_near(value(node, "gpu.sm_active", "gpu0"), 0.25, 1e-4);
}

static void a_handle_that_gives_only_errors_is_taken_anew(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "blocks=33");
	value(node, "gpu.sm_active", "gpu0");
	tell(FIRST, "blocks=66 resets=1 error=999");
	await(node, "gpu.sm_active", "gpu0", REASON_LOST, "DeviceAllow=");
	tell(FIRST, "blocks=66 resets=1");
	assert_near(value(node, "gpu.sm_active", "gpu0"), 0.5, 1e-4);
}

static void a_pause_and_an_unbind_let_go_of_nvml(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "blocks=33");
	plug(node, SECOND, "blocks=66");
	value(node, "gpu.sm_active", "gpu0");
	value(node, "gpu.sm_active", "gpu1");
	assert_int_equal(size_of("users"), 2);
	node->settings.paused = true;
	fake_node_scan(node);
	assert_int_equal(size_of("users"), 0);
	await(node, "gpu.sm_active", "gpu0", REASON_PAUSED, "lent");

	node->settings.paused = false;
	fake_host_set(node->fake, NULL, GPU_DRIVERS_DIR "/nvidia/" FIRST "/vendor");
	await(node, "gpu.busy", "gpu0", REASON_OFFLINE, "not bound");
	assert_near(value(node, "gpu.sm_active", "gpu1"), 0.5, 1e-4);
	assert_int_equal(size_of("users"), 1);

	node->settings.nvml_off = true;
	fake_node_scan(node);
	assert_int_equal(size_of("users"), 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, load_library, teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(nothing_is_loaded_without_such_a_gpu, setup,
						teardown),
		cmocka_unit_test_setup_teardown(nor_with_one_that_is_to_be_left_alone, setup,
						teardown),
		TEST(one_block_is_full_use_but_one_sm),
		TEST(vendors_share_one_numbering),
		TEST(a_fast_reader_and_a_bad_window_never_give_zeros),
		TEST(what_a_gpu_lacks_costs_nothing_else),
		TEST(a_split_gpu_has_only_its_clock_and_power),
		TEST(faults_are_named_and_pass),
		TEST(a_hang_is_a_gap_on_that_gpu_alone),
		TEST(a_slow_start_is_no_hang),
		TEST(a_handle_that_gives_only_errors_is_taken_anew),
		TEST(a_pause_and_an_unbind_let_go_of_nvml),
	};

	program = argv[0];
	if (!mkdtemp(folder) || setenv("FAKE_NVML", folder, 1) < 0)
		return 1;
	int n_failed = cmocka_run_group_tests(tests, NULL, NULL);

	tell("users", NULL);
	rmdir(folder);
	return n_failed;
}
