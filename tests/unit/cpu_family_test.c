/* The shipped families against the vendors' encodings, and against readings from real hardware. */
#include "tests/unit/cpu_machine.h"

#include "source/cpu/family.h"

#define FP "FP_ARITH_INST_RETIRED."
#define NONE (-1.0)

/* What usual_rates must give on one CPU, worked out from the vendors' definitions. */
#define DP_256 (101e6 + 2 * 71e6 + 4 * 43e6)
#define SP_256 (83e6 + 4 * 59e6 + 8 * 37e6)
#define DP_512 (DP_256 + 8 * 23e6)
#define SP_512 (SP_256 + 16 * 11e6)
#define BY_STALLS(backend, retiring) ((backend)*5e8 / (9.2e8 + (retiring)*3e8))
#define READ (64 * 9e7)
#define WRITE (64 * 3e7)

struct flops {
	double all, dp, sp, vector_share;
};

struct topdown {
	double retiring, frontend, backend, bad_speculation, memory_bound;
};

/* clang-format off */
static const struct flops
	no_flops = { NONE, NONE, NONE, NONE },
	avx2 = { DP_256 + SP_256, DP_256, SP_256, 1 - 184e6 / (DP_256 + SP_256) },
	avx512 = { DP_512 + SP_512, DP_512, SP_512, 1 - 184e6 / (DP_512 + SP_512) },
	atom = { 1.3e9, 9e8, 4e8, NONE },
	zen = { 7.5e9, NONE, NONE, NONE },
	sve128 = { 1e9, NONE, NONE, NONE },
	sve256 = { 1.3e9, NONE, NONE, NONE },
	sve512 = { 1.9e9, 1.2e9, 7e8, NONE };

static const struct topdown
	no_topdown = { NONE, NONE, NONE, NONE, NONE },
	haswell = { 0.2875, 0.1125, 0.5425, 0.0575, NONE },
	skylake = { 0.2875, 0.1125, 0.5425, 0.0575, BY_STALLS(0.5425, 0.2875) },
	haswell_smt = { 4.6 / 11.6, 1.8 / 11.6, 4.32 / 11.6, 0.88 / 11.6, NONE },
	skylake_smt = { 4.6 / 11.6, 1.8 / 11.6, 4.32 / 11.6, 0.88 / 11.6,
			BY_STALLS(4.32 / 11.6, 4.6 / 11.6) },
	icelake = { 0.3, 0.19, 0.43, 0.08, BY_STALLS(0.43, 0.3) },
	sapphire = { 0.3, 0.19, 0.4, 0.11, 0.25 },
	lion_cove = { 0.3, 0.2, 0.4, 0.1, 0.25 },
	e_core = { 0.15, 0.25, 0.55, 0.05, NONE },
	zen4 = { 0.3, 0.2, 0.4, 0.05, 0.3 },
	zen5 = { 0.225, 0.15, 0.3, 0.0375, 0.225 },
	v1 = { 0.27, 0.16, 0.5, 0.07, NONE },
	v2 = { 0.27, 0.19, 0.47, 0.07, NONE },
	v3 = { 0.396, 0.13, 0.4, 0.074, 0.24 },
	n2 = { 0.342, 0.31, 0.27, 0.078, NONE },
	n2_erratum = { 0.522, 0.11, 0.27, 0.098, NONE },
	ampere = { 0.45, 0.125, 0.375, 0.05, 0.2 };

/* Cores of four or five slots a cycle cannot stall as many as usual_rates has. */
static const struct rate narrow_core[] = {
	{ "STALL_SLOT_BACKEND", 3e9 }, { "STALL_SLOT", 6.2e9 }, { NULL }
};

