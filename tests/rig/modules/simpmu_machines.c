// SPDX-License-Identifier: GPL-2.0
/*
 * The machines' PMUs, with the names, formats, aliases and constraints that the drivers in Linux's
 * arch/x86/events give them. Left out: aliases for sampling and transactions, and most uncore
 * boxes.
 */
#include "simpmu.h"

/* clang-format off */
#define FILES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define FORMAT(name, bits) "format/" name "=" bits
#define ALIAS(name, terms) "events/" name "=" terms
#define SCALED(name, terms, scale, unit) \
	ALIAS(name, terms), ALIAS(name ".scale", scale), ALIAS(name ".unit", unit)
#define CACHE_LINES(name, terms) SCALED(name, terms, "6.103515625e-5", "MiB")
#define ENERGY(name, terms) SCALED("energy-" name, terms, "2.3283064365386962890625e-10", "Joules")

#define EVENT FORMAT("event", "config:0-7")
#define EVENT_UMASK EVENT, FORMAT("umask", "config:8-15")
#define EDGE_INV FORMAT("edge", "config:18"), FORMAT("inv", "config:23")

/* Intel cores */

#define INTEL_MASK 0xffa4ffff
#define EXACTLY(config, counters) { INTEL_MASK & ~ANY_THREAD, config, config, counters }
#define EVENTS(first, last, counters) { EVENT_CODE, first, last, counters }

#define THREE_FIXED \
	EXACTLY(0xc0, FIXED(0) | GENERAL_COUNTERS), \
	EXACTLY(0x3c, FIXED(1) | GENERAL_COUNTERS), \
	EXACTLY(0x300, FIXED(2))
#define FOUR_FIXED \
	THREE_FIXED, EXACTLY(0x100, FIXED(0)), EXACTLY(SLOTS, FIXED(3)), \
	EXACTLY(0x8000, METRIC(0)), EXACTLY(0x8100, METRIC(1)), \
	EXACTLY(0x8200, METRIC(2)), EXACTLY(0x8300, METRIC(3))

#define INTEL_CORE(pmu_name) \
	"caps/pmu_name=" pmu_name, \
	EVENT_UMASK, EDGE_INV, FORMAT("pc", "config:19"), FORMAT("cmask", "config:24-31"), \
	FORMAT("offcore_rsp", "config1:0-63"), FORMAT("ldlat", "config1:0-15"), \
	ALIAS("cpu-cycles", "event=0x3c"), \
	ALIAS("instructions", "event=0xc0"), \
	ALIAS("cache-references", "event=0x2e,umask=0x4f"), \
	ALIAS("cache-misses", "event=0x2e,umask=0x41"), \
	ALIAS("branch-instructions", "event=0xc4"), \
	ALIAS("branch-misses", "event=0xc5"), \
	ALIAS("bus-cycles", "event=0x3c,umask=0x01"), \
	ALIAS("ref-cycles", "event=0x00,umask=0x03")
#define BIG_CORE(pmu_name) INTEL_CORE(pmu_name), FORMAT("frontend", "config1:0-23")
#define TOPDOWN_LEVEL_1 \
	ALIAS("slots", "event=0x00,umask=0x4"), \
	ALIAS("topdown-retiring", "event=0x00,umask=0x80"), \
	ALIAS("topdown-bad-spec", "event=0x00,umask=0x81"), \
	ALIAS("topdown-fe-bound", "event=0x00,umask=0x82"), \
	ALIAS("topdown-be-bound", "event=0x00,umask=0x83")
#define TOPDOWN_LEVEL_2 \
	ALIAS("topdown-heavy-ops", "event=0x00,umask=0x84"), \
	ALIAS("topdown-br-mispredict", "event=0x00,umask=0x85"), \
	ALIAS("topdown-fetch-lat", "event=0x00,umask=0x86"), \
	ALIAS("topdown-mem-bound", "event=0x00,umask=0x87")

