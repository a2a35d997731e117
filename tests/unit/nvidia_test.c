/* NVIDIA GPUs behind a real scanner and meter, with the NVML of tests/support/fake_nvml.c. */
#include "source/gpu/gpu_driver.h"
#include "source/gpu/gpu_survey.h"
#include "source/gpu/nvidia_peaks.h"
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
	tell(FIRST ".xids", NULL);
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
		{ "gpu.memory_total", 150e9 },
		{ "gpu.temperature", 41 },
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

/* The value once the words have been in force for a whole window. */
static double value_with(struct fake_node *node, const char *words, const char *metric)
{
	node->settings.paused = true;
	fake_node_scan(node);
	plug(node, FIRST, words);
	node->settings.paused = false;
	fake_node_scan(node);
	return value(node, metric, "gpu0");
}

/* What GPM read on an H200 under known work, and what the programs counted themselves. */
static void an_h200s_readings_give_its_programs_rates(void **state)
{
	static const struct {
		const char *words, *metric;
		double rate, tolerance;
	} loads[] = {
		/* Three digits of a rate leave up to 0.15 % open, beside the method's 0.2 %. */
		{ "gpm11=99.35", "gpu.flops_dp", 33.3e12, 0.0035 },
		{ "gpm12=98.26", "gpu.flops_sp", 65.8e12, 0.0035 },
		{ "gpm12=76.18", "gpu.flops_sp", 51.0e12, 0.0035 },
		/* The clock of this load was noted only as 1380 to 1650 MHz. */
		{ "gpm6=93.86 gpm5=93.86 mhz=1650", "gpu.flops_dp", 52.4e12, 0.0035 },
		{ "gpm10=87.52", "gpu.memory_bandwidth", 4.22e12, 0.0035 },
		/* PCIe carries more than the payload. */
		{ "gpm21=56298", "gpu.pcie_receive", 1.07 * 55.1e9, 0.01 },
		{ "gpm20=56954", "gpu.pcie_transmit", 1.09 * 55.0e9, 0.01 },
		{ "gpm60=1000 gpm61=3000", "gpu.link_receive", 1000 * 1048576.0, 1e-4 },
		{ "gpm60=1000 gpm61=3000", "gpu.link_transmit", 3000 * 1048576.0, 1e-4 },
	};

	ARRAY_FOR_EACH(load, loads, ARRAY_SIZE(loads))
		assert_near(value_with(*state, load->words, load->metric), load->rate,
			    load->tolerance);
	/* A BF16 GEMM. */
	assert_true(value_with(*state, "gpm5=92.19 gpm7=92.19", "gpu.flops_sp") == 0);
	assert_true(value(*state, "gpu.flops_dp", "gpu0") == 0);
}

static void an_unknown_peak_gives_a_reason_and_leaves_the_shares(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "blocks=132 cc=170");
	plug(node, SECOND, "blocks=132 h800=1");
	await(node, "gpu.flops_sp", "gpu0", REASON_UNSUPPORTED, "architecture");
	await(node, "gpu.memory_bandwidth", "gpu0", REASON_UNSUPPORTED, "architecture");
	assert_near(value(node, "gpu.fp32_active", "gpu0"), 0.1, 1e-4);
	await(node, "gpu.flops_dp", "gpu1", REASON_UNSUPPORTED, "architecture");
	assert_near(value(node, "gpu.flops_sp", "gpu1"), 0.1 * 132 * 256 * 1.98e9, 1e-4);

	struct nvidia_model model = { .name = "NVIDIA H20-3e", .major = 9, .cores = 78 * 128 };

	assert_true(nvidia_peaks_of(&model).fp32 == 78 * 256 && nvidia_peaks_of(&model).fp64 == 0);
	model.name = "NVIDIA GH200 480GB";
	assert_true(nvidia_peaks_of(&model).fp64 == 78 * 128 && nvidia_peaks_of(&model).bytes == 0);
	model.cores = 132;
	assert_true(nvidia_peaks_of(&model).fp32 == 0);
}