static const struct model {
	const char *table;
	int family, model, counters;
	bool memory_unsplit; /* reads and writes are counted together */
	const char *core, *memory; /* PMUs */
	const struct flops *flops;
	const struct topdown *topdown;
	int revision;
} models[] = {
	{ "haswell", 6, 0x3c, 4, false, "cpu", "uncore_imc", &no_flops, &haswell },
	{ "haswell-ep", 6, 0x3f, 4, false, "cpu", "uncore_imc_0", &no_flops, &haswell },
	{ "broadwell", 6, 0x3d, 4, false, "cpu", "uncore_imc", &avx2, &haswell },
	{ "broadwell-ep", 6, 0x4f, 4, false, "cpu", "uncore_imc_0", &avx2, &haswell },
	{ "skylake", 6, 0x5e, 4, false, "cpu", "uncore_imc", &avx2, &skylake },
	{ "skylake-sp", 6, 0x55, 4, false, "cpu", "uncore_imc_0", &avx512, &skylake },
	{ "cascadelake", 6, 0x55, 4, false, "cpu", "uncore_imc_0", &avx512, &skylake },
	{ "icelake", 6, 0x7e, 8, false, "cpu", "uncore_imc", &avx512, &icelake },
	{ "icelake-sp", 6, 0x6a, 8, false, "cpu", "uncore_imc_0", &avx512, &icelake },
	{ "sapphirerapids", 6, 0x8f, 8, false, "cpu", "uncore_imc_0", &avx512, &sapphire },
	{ "emeraldrapids", 6, 0xcf, 8, false, "cpu", "uncore_imc_0", &avx512, &sapphire },
	{ "graniterapids", 6, 0xad, 8, false, "cpu", "uncore_imc_0", &avx512, &sapphire },
	{ "alderlake", 6, 0x97, 8, false, "cpu_core", "uncore_imc_free_running_0", &avx2, &sapphire },
	{ "meteorlake", 6, 0xaa, 8, false, "cpu_core", "uncore_imc_free_running_0", &avx2, &sapphire },
	{ "arrowlake", 6, 0xc6, 10, false, "cpu_core", "uncore_imc_free_running_0", &avx2, &lion_cove },
	{ "lunarlake", 6, 0xbd, 10, false, "cpu_core", "uncore_imc_free_running_0", &avx2, &lion_cove },
	{ "pantherlake", 6, 0xcc, 10, false, "cpu_core", "uncore_imc_free_running_0", &avx2, &lion_cove },
	{ "sierraforest", 6, 0xaf, 8, false, "cpu", "uncore_imc_0", &atom, &e_core },
	{ "clearwaterforest", 6, 0xdd, 8, false, "cpu", "uncore_imc_0", &atom, &e_core },
	{ "alderlake", 6, 0xb7, 6, false, "cpu_atom", "uncore_imc_free_running_0", &no_flops, &e_core },
	{ "zen2", 0x17, 0x31, 6, true, "cpu", "amd_df", &zen, &no_topdown },
	{ "zen3", 0x19, 0x01, 6, true, "cpu", "amd_df", &zen, &no_topdown },
	{ "zen4", 0x19, 0x11, 6, false, "cpu", "amd_df", &zen, &zen4 },
	{ "zen4", 0x19, 0xa0, 6, false, "cpu", "amd_umc_0", &zen, &zen4 },
	{ "zen4", 0x19, 0x61, 6, false, "cpu", "amd_umc_0", &zen, &zen4 },
	{ "zen5", 0x1a, 0x02, 6, false, "cpu", "amd_umc_0", &zen, &zen5 },
	{ "neoverse-n1", 0x41, 0xd0c, 6, true, "armv8_pmuv3_0", "arm_cmn_0", &no_flops, &no_topdown },
	{ "neoverse-v1", 0x41, 0xd40, 6, true, "armv8_pmuv3_0", "arm_cmn_0", &sve256, &v1 },
	{ "neoverse-v2", 0x41, 0xd4f, 6, false, "armv8_pmuv3_0", "nvidia_scf_pmu_0", &sve128, &v2 },
	{ "neoverse-v3", 0x41, 0xd84, 6, true, "armv8_pmuv3_0", "arm_cmn_0", &sve128, &v3 },
	{ "neoverse-n2", 0x41, 0xd49, 6, true, "armv8_pmuv3_0", "arm_cmn_0", &sve128, &n2_erratum, 0x02 },
	{ "neoverse-n2", 0x41, 0xd49, 6, true, "armv8_pmuv3_0", "arm_cmn_0", &sve128, &n2, 0x03 },
	{ "neoverse-n2", 0x41, 0xd49, 6, true, "armv8_pmuv3_0", "arm_cmn_0", &sve128, &n2, 0x10 },
	{ "neoverse-n2", 0x6d, 0xd49, 6, true, "armv8_pmuv3_0", "arm_cmn_0", &sve128, &n2_erratum },
	{ "ampereone", 0xc0, 0xac3, 10, true, "armv8_pmuv3_0", "arm_cmn_0", &no_flops, &ampere },
	{ "ampereonex", 0xc0, 0xac4, 10, true, "armv8_pmuv3_0", "arm_cmn_0", &no_flops, &ampere },
	{ "a64fx", 0x46, 0x001, 8, false, "armv8_pmuv3_0", NULL, &sve512, &no_topdown },
};
/* clang-format on */

static bool is_arm(const struct model *model)
{
	return model->family > 0x40;
}