static const u64 intel_generic[PERF_COUNT_HW_MAX] = {
	[PERF_COUNT_HW_CPU_CYCLES] = 0x3c,
	[PERF_COUNT_HW_INSTRUCTIONS] = 0xc0,
	[PERF_COUNT_HW_CACHE_REFERENCES] = 0x4f2e,
	[PERF_COUNT_HW_CACHE_MISSES] = 0x412e,
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 0xc4,
	[PERF_COUNT_HW_BRANCH_MISSES] = 0xc5,
	[PERF_COUNT_HW_BUS_CYCLES] = 0x13c,
	[PERF_COUNT_HW_REF_CPU_CYCLES] = 0x300,
};
#define INTEL(pmu, n) .name = pmu, .counters = n, .generic = intel_generic, .config_mask = INTEL_MASK
#define FP_ARITH 0xc7

static const struct model skylake = {
	INTEL("cpu", 4), .counters_without_smt = 8, .summed_event = FP_ARITH,
	.constraints = (const struct constraint[]){
		THREE_FIXED, EXACTLY(0x1c0, 0x2),
		EVENTS(0xc6, 0xc6, 0xf), EVENTS(0xcd, 0xcd, 0xf), EVENTS(0xd0, 0xd2, 0xf), {} },
	.files = FILES(BIG_CORE("skylake"), FORMAT("any", "config:21"),
		ALIAS("topdown-slots-issued", "event=0xe,umask=0x1"),
		ALIAS("topdown-slots-retired", "event=0xc2,umask=0x2"),
		ALIAS("topdown-fetch-bubbles", "event=0x9c,umask=0x1"),
		ALIAS("topdown-total-slots", "event=0x3c,umask=0x0"),
		ALIAS("topdown-total-slots.scale", "4"),
		ALIAS("topdown-recovery-bubbles", "event=0xd,umask=0x1,cmask=1"),
		ALIAS("topdown-recovery-bubbles.scale", "4")),
	.smt_files = FILES(
		ALIAS("topdown-total-slots", "event=0x3c,umask=0x0,any=1"),
		ALIAS("topdown-total-slots.scale", "2"),
		ALIAS("topdown-recovery-bubbles", "event=0xd,umask=0x1,cmask=1,any=1"),
		ALIAS("topdown-recovery-bubbles.scale", "2")),
};

static const struct model icelake = {
	INTEL("cpu", 8), .summed_event = FP_ARITH,
	.constraints = (const struct constraint[]){
		FOUR_FIXED, EXACTLY(0x1c0, FIXED(0) | GENERAL_COUNTERS),
		EVENTS(0x03, 0x0a, 0xf), EVENTS(0x1f, 0x28, 0xf), EVENTS(0x48, 0x56, 0xf),
		EVENTS(0x60, 0x8b, 0xf), EVENTS(0xa8, 0xb0, 0xf), EVENTS(0xb7, 0xbd, 0xf),
		EVENTS(0xd0, 0xe6, 0xf), EVENTS(0xef, 0xf4, 0xf), {} },
	.files = FILES(BIG_CORE("icelake"), TOPDOWN_LEVEL_1),
};

static const struct constraint golden_cove[] = {
	FOUR_FIXED,
	EXACTLY(0x8400, METRIC(4)), EXACTLY(0x8500, METRIC(5)),
	EXACTLY(0x8600, METRIC(6)), EXACTLY(0x8700, METRIC(7)),
	EXACTLY(0x4a4, 0x1), EXACTLY(0x8a4, 0x1),
	EVENTS(0x2e, 0x2e, 0xff), EVENTS(0x3c, 0x3c, 0xff),
	EVENTS(0x01, 0x8f, 0xf), EVENTS(0xd0, 0xdf, 0xf), {}
};

static const struct model sapphire_rapids = {
	INTEL("cpu", 8), .summed_event = FP_ARITH, .constraints = golden_cove,
	.files = FILES(BIG_CORE("sapphire_rapids"), TOPDOWN_LEVEL_1, TOPDOWN_LEVEL_2),
};

static const struct model alder_lake_p = {
	INTEL("cpu_core", 8), .cpus = 0x0f, .summed_event = FP_ARITH, .constraints = golden_cove,
	.files = FILES(BIG_CORE("alderlake_hybrid"), TOPDOWN_LEVEL_1, TOPDOWN_LEVEL_2),
};