static void throttling_is_by_power_or_heat_and_never_by_idleness(void **state)
{
	static const struct {
		const char *words;
		double any, power, heat;
	} masks[] = { { "slow=275" }, /* idle, and three kinds of settings */
		      { "slow=4", 1, 1, 0 },  { "slow=128", 1, 1, 0 }, { "slow=32", 1, 0, 1 },
		      { "slow=64", 1, 0, 1 }, { "slow=8", 1, 0, 0 } };

	ARRAY_FOR_EACH(mask, masks, ARRAY_SIZE(masks)) {
		assert_true(round(value_with(*state, mask->words, "gpu.throttled")) == mask->any);
		assert_true(round(value(*state, "gpu.throttled_power", "gpu0")) == mask->power);
		assert_true(round(value(*state, "gpu.throttled_heat", "gpu0")) == mask->heat);
	}
}

static void without_gpm_nvlink_comes_from_its_totals(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "no_gpm=1 link_kib=1000000");
	plug(node, SECOND, "no_gpm=1");
	await(node, "gpu.link_receive", "gpu1", REASON_UNSUPPORTED, "does not measure");
	await(node, "gpu.pcie_receive", "gpu0", REASON_UNSUPPORTED, "Hopper");
	value(node, "gpu.link_receive", "gpu0");
	assert_near(of(node, "gpu.link_transmit", "gpu0").value,
		    2 * of(node, "gpu.link_receive", "gpu0").value, 0.2);
	assert_near(of(node, "gpu.link_receive", "gpu0").value, 1.024e9, 0.5);
}

/* Adds up a metric's counts until they have reached a number. */
static double count_up_to(struct fake_node *node, const char *metric, double least)
{
	double count = 0;

	for (int i = 0; count < least; i++) {
		check_that(i < 6000, "%s stays at %g", metric, count);
		tick(node);
		struct result result = of(node, metric, "gpu0");

		count += result.reason ? 0 : result.count;
	}
	return count;
}

static void ecc_errors_are_counted_from_the_start_on(void **state)
{
	struct fake_node *node = *state;

	plug(node, FIRST, "ecc1=500 ecc2=70");
	assert_true(value(node, "gpu.errors", "gpu0") == 0);
	tell(FIRST, "ecc1=503 ecc2=72");
	assert_true(count_up_to(node, "gpu.errors", 1) == 5);
}

static void xids_are_counted_with_their_codes_even_as_the_gpu_goes(void **state)
{
	struct fake_node *node = *state;
	struct gpu_survey survey = { 0 };

	plug(node, FIRST, "blocks=1");
	assert_true(value(node, "gpu.xid_errors", "gpu0") == 0);
	tell(FIRST ".xids", "31\n31\n");
	assert_true(count_up_to(node, "gpu.xid_errors", 2) == 2);
	assert_true(value(node, "gpu.xid_errors", "gpu0") == 0);
	/* The driver's call for the readings is under way as the GPU falls off the bus. */
	tell(FIRST, "hang=1");
	host_sleep(host_linux(), 200 * MS_NS);
	tell(FIRST ".xids", "31\n31\n79\n");
	tell(FIRST, "error=15");
	for (int i = 0; size_of("users"); i++) {
		check_that(i < 6000, "NVML stays open");
		host_sleep(host_linux(), 10 * MS_NS);
	}
	/* The sampler reads once more before any new scan takes over. */
	fake_host_advance(node->fake, SECOND_NS);
	int64_t now_ns = host_now(node->host, CLOCK_MONOTONIC);

	meter_read(node->meter, now_ns, now_ns);
	assert_true(fake_frames_result(node->to, meter_totals(node->meter), "gpu.xid_errors", "gpu",
				       "gpu0")
			    .count == 1);
	await(node, "gpu.xid_errors", "gpu0", REASON_LOST, "fallen off the bus");
	gpu_survey_take_faults(&survey, node->scanner, true);
	assert_int_equal(survey.faults.n, 3);
	assert_int_equal(survey.faults.list[1].xid, 31);
	assert_int_equal(survey.faults.list[2].xid, 79);
	assert_true(survey.faults.list[2].time_ns > survey.faults.list[1].time_ns);
	gpu_survey_take_faults(&survey, node->scanner, true);
	assert_int_equal(survey.faults.n, 0);
	gpu_survey_free(&survey);
}