static struct machine *build(const struct model *model, int threads)
{
	const char *vendor = model->family == 6 ? "GenuineIntel" : "AuthenticAMD";
	void *state;

	machine_setup(&state);

	struct machine *machine = state;

	machine->revision = model->revision;
	if (model->topdown == &n2 || model->topdown == &n2_erratum || model->topdown == &ampere)
		machine->changed_rates = narrow_core;
	machine_identify(machine, model->table, is_arm(model) ? NULL : vendor, model->family,
			 model->model);
	machine->counters = model->counters;
	machine_add_cpus(machine, threads, 1, threads);
	machine_add_pmu(machine, model->core, strcmp(model->core, "cpu") != 0 ? "0" : NULL);
	if (model->memory)
		machine_add_pmu(machine, model->memory, "0");
	if (!is_arm(model)) {
		machine_add_pmu(machine, "msr", NULL);
		machine_add_pmu(machine, "power", "0");
	}
	if (model->flops == &zen)
		machine_add_pmu(machine, "amd_l3", "0");
	return machine;
}

static void finish(struct machine *machine)
{
	void *state = machine;

	machine_teardown(&state);
}

/* Neoverse's cache events leave out writes, and Grace's fabric leaves out devices. */
static unsigned int is_partial(const struct machine *machine, const char *metric)
{
	static const char *const traffic[] = { "memory.read", "memory.write", "memory.bandwidth",
					       "cpu.flops_per_byte" };

	for (size_t i = 0; i < ARRAY_SIZE(traffic); i++)
		if (strcmp(metric, traffic[i]) == 0)
			return strcmp(machine->table, "neoverse-v2") == 0;
	return string_after(machine->table, "neoverse") &&
	       strcmp(metric, "cpu.llc_miss_ratio") == 0;
}

/* scope is "node" or a CPU. */
static void expect_on(struct machine *machine, const char *scope, const char *metric, double value)
{
	const char *by = string_after(scope, "cpu") ? "cpu" : "node";
	struct result result = fake_node_result(machine->node, metric, by, scope);
	unsigned int flags = is_partial(machine, metric) << FLAG_PARTIAL;

	if (value == NONE)
		check_that(result.reason == REASON_UNSUPPORTED &&
				   !strstr(result.detail, "no formula"),
			   "%s: %s is %g: %s", machine->table, metric, result.value, result.detail);
	else
		check_that(fabs(result.value / value - 1) < 1e-5 && result.flags == flags,
			   "%s: %s is %g, not %g: %s", machine->table, metric, result.value, value,
			   result.reason ? result.detail : "");
}

static void expect(struct machine *machine, const char *metric, double value)
{
	expect_on(machine, "node", metric, value);
}

static void expect_topdown(struct machine *machine, const char *scope,
			   const struct topdown *topdown)
{
	bool needs_detail = topdown == &skylake || topdown == &skylake_smt || topdown == &icelake;
	bool split = topdown->memory_bound != NONE &&
		     (!needs_detail || machine->node->settings.topdown_detail);

	expect_on(machine, scope, "topdown.retiring", topdown->retiring);
	expect_on(machine, scope, "topdown.frontend", topdown->frontend);
	expect_on(machine, scope, "topdown.backend", topdown->backend);
	expect_on(machine, scope, "topdown.bad_speculation", topdown->bad_speculation);
	expect_on(machine, scope, "topdown.memory_bound", split ? topdown->memory_bound : NONE);
	expect_on(machine, scope, "topdown.core_bound",
		  split ? topdown->backend - topdown->memory_bound : NONE);
}

static void set_detail(struct machine *machine, bool detail)
{
	machine->node->settings.flops_detail = detail;
	machine->node->settings.topdown_detail = detail;
}

static void expect_model(struct machine *machine, const struct model *model, bool detail)
{
	const struct flops *flops = model->flops;
	bool a64fx = flops == &sve512;

	expect(machine, "cpu.ipc", 1.55);
	expect(machine, "cpu.instructions", 3.1e9);
	expect(machine, "cpu.cycles", 2e9);
	expect(machine, "cpu.frequency", is_arm(model) ? NONE : 3e9);
	expect(machine, "cpu.flops", flops->all);
	expect(machine, "cpu.flops_dp", detail ? flops->dp : NONE);
	expect(machine, "cpu.flops_sp", detail ? flops->sp : NONE);
	expect(machine, "cpu.vector_share", flops->vector_share);
	expect(machine, "cpu.branch_miss_ratio", a64fx ? 2e7 / 3e8 : 0.03);
	expect(machine, "cpu.llc_miss_ratio", a64fx ? NONE : 0.2);
	expect_topdown(machine, "node", model->topdown);
	expect(machine, "memory.read", model->memory_unsplit ? NONE : READ);
	expect(machine, "memory.write", model->memory_unsplit ? NONE : WRITE);
	expect(machine, "memory.bandwidth", READ + WRITE);
	expect(machine, "memory.used", 1 << 30);
	expect(machine, "cpu.flops_per_byte",
	       flops->all == NONE ? NONE : flops->all / (READ + WRITE));
	expect(machine, "power.package", is_arm(model) ? NONE : 95);
	expect(machine, "power.dram", model->family == 6 ? 12 : NONE);
}