static const struct model alder_lake_e = {
	INTEL("cpu_atom", 6), .cpus = 0x30,
	.constraints = (const struct constraint[]){ THREE_FIXED, {} },
	.files = FILES(INTEL_CORE("alderlake_hybrid"),
		ALIAS("topdown-retiring", "event=0xc2,umask=0x0"),
		ALIAS("topdown-bad-spec", "event=0x73,umask=0x0"),
		ALIAS("topdown-fe-bound", "event=0x71,umask=0x0"),
		ALIAS("topdown-be-bound", "event=0x74,umask=0x0")),
};

#define FP_FLOPS 0xc8

static const struct model sierra_forest = {
	INTEL("cpu", 8), .summed_event = FP_FLOPS,
	.constraints = (const struct constraint[]){ THREE_FIXED, {} },
	.files = FILES(INTEL_CORE("crestmont"),
		ALIAS("topdown-retiring", "event=0x72,umask=0x0"),
		ALIAS("topdown-bad-spec", "event=0x73,umask=0x0"),
		ALIAS("topdown-fe-bound", "event=0x71,umask=0x0"),
		ALIAS("topdown-be-bound", "event=0x74,umask=0x0")),
};

/* Intel uncore */

#define FREE_RUNNING(pmu, n) .name = pmu, .boxes = n, .sharing = PER_SOCKET, .config_mask = ~0ULL
#define BOXES(pmu, n) FREE_RUNNING(pmu, n), .counters = 4
#define SERVER_BOX(umask) EVENT, FORMAT("umask", umask), EDGE_INV, FORMAT("thresh", "config:24-31")
#define WIDE_UMASK "config:8-15,32-55"

static const struct model skylake_client_imc = {
	FREE_RUNNING("uncore_imc", 0),
	.files = FILES(EVENT,
		CACHE_LINES("data_reads", "event=0x01"), CACHE_LINES("data_writes", "event=0x02"),
		CACHE_LINES("gt_requests", "event=0x03"), CACHE_LINES("ia_requests", "event=0x04"),
		CACHE_LINES("io_requests", "event=0x05")),
};

static const struct model skylake_imc = {
	BOXES("uncore_imc", 6),
	.files = FILES(SERVER_BOX("config:8-15"), ALIAS("clockticks", "event=0x00,umask=0x00"),
		CACHE_LINES("cas_count_read", "event=0x04,umask=0x03"),
		CACHE_LINES("cas_count_write", "event=0x04,umask=0x0c")),
};

static const struct model skylake_upi = {
	BOXES("uncore_upi", 2), .files = FILES(SERVER_BOX("config:8-15,32-43,45-55")),
};

static const struct model icelake_imc = {
	BOXES("uncore_imc", 4),
	.files = FILES(SERVER_BOX("config:8-15"), ALIAS("clockticks", "event=0x00,umask=0x00"),
		CACHE_LINES("cas_count_read", "event=0x04,umask=0x0f"),
		CACHE_LINES("cas_count_write", "event=0x04,umask=0x30")),
};

static const struct model icelake_imc_free = {
	FREE_RUNNING("uncore_imc_free_running", 2),
	.files = FILES(EVENT_UMASK, ALIAS("dclk", "event=0xff,umask=0x10"),
		CACHE_LINES("read", "event=0xff,umask=0x20"),
		CACHE_LINES("write", "event=0xff,umask=0x21"),
		CACHE_LINES("ddrt_read", "event=0xff,umask=0x30"),
		CACHE_LINES("ddrt_write", "event=0xff,umask=0x31")),
};

static const struct model icelake_upi = {
	BOXES("uncore_upi", 2), .files = FILES(SERVER_BOX(WIDE_UMASK)),
};

/* Linux 6.1 lacks these aliases: without=clockticks,cas_count_read,cas_count_write. */
static const struct model sapphire_rapids_imc = {
	BOXES("uncore_imc", 4),
	.files = FILES(SERVER_BOX(WIDE_UMASK), ALIAS("clockticks", "event=0x01,umask=0x00"),
		CACHE_LINES("cas_count_read", "event=0x05,umask=0xcf"),
		CACHE_LINES("cas_count_write", "event=0x05,umask=0xf0")),
};