static void an_absurd_answer_costs_only_its_own_values(void **state)
{
	static const char *const lost[] = { "gpu.busy",		"gpu.frequency", "gpu.temperature",
					    "gpu.sm_occupancy", "gpu.flops_sp",	 "gpu.pcie_receive",
					    "gpu.link_transmit" };
	struct fake_node *node = *state;

	plug(node, FIRST,
	     "blocks=33 busy=4000 mhz=4000000 celsius=-40 gpm3=900 gpm21=1e30 gpm61=nan");
	ARRAY_FOR_EACH(metric, lost, ARRAY_SIZE(lost))
		await(node, *metric, "gpu0", REASON_LOST, "cannot be true");
	assert_near(value(node, "gpu.sm_active", "gpu0"), 0.25, 1e-4);
	assert_near(value(node, "power.gpu", "gpu0"), 148, 1e-4);
}

/* The first answer about the processes of a GPU with those words. */
static const struct surveyed_gpu *list_with(struct fake_node *node, struct gpu_survey *survey,
					    const char *words)
{
	value_with(node, words, "gpu.frequency");
	gpu_survey_list(survey, node->scanner, node->host);
	for (int i = 0; survey->gpus->status == -EAGAIN; i++) {
		check_that(i < 6000, "no list comes");
		tick(node);
		gpu_survey_list(survey, node->scanner, node->host);
	}
	return survey->gpus;
}

static void processes_are_listed_once_each_or_not_at_all(void **state)
{
	static const char *const absurd[] = { "pids=7,0", "mps=4000000000", "many=5000",
					      "overrun=1" };
	struct gpu_survey survey = { 0 };

	assert_int_equal(list_with(*state, &survey, "pids=7,8 mps=8,9 graphics=10")->n_users, 4);
	assert_int_equal(list_with(*state, &survey, "many=700")->n_users, 700);
	assert_int_equal(list_with(*state, &survey, "no_list=4")->status, -ENOTSUP);
	ARRAY_FOR_EACH(words, absurd, ARRAY_SIZE(absurd)) {
		assert_int_equal(list_with(*state, &survey, *words)->status, -EIO);
		assert_contains(survey.gpus->cause, "cannot be true");
	}
	gpu_survey_free(&survey);
}

static bool is_process_7(const void *job, const struct gpu_user *user)
{
	return user->pid == 7;
}

static struct gpu_sighting sight(struct fake_node *node, struct gpu_survey *survey)
{
	gpu_survey_list(survey, node->scanner, node->host);
	struct gpu_sighting *all = gpu_survey_sight(survey, is_process_7, NULL), first = *all;

	free(all);
	return first;
}

static void a_process_that_proc_lacks_is_anothers_unless_in_a_container(void **state)
{
	struct fake_node *node = *state;
	struct gpu_survey survey = { 0 };

	list_with(node, &survey, "pids=7");
	assert_false(sight(node, &survey).others); /* it may be the job's, and have just ended */
	fake_host_advance(node->fake, 4 * SECOND_NS);
	assert_true(sight(node, &survey).others);
	fake_host_link(node->fake, "pid:[4026532999]", "/proc/self/ns/pid");
	assert_int_equal(sight(node, &survey).status, -ENOTSUP);
	gpu_survey_free(&survey);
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
		TEST(an_h200s_readings_give_its_programs_rates),
		TEST(an_unknown_peak_gives_a_reason_and_leaves_the_shares),
		TEST(throttling_is_by_power_or_heat_and_never_by_idleness),
		TEST(without_gpm_nvlink_comes_from_its_totals),
		TEST(ecc_errors_are_counted_from_the_start_on),
		TEST(xids_are_counted_with_their_codes_even_as_the_gpu_goes),
		TEST(an_absurd_answer_costs_only_its_own_values),
		TEST(processes_are_listed_once_each_or_not_at_all),
		TEST(a_process_that_proc_lacks_is_anothers_unless_in_a_container),
	};

	program = argv[0];
	if (!mkdtemp(folder) || setenv("FAKE_NVML", folder, 1) < 0)
		return 1;
	int n_failed = cmocka_run_group_tests(tests, NULL, NULL);

	tell("users", NULL);
	rmdir(folder);
	return n_failed;
}