/* The machine fails on a code that the vendor's table lacks, and counts each by its meaning. */
static void every_family_counts_the_vendors_events(void **state)
{
	for (const struct model *model = models; model < models + ARRAY_SIZE(models); model++) {
		struct machine *machine = build(model, 1);

		for (int detail = 0; detail < 2; detail++) {
			set_detail(machine, detail);
			fake_node_scan(machine->node);
			fake_node_tick(machine->node);
			expect_model(machine, model, detail);
			assert_string_equal(fake_node_notes(machine->node), "");
		}
		finish(machine);
	}
}

static void every_family_fits_beside_the_watchdog(void **state)
{
	for (const struct model *model = models; model < models + ARRAY_SIZE(models); model++) {
		struct machine *machine = build(model, 1);

		machine_set_watchdog(machine, true);
		set_detail(machine, true);
		fake_node_tick(machine->node);
		expect_model(machine, model, true);
		finish(machine);
	}
}

static void with_smt_older_cores_give_topdown_per_core(void **state)
{
	for (const struct model *model = models; model->counters == 4; model++) {
		struct machine *machine = build(model, 2);
		const struct topdown *topdown =
			model->topdown == &skylake ? &skylake_smt : &haswell_smt;

		machine->node->settings.topdown_detail = true;
		fake_node_tick(machine->node);
		expect_topdown(machine, "node", topdown);
		assert_near(
			fake_node_result(machine->node, "topdown.retiring", "cpu", "core0").value,
			topdown->retiring, 1e-6);
		finish(machine);
	}
}

static void expect_flops(struct machine *machine, const char *scope, const struct flops *flops)
{
	bool detail = machine->node->settings.flops_detail;

	expect_on(machine, scope, "cpu.flops", flops->all);
	if (detail) {
		expect_on(machine, scope, "cpu.flops_dp", flops->dp);
		expect_on(machine, scope, "cpu.flops_sp", flops->sp);
	}
}

/* CPU 0 is a P-core, and each further CPU has another type of E-core. */
static void check_hybrid(const char *table, int number, int n_cpus, const struct topdown *p_core,
			 bool detail)
{
	static const char *const pmus[] = { "cpu_core", "cpu_atom", "cpu_lowpower" };
	static const char *const cpus[] = { "cpu0", "cpu1", "cpu2" };
	int n_e_cores = n_cpus - 1;
	void *state;

	machine_setup(&state);

	struct machine *machine = state;

	machine_identify(machine, table, "GenuineIntel", 6, number);
	machine_add_cpus(machine, n_cpus, 1, 1);
	for (int cpu = 0; cpu < n_cpus; cpu++)
		machine_add_pmu(machine, pmus[cpu], string_after(cpus[cpu], "cpu"));
	set_detail(machine, detail);
	fake_node_tick(machine->node);
	for (int cpu = 0; cpu < n_cpus; cpu++) {
		expect_on(machine, cpus[cpu], "cpu.ipc", 1.55);
		expect_on(machine, cpus[cpu], "cpu.branch_miss_ratio", 0.03);
		expect_on(machine, cpus[cpu], "cpu.llc_miss_ratio", 0.2);
		expect_flops(machine, cpus[cpu], cpu ? &atom : &avx2);
		expect_topdown(machine, cpus[cpu], cpu ? &e_core : p_core);
	}
	expect_flops(machine, "node",
		     &(struct flops){ avx2.all + n_e_cores * atom.all,
				      avx2.dp + n_e_cores * atom.dp,
				      avx2.sp + n_e_cores * atom.sp });
	expect(machine, "topdown.backend", (0.4 + n_e_cores * 0.55) / n_cpus);
	expect(machine, "topdown.core_bound", 0.15); /* of the P-core */
	expect_on(machine, "cpu0", "cpu.vector_share", avx2.vector_share);
	assert_true(fake_node_result(machine->node, "cpu.vector_share", "cpu", "cpu1").reason);
	assert_int_equal(fake_node_result(machine->node, "cpu.vector_share", "node", "node").flags,
			 1 << FLAG_PARTIAL);
	finish(machine);
}