static const struct model sapphire_rapids_imc_free = {
	FREE_RUNNING("uncore_imc_free_running", 2),
	.files = FILES(EVENT_UMASK, ALIAS("dclk", "event=0xff,umask=0x10"),
		ALIAS("rpq_cycles", "event=0xff,umask=0x20"),
		ALIAS("wpq_cycles", "event=0xff,umask=0x21")),
};

static const struct model xeon6_imc = {
	BOXES("uncore_imc", 2),
	.files = FILES(SERVER_BOX(WIDE_UMASK), ALIAS("clockticks", "event=0x01,umask=0x00"),
		CACHE_LINES("cas_count_read_sch0", "event=0x05,umask=0xcf"),
		CACHE_LINES("cas_count_read_sch1", "event=0x06,umask=0xcf"),
		CACHE_LINES("cas_count_write_sch0", "event=0x05,umask=0xf0"),
		CACHE_LINES("cas_count_write_sch1", "event=0x06,umask=0xf0")),
};

static const struct model alder_lake_imc = {
	FREE_RUNNING("uncore_imc", 2), .counters = 5,
	.files = FILES(EVENT, FORMAT("chmask", "config:8-11"), FORMAT("edge", "config:18")),
};

static const struct model alder_lake_imc_free = {
	FREE_RUNNING("uncore_imc_free_running", 2),
	.files = FILES(EVENT_UMASK, CACHE_LINES("data_total", "event=0xff,umask=0x10"),
		CACHE_LINES("data_read", "event=0xff,umask=0x20"),
		CACHE_LINES("data_write", "event=0xff,umask=0x30")),
};

/* AMD */

#define AMD_MASK 0xfff84ffffULL
#define RETIRED_FLOPS 0x03

#define ZEN_GENERIC \
	[PERF_COUNT_HW_CPU_CYCLES] = 0x76, \
	[PERF_COUNT_HW_INSTRUCTIONS] = 0xc0, \
	[PERF_COUNT_HW_CACHE_REFERENCES] = 0xff60, \
	[PERF_COUNT_HW_CACHE_MISSES] = 0x964, \
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 0xc2, \
	[PERF_COUNT_HW_BRANCH_MISSES] = 0xc3
#define ZEN_FILES \
	FORMAT("event", "config:0-7,32-35"), FORMAT("umask", "config:8-15"), \
	EDGE_INV, FORMAT("cmask", "config:24-31"), \
	ALIAS("cpu-cycles", "event=0x76"), \
	ALIAS("instructions", "event=0xc0"), \
	ALIAS("cache-references", "event=0x60,umask=0xff"), \
	ALIAS("cache-misses", "event=0x64,umask=0x09"), \
	ALIAS("branch-instructions", "event=0xc2"), \
	ALIAS("branch-misses", "event=0xc3")
#define ZEN \
	.name = "cpu", .counters = 6, .config_mask = AMD_MASK, .summed_event = RETIRED_FLOPS, \
	.constraints = (const struct constraint[]){ \
		{ 0xf000000ffULL, RETIRED_FLOPS, RETIRED_FLOPS, 0x15, .takes_two = true }, {} }