static void each_core_type_counts_its_own_events(void **state)
{
	for (int detail = 0; detail < 2; detail++) {
		check_hybrid("meteorlake", 0xac, 2, &sapphire, detail);
		check_hybrid("meteorlake", 0xb5, 2, &sapphire, detail);
		check_hybrid("arrowlake", 0xc6, 2, &lion_cove, detail);
		check_hybrid("arrowlake", 0xc5, 3, &lion_cove, detail);
		check_hybrid("lunarlake", 0xbd, 2, &lion_cove, detail);
		check_hybrid("pantherlake", 0xcc, 2, &lion_cove, detail);
	}
}

/* The machine would fail the test on a P-core's code, which the table has only for cpu_core. */
static void hybrid_cpu_that_the_kernel_does_not_know_has_no_flops(void **state)
{
	struct machine *machine = *state;

	machine_x86(machine, "sierraforest", 6, 0xc5, 2, 1);
	fake_node_tick(machine->node);
	expect(machine, "cpu.ipc", 1.55);
	assert_contains(machine_missing(machine, "cpu.flops", REASON_UNSUPPORTED),
			"no PMU cpu_core");
	expect_topdown(machine, "node", &no_topdown);
}

static void missing_metrics_name_the_key_or_module_for_this_cpu(void **state)
{
	static const struct {
		const char *table;
		int model;
		const char *metric, *advice;
	} cases[] = {
		{ "skylake-sp", 0x55, "topdown.memory_bound", "topdown_detail = yes" },
		{ "icelake-sp", 0x6a, "topdown.core_bound", "topdown_detail = yes" },
		{ "sapphirerapids", 0x8f, "power.package", "module rapl" },
		{ "graniterapids", 0xad, "power.package", "module intel_rapl_tpmi" },
		{ "sierraforest", 0xaf, "power.dram", "module intel_rapl_tpmi" },
		{ "sierraforest", 0xcc, "power.package", "module intel_rapl_msr" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		machine_setup(state);

		struct machine *machine = *state;

		machine_identify(machine, cases[i].table, "GenuineIntel", 6, cases[i].model);
		machine_add_cpus(machine, 1, 1, 1);
		machine_add_pmu(machine, "cpu", NULL);
		fake_node_tick(machine->node);
		assert_contains(machine_missing(machine, cases[i].metric, REASON_UNSUPPORTED),
				cases[i].advice);
		finish(machine);
	}
}

static void without_aperf_the_clock_comes_from_reference_cycles(void **state)
{
	for (const struct model *model = models; model->family == 6; model++) {
		struct machine *machine = build(model, 1);

		fake_host_set(machine->node->fake, NULL, PMU_DIR "/msr/events/aperf");
		fake_node_tick(machine->node);
		expect(machine, "cpu.frequency", 3e9);
		finish(machine);
	}
}

/* A hypervisor may pass on cycles and instructions alone. The other events open, and stay at 0. */
static void topdown_from_withheld_events_is_missing_or_flagged(void **state)
{
	static const struct rate cycles_only[] = { { "CPU_CLK_UNHALTED.THREAD_P", 2e9 },
						   { "ls_not_halted_cyc", 2e9 },
						   { "CPU_CYCLES", 2e9 },
						   { NULL } };
	static const char *const shares[] = { "topdown.retiring",     "topdown.frontend",
					      "topdown.backend",      "topdown.bad_speculation",
					      "topdown.memory_bound", "topdown.core_bound" };

	for (const struct model *model = models; model < models + ARRAY_SIZE(models); model++) {
		struct machine *machine = build(model, 1);

		fake_host_set_busy(machine->node->fake, 0, 1);
		fake_node_tick(machine->node);
		expect_topdown(machine, "node", model->topdown);
		finish(machine);

		machine = build(model, 1);
		machine->rates = cycles_only;
		machine->changed_rates = NULL;
		machine->node->settings.topdown_detail = true;
		fake_host_set_busy(machine->node->fake, 0, 1);
		fake_node_tick(machine->node);
		for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
			struct result result =
				fake_node_result(machine->node, shares[i], "node", "node");

			check_that(result.reason || result.flags, "%s: %s passes for %g",
				   model->table, shares[i], result.value);
		}
		finish(machine);
	}
}

static void every_shipped_file_is_sound_and_no_cpu_matches_two(void **state)
{
	struct family_files all;
	struct error err;

	family_files_load(&all, host_linux(), NULL);
	for (size_t i = 0; i < all.n; i++) {
		const struct family_file *file = all.files[i];

		assert_ok(family_check(&all, file, &err));
		for (size_t m = 0; m < file->n_matches; m++)
			for (size_t j = 0; j < all.n; j++)
				assert_true(family_file_matches(all.files[j],
								&file->matches[m].first) ==
					    (i == j));
	}
	family_files_free(&all);
}

/*
 * Counts that others published from real hardware, and the figures that likwid-perfctr or perf
 * printed for them. Rates may be 0.01 % off, since the tools round times, and shares 0.1 point.
 */
struct reading_case {
	const char *source, *table;
	int threads;
	double seconds;
	struct rate counts[16], printed[7];
};

/* clang-format off */
#define INTEL(instructions, cycles, reference, tsc) \
	{ "INST_RETIRED.ANY_P", instructions }, { "CPU_CLK_UNHALTED.THREAD_P", cycles }, \
	{ "CPU_CLK_UNHALTED.REF_TSC", reference }, { "tsc", tsc }
#define JOULES(package, dram) { "energy-pkg", (package) * 0x1p32 }, { "energy-ram", (dram) * 0x1p32 }
#define SHARES(retiring, frontend, backend, bad) \
	{ "topdown.retiring", retiring }, { "topdown.frontend", frontend }, \
	{ "topdown.backend", backend }, { "topdown.bad_speculation", bad }