static const struct model zen3 = {
	ZEN,
	.generic = (const u64[PERF_COUNT_HW_MAX]){ ZEN_GENERIC,
		[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = 0x287,
		[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = 0x187 },
	.files = FILES(ZEN_FILES,
		ALIAS("stalled-cycles-frontend", "event=0x87,umask=0x02"),
		ALIAS("stalled-cycles-backend", "event=0x87,umask=0x01")),
};

static const struct model zen4 = {
	ZEN,
	.generic = (const u64[PERF_COUNT_HW_MAX]){ ZEN_GENERIC,
		[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = 0xa9,
		[PERF_COUNT_HW_REF_CPU_CYCLES] = 0x100000120 },
	.files = FILES(ZEN_FILES,
		ALIAS("stalled-cycles-frontend", "event=0xa9"),
		ALIAS("ref-cycles", "event=0x120,umask=0x01")),
};

static const struct model zen4_df = {
	.name = "amd_df", .sharing = PER_SOCKET, .counters = 16, .config_mask = 0x3f0f00ffffULL,
	.files = FILES(FORMAT("event", "config:0-7,32-37"), FORMAT("umask", "config:8-15,24-27")),
};

/* Unlike Intel's boxes, each is on one socket, and they are numbered through. From Linux 6.7. */
#define UMC(first, socket_cpus) { \
	BOXES("amd_umc", 2), .first_box = first, .cpus = socket_cpus, \
	.files = FILES(EVENT, FORMAT("rdwrmask", "config:8-9")) }

static const struct model zen4_umc[] = { UMC(0, 0x3), UMC(2, 0xc) };

static const struct model zen3_df = {
	.name = "amd_df", .sharing = PER_SOCKET, .counters = 4, .config_mask = 0x1800000f0000ffffULL,
	.files = FILES(FORMAT("event", "config:0-7,32-35,59-60"), FORMAT("umask", "config:8-15")),
};

static const struct model zen3_l3 = {
	.name = "amd_l3", .sharing = PER_L3, .counters = 6, .config_mask = 0xffff,
	.files = FILES(EVENT_UMASK, FORMAT("threadmask", "config:56-57"),
		FORMAT("coreid", "config:42-44"), FORMAT("enallslices", "config:46"),
		FORMAT("enallcores", "config:47"), FORMAT("sliceid", "config:48-50")),
};

/* Energy and clocks */

#define POWER(...) \
	{ FREE_RUNNING("power", 0), .files = FILES(EVENT, ENERGY("pkg", "event=0x02"), ##__VA_ARGS__) }

static const struct model power_package = POWER();
static const struct model power_server = POWER(ENERGY("ram", "event=0x03"));
static const struct model power_skylake_client = POWER(
	ENERGY("cores", "event=0x01"), ENERGY("ram", "event=0x03"),
	ENERGY("gpu", "event=0x04"), ENERGY("psys", "event=0x05"));
/* The driver offers the domains whose registers answer, and Alder Lake desktops have no "ram". */
static const struct model power_alder_lake = POWER(
	ENERGY("cores", "event=0x01"), ENERGY("gpu", "event=0x04"));

/* QEMU has no APERF and MPERF, so tests/rig/run keeps the kernel's own msr PMU from starting. */
static const struct model msr = {
	.name = "msr", .config_mask = ~0ULL,
	.files = FILES(FORMAT("event", "config:0-63"), ALIAS("tsc", "event=0x00"),
		ALIAS("aperf", "event=0x01"), ALIAS("mperf", "event=0x02")),
};

/* The first PMU of each gets PERF_TYPE_RAW. */
static const struct {
	const char *name;
	const struct model *models[8];
} machines[] = {
	{ "skylake-client", { &skylake, &msr, &skylake_client_imc, &power_skylake_client } },
	{ "skylake-client-nosmt", { &skylake, &msr, &skylake_client_imc, &power_skylake_client } },
	{ "skylake-server", { &skylake, &msr, &skylake_imc, &skylake_upi, &power_server } },
	{ "icelake-server", { &icelake, &msr, &icelake_imc, &icelake_imc_free, &icelake_upi,
			      &power_server } },
	{ "sapphire-rapids", { &sapphire_rapids, &msr, &sapphire_rapids_imc,
			       &sapphire_rapids_imc_free, &icelake_upi, &power_server } },
	{ "alder-lake", { &alder_lake_p, &alder_lake_e, &msr, &alder_lake_imc,
			  &alder_lake_imc_free, &power_alder_lake } },
	{ "sierra-forest", { &sierra_forest, &msr, &xeon6_imc, &power_server } },
	{ "zen4-server", { &zen4, &msr, &zen4_df, &zen4_umc[0], &zen4_umc[1], &zen3_l3,
			   &power_package } },
	{ "zen3", { &zen3, &msr, &zen3_df, &zen3_l3, &power_package } },
};
/* clang-format on */

const struct model *const *machine_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (!strcmp(machines[i].name, name))
			return machines[i].models;
	return NULL;
}