static const struct reading_case readings[] = {
	{ "i7-6700K, LIKWID's README", "skylake", 1, 1,
	  { INTEL(321342, 450498, 1118900, 4007.95e6) },
	  { { "cpu.ipc", 1 / 1.4019 }, { "cpu.frequency", 1613.6392e6 } } },
	{ "i7-6700K, LIKWID's README, energy", "skylake", 1, 2.00019, { JOULES(7.47705, 1.02612) },
	  { { "power.package", 3.73817 }, { "power.dram", 0.513013 } } },
	{ "Xeon Gold 6140, NEURON's documentation", "skylake-sp", 1, 1.4446,
	  { INTEL(8229299612, 3491693048, 2690601456, 2.3e9 * 1.4446),
	    { FP "SCALAR_DOUBLE", 740794589 }, { FP "128B_PACKED_DOUBLE", 1663849 } },
	  { { "cpu.flops", 515.0941e6 }, { "cpu.ipc", 1 / 0.4243 }, { "cpu.frequency", 2984.7862e6 } } },
	{ "Xeon Gold 6246, LIKWID.jl, matrix products", "cascadelake", 1, 0.621329,
	  { INTEL(4151839000, 2548859000, 2004161000, 3.3e9 * 0.621329),
	    { FP "SCALAR_DOUBLE", 1572 }, { FP "512B_PACKED_DOUBLE", 26624000 } },
	  { { "cpu.flops", 342.8031e6 }, { "cpu.ipc", 1 / 0.6139 }, { "cpu.frequency", 4196.5492e6 },
	    { "cpu.flops_dp", 342.8031e6 } } },
	{ "Xeon Gold 6148, LIKWID.jl, no reference cycles", "skylake-sp", 1, 0.097326,
	  { INTEL(10850760, 69311210, 0, 2.4e9 * 0.097326),
	    { FP "SCALAR_SINGLE", 111 }, { FP "256B_PACKED_SINGLE", 4805495 } },
	  { { "cpu.flops", 395.0039e6 }, { "cpu.ipc", 1 / 6.3877 }, { "cpu.frequency", INFINITY } } },
	{ "Xeon Gold 6246, LIKWID.jl, SAXPY", "cascadelake", 1, 0.146394,
	  { INTEL(46977220, 383841400, 343281800, 3.3e9 * 0.146394),
	    { FP "256B_PACKED_SINGLE", 25000000 } },
	  { { "cpu.flops", 1366.1725e6 }, { "cpu.ipc", 1 / 8.1708 }, { "cpu.frequency", 3689.9336e6 },
	    { "cpu.flops_sp", 1366.1725e6 } } },
	{ "Xeon E5-2660 v2, BandwidthBenchmark.jl", "haswell-ep", 1, 0.574458,
	  { { "UNC_M_CAS_COUNT.RD", 37821590 + 37780070 + 37780300 + 37767190 },
	    { "UNC_M_CAS_COUNT.WR", 37203140 + 37167580 + 37168630 + 37173030 },
	    JOULES(27.7305, 22.6485) },
	  { { "memory.read", 16839.4188e6 }, { "memory.write", 16567.94e6 },
	    { "power.package", 48.2723 }, { "power.dram", 39.4258 } } },
	{ "EPYC 7402, LIKWID.jl", "zen2", 1, 0.058149,
	  { { "ex_ret_instr", 64520480 }, { "ls_not_halted_cyc", 189116300 },
	    { "fp_ret_sse_avx_ops.mac_flops", 200000400 } },
	  { { "cpu.flops", 3439.4605e6 }, { "cpu.ipc", 1 / 2.9311 } } },
	{ "EPYC 7763, LIKWID.jl", "zen3", 1, 0.019639,
	  { { "ex_ret_instr", 94703030 }, { "ls_not_halted_cyc", 67007110 }, { "aperf", 69339220 },
	    { "mperf", 48197870 }, { "tsc", 2.45e9 * 0.019639 },
	    { "fp_ret_sse_avx_ops.mac_flops", 21158 } },
	  { { "cpu.flops", 1.0774e6 }, { "cpu.ipc", 1 / 0.7075 }, { "cpu.frequency", 3524.6343e6 } } },
	{ "A64FX, LIKWID's issue 350", "a64fx", 1, 0.000476,
	  { { "INST_RETIRED", 792357 }, { "CPU_CYCLES", 862947 }, { "FP_DP_FIXED_OPS_SPEC", 1166 } },
	  { { "cpu.flops_dp", 2.4496e6 }, { "cpu.ipc", 1 / 1.0891 } } },
	/*
	 * Two groups of one run, with the sibling idle. perf's per-thread form halves the core's
	 * recovery cycles. Per core they count in full, which moves 1.2 points between two shares.
	 */
	{ "Cascade Lake, the kernel's mailing list, first group", "cascadelake", 1, 2.082670856,
	  { { "CPU_CLK_UNHALTED.THREAD_P", 9553472893 }, { "INT_MISC.RECOVERY_CYCLES", 228406003 / 2.0 },
	    { "UOPS_RETIRED.RETIRE_SLOTS", 22893372651 }, { "UOPS_ISSUED.ANY", 24180375299 } },
	  { { "topdown.retiring", 0.599 }, { "topdown.bad_speculation", 0.046 } } },
	{ "the same, second group", "cascadelake", 1, 2.082670856,
	  { { "CPU_CLK_UNHALTED.THREAD_P", 9538354333 }, { "INT_MISC.RECOVERY_CYCLES", 228798426 / 2.0 },
	    { "IDQ_UOPS_NOT_DELIVERED.CORE", 10735205084 }, { "UOPS_ISSUED.ANY", 24207967071 } },
	  { { "topdown.frontend", 0.281 }, { "topdown.backend", 0.072 } } },
	{ "the same, first group, per core", "cascadelake", 2, 2.082670856,
	  { { "CPU_CLK_UNHALTED.THREAD_P_ANY", 9553472893 }, { "INT_MISC.RECOVERY_CYCLES_ANY", 228406003 },
	    { "UOPS_RETIRED.RETIRE_SLOTS", 22893372651 / 2.0 }, { "UOPS_ISSUED.ANY", 24180375299 / 2.0 } },
	  { { "topdown.retiring", 0.599 }, { "topdown.bad_speculation", 0.0576 } } },
	{ "the same, second group, per core", "cascadelake", 2, 2.082670856,
	  { { "CPU_CLK_UNHALTED.THREAD_P_ANY", 9538354333 }, { "INT_MISC.RECOVERY_CYCLES_ANY", 228798426 },
	    { "IDQ_UOPS_NOT_DELIVERED.CORE", 10735205084 / 2.0 }, { "UOPS_ISSUED.ANY", 24207967071 / 2.0 } },
	  { { "topdown.frontend", 0.281 }, { "topdown.backend", 0.0602 } } },
	{ "Ice Lake, perf's wiki", "icelake", 1, 0.012820482,
	  { { "TOPDOWN.SLOTS", 72813380 }, { "topdown-retiring", 18560273 },
	    { "topdown-fe-bound", 17703645 }, { "topdown-be-bound", 31980778 },
	    { "topdown-bad-spec", 4568682 }, { "INT_MISC.UOP_DROPPING", 43171 },
	    { "INT_MISC.CLEARS_COUNT", 55052 } },
	  { SHARES(0.255, 0.243, 0.443, 0.060) } },
	{ "Sapphire Rapids, the kernel's mailing list", "sapphirerapids", 1, 26.52525,
	  { { "TOPDOWN.SLOTS", 751979445222 }, { "topdown-retiring", 286047083084 },
	    { "topdown-fe-bound", 14744695003 }, { "topdown-be-bound", 445289789131 },
	    { "topdown-bad-spec", 5897878000 }, { "INT_MISC.UOP_DROPPING", 138674397 },
	    { "CPU_CLK_UNHALTED.THREAD_P", 125330033745 }, { "INST_RETIRED.ANY_P", 238172965287 },
	    { "BR_INST_RETIRED.ALL_BRANCHES", 44904300430 },
	    { "BR_MISP_RETIRED.ALL_BRANCHES", 69299003 } },
	  { SHARES(0.380, 0.019, 0.592, 0.008), { "cpu.cycles", 4.725e9 },
	    { "cpu.branch_miss_ratio", 0.0015 } } },
	{ "Zen 4, a blog post on vectorised copy_if", "zen4", 1, 6.306886961,
	  { { "ls_not_halted_cyc", 30857165236 }, { "de_src_op_disp.all", 62366721033 },
	    { "ex_ret_ops", 62341441785 }, { "de_no_dispatch_per_slot.backend_stalls", 2266091111 },
	    { "de_no_dispatch_per_slot.no_ops_from_frontend", 120535278946 } },
	  { SHARES(0.337, 0.651, 0.012, 0) } },
	{ "Xeon Gold 6132, all four widths", "skylake-sp", 1, 12.819910,
	  { { FP "SCALAR_DOUBLE", 11401930000 }, { FP "128B_PACKED_DOUBLE", 761098 },
	    { FP "256B_PACKED_DOUBLE", 402100 }, { FP "512B_PACKED_DOUBLE", 8148557 },
	    { "UNC_M_CAS_COUNT.RD", 6608816 + 6600158 + 6604833 + 5844602 + 5851240 + 5847198 },
	    { "UNC_M_CAS_COUNT.WR", 10888620 + 10887390 + 10888900 + 10661730 + 10660920 + 10657240 },
	    JOULES(401.1357, 51.1964) },
	  { { "cpu.flops", 894.7215e6 }, { "cpu.flops_dp", 894.7215e6 }, { "memory.read", 186.4941e6 },
	    { "memory.write", 322.7220e6 }, { "power.package", 31.2901 }, { "power.dram", 3.9935 } } },
};
/* clang-format on */

static void expect_printed(struct machine *machine, const struct reading_case *reading,
			   const struct rate *printed)
{
	struct result result = fake_node_result(machine->node, printed->event, "node", "node");
	bool share = strstr(printed->event, "topdown") || strstr(printed->event, "ratio");

	if (isinf(printed->rate))
		assert_int_equal(result.reason, REASON_UNDEFINED);
	else
		check_that(fabs(result.value - printed->rate) <=
				   (share ? 1e-3 : 1e-4 * printed->rate),
			   "%s: %s is %.8g, not %.8g", reading->source, printed->event,
			   result.value, printed->rate);
}

static void check_reading(const struct reading_case *reading, bool detail)
{
	const struct model *model = models;
	struct rate rates[ARRAY_SIZE(reading->counts)];

	while (strcmp(model->table, reading->table) != 0)
		model++;

	struct machine *machine = build(model, reading->threads);

	for (size_t i = 0; i < ARRAY_SIZE(rates); i++)
		rates[i] = (struct rate){ reading->counts[i].event,
					  reading->counts[i].rate / reading->seconds };
	machine->rates = rates;
	machine->node->settings.flops_detail = detail;
	if (model->family == 6)
		fake_host_set(machine->node->fake, NULL, PMU_DIR "/msr/events/aperf");
	fake_node_tick(machine->node);
	for (const struct rate *printed = reading->printed; printed->event; printed++)
		if (detail || !string_after(printed->event, "cpu.flops_"))
			expect_printed(machine, reading, printed);
	finish(machine);
}

static void published_counts_give_the_published_figures(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		check_reading(&readings[i], false);
		check_reading(&readings[i], true);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_family_counts_the_vendors_events),
		cmocka_unit_test(every_family_fits_beside_the_watchdog),
		cmocka_unit_test(with_smt_older_cores_give_topdown_per_core),
		cmocka_unit_test(each_core_type_counts_its_own_events),
		MACHINE_TEST(hybrid_cpu_that_the_kernel_does_not_know_has_no_flops),
		cmocka_unit_test(missing_metrics_name_the_key_or_module_for_this_cpu),
		cmocka_unit_test(without_aperf_the_clock_comes_from_reference_cycles),
		cmocka_unit_test(topdown_from_withheld_events_is_missing_or_flagged),
		cmocka_unit_test(every_shipped_file_is_sound_and_no_cpu_matches_two),
		cmocka_unit_test(published_counts_give_the_published_figures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
