/* The table of platforms, and their register configurations. */
#include "source/gpu/oa_platform.h"

#include "base/alloc.h"
#include "source/gpu/drm_uapi.h"

/* The boolean registers make the unit count all the time, and report on its timer. */
static const struct oa_register gen8_boolean[] = {
	{ 0x2740, 0 }, { 0x2710, 0 },	     { 0x2714, 0x800000 },
	{ 0x2720, 0 }, { 0x2724, 0x800000 }, { 0 },
};

static const struct oa_register gen12_boolean[] = {
	{ 0xd900, 0 }, { 0xd904, 0x800000 }, { 0xd910, 0 }, { 0xd914, 0x800000 },
	{ 0xd920, 0 }, { 0xdc40, 0 },	     { 0 },
};

static const struct oa_register xe_hpg_boolean[] = {
	{ 0xd900, 0 },	      { 0xd904, 0x800000 }, { 0xd910, 0 },
	{ 0xd914, 0x800000 }, { 0xd920, 0 },	    { 0xdc40, 0 },
	{ 0xdd40, 0 },	      { 0x2b2c, 0 },	    { 0 },
};

/*
 * Flexible register n steers A(7+2n) with bits 0-11 and A(8+2n) with bits 12-23. A field is
 * event | coarse filter << 4 | fine filter << 8, and the events that we read are 4 (a pipe is
 * active), 5 (threads are loaded, but no pipe is active) and 8 (occupancy). See "Flexible EU Event
 * Counters" in volume 14 of Intel's Skylake manual. Each event is on the counter where Intel's set
 * ComputeBasic has it, so that Intel's reader can decode our reports.
 */
static const struct oa_register gen8_flex[] = {
	{ 0xe458, 0x5004 }, { 0xe558, 0x3 }, { 0xe658, 0x2001 }, { 0xe758, 0x8 }, { 0 },
};

/* The fine filters 7 to 10 each pick one EU of every four, as Intel's sets do on these parts. */
static const struct oa_register gen12_split_flex[] = {
	{ 0xe458, 0x804704 },
	{ 0xe558, 0xa04904 },
	{ 0xe658, 0x805705 },
	{ 0xe758, 0xa05905 },
	{ 0xe45c, 0x808708 },
	{ 0xe55c, 0xa08908 },
	{ 0 },
};

/* On the small Gen12 parts, Intel's Metrics Discovery does not split, though the recorder does. */
static const struct oa_register gen12_whole_flex[] = {
	{ 0xe458, 0x5004 }, { 0xe558, 0x1000 },	    { 0xe658, 0x2003 },
	{ 0xe758, 0x8 },    { 0xe65c, 0xffffffff }, { 0 },
};

static const struct oa_register xe_hpg_flex[] = {
	{ 0xe458, 0x5004 }, { 0xe558, 0x1000 }, { 0xe658, 0x3009 },
	{ 0xe758, 0x200a }, { 0xe45c, 0x6008 }, { 0 },
};

/*
 * From Xe2 on, each counter has a select register that takes an event's number, and there is no
 * mux. An event of the whole GPU is selected in three places. The events are on the counters where
 * Intel's set VectorEngineStalls has them, so that Intel's reader can decode our reports.
 */
// clang-format off
#define SELECT_AT(address, event) { address, event }, { (address) + 4, 0 }
#define SELECT(pec, event) SELECT_AT(0x13000 + 8 * (pec), event)

static const struct oa_register xe2_select[] = {
	SELECT(31, 0x605), /* active */
	SELECT(8, 0x606),  /* stall */
	SELECT(9, 0x604),  /* occupancy */
	SELECT(2, 0x61d),  /* ALUWR */
	SELECT(3, 0x61b),  /* BARRIER */
	SELECT(4, 0x620),  /* CONTROL */
	SELECT(5, 0x61a),  /* INSTFETCH */
	SELECT(6, 0x621),  /* OTHER */
	SELECT(21, 0x61f), /* PIPESTALL */
	SELECT(22, 0x628), /* PS_DEPENDENCY */
	SELECT(23, 0x61c), /* SBID */
	SELECT(24, 0x61e), /* SENDWR */
	SELECT_AT(0x13300, 0x5a00), SELECT_AT(0x13500, 0x5a00), SELECT_AT(0x13700, 0x5a00), /* busy */
	{ 0 },
};

static const unsigned int xe2_stall_reasons[N_OA_STALL_REASONS] = { 2, 3, 4, 5, 6, 21, 22, 23, 24 };

/* Here they filter PEC7 to PEC10 by the type of shader, and 0 lets all threads count. */
static const struct oa_register xe2_flex[] = { { 0xe458, 0 }, { 0xe558, 0 }, { 0 } };

static const struct oa_format a32u40 =
	{ .size = 256, .i915 = I915_FORMAT_A32U40, .xe = XE_FORMAT_OAG, .xe_recorder = 4 };
static const struct oa_format a24u40 =
	{ .size = 256, .i915 = I915_FORMAT_A24U40, .xe = XE_FORMAT_OAG, .xe_recorder = 6 };
static const struct oa_format pec64u64 =
	{ .size = OA_MAX_REPORT_SIZE, .pec = true, .xe = XE_FORMAT_PEC64U64, .xe_recorder = 11 };

#define ON(active, stall, occupancy) { { active, 1 }, { stall, 1 }, { occupancy, 1 } }
#define ON_QUARTERS { { 7, 4 }, { 11, 4 }, { 15, 4 } }
#define WITH_STALL_REASONS { { 31, 1 }, { 8, 1 }, { 9, 1 }, xe2_stall_reasons }

const struct oa_config oa_configs[N_OA_CONFIGS] = {
	[OA_CONFIG_GEN8] = { gen8_boolean, gen8_flex, &a32u40, ON(7, 8, 13) },
	[OA_CONFIG_GEN12_SPLIT] = { gen12_boolean, gen12_split_flex, &a32u40, ON_QUARTERS },
	[OA_CONFIG_GEN12_WHOLE] = { gen12_boolean, gen12_whole_flex, &a32u40, ON(7, 8, 13) },
	[OA_CONFIG_XE_HPG] = { xe_hpg_boolean, xe_hpg_flex, &a24u40, ON(7, 8, 15) },
	[OA_CONFIG_XE2] = { xe2_select, xe2_flex, &pec64u64, WITH_STALL_REASONS },
};

static const struct oa_metric_set gen8_sets[] = {
	{ "ComputeBasic", ON(7, 8, 13) }, { "RenderBasic", { { 7, 1 }, { 8, 1 } } }, { NULL },
};
static const struct oa_metric_set gen12_sets[] = {
	{ "ComputeBasic", ON_QUARTERS }, { "RenderBasic", ON_QUARTERS }, { NULL },
};
static const struct oa_metric_set xe_hpg_sets[] = {
	{ "ComputeBasic", ON(7, 8, 15) }, { "RenderBasic", ON(7, 8, 9) }, { NULL },
};
static const struct oa_metric_set xe2_sets[] = {
	{ "VectorEngineStalls", WITH_STALL_REASONS }, { "ComputeBasic", ON(4, 23, 8) },
	{ "RenderBasic", ON(24, 20, 14) }, { NULL },
};
static const struct oa_metric_set xe3_sets[] = {
	{ "VectorEngineStalls", WITH_STALL_REASONS }, { NULL },
};

#define GEN8(threads) OA_CONFIG_GEN8, gen8_sets, threads, 8
#define GEN12 OA_CONFIG_GEN12_SPLIT, gen12_sets, 7, 8
#define GEN12_SMALL OA_CONFIG_GEN12_WHOLE, gen12_sets, 7, 8
#define XE_HPG OA_CONFIG_XE_HPG, xe_hpg_sets, 8, 8
#define XE2 OA_CONFIG_XE2, xe2_sets, 8, 8
#define XE3 OA_CONFIG_XE2, xe3_sets, 10, 1
#define ID(id) { id, id }

/* The ids are those of the kernel's include/drm/intel/pciids.h. */
const struct oa_platform oa_platforms[] = {
	{ "Broadwell",     { { 0x1602, 0x163e } }, GEN8(7), 1600 },
	{ "Skylake",       { { 0x1902, 0x193d } }, GEN8(7), 1600 },
	{ "Apollo Lake",   { ID(0x0a84), { 0x1a84, 0x1a85 }, { 0x5a84, 0x5a85 } }, GEN8(6), 1600 },
	{ "Gemini Lake",   { { 0x3184, 0x3185 } }, GEN8(6), 1600 },
	{ "Kaby Lake",     { { 0x5902, 0x593b }, ID(0x87c0) }, GEN8(7), 1600 },
	{ "Coffee Lake",   { { 0x3e90, 0x3ea9 }, ID(0x87ca) }, GEN8(7), 1600 },
	{ "Comet Lake",    { { 0x9b21, 0x9bf6 } }, GEN8(7), 1600 },
	{ "Ice Lake",      { { 0x8a50, 0x8a71 } }, GEN8(7), 1600, .gen11 = true },
	{ "Elkhart Lake",  { { 0x4541, 0x4571 } }, GEN8(7), 1600, .gen11 = true },
	{ "Jasper Lake",   { { 0x4e51, 0x4e71 } }, GEN8(7), 1600, .gen11 = true },
	{ "Tiger Lake",    { { 0x9a40, 0x9af8 } }, GEN12, 2200 },
	{ "Rocket Lake",   { { 0x4c80, 0x4c9a } }, GEN12, 2200 },
	{ "DG1",           { { 0x4905, 0x4909 } }, GEN12, 2200 },
	{ "Alder Lake-P",  { { 0x4626, 0x462a }, { 0x46a0, 0x46c3 } }, GEN12, 2200 },
	{ "Raptor Lake-P", { { 0xa720, 0xa721 }, { 0xa7a0, 0xa7ad } }, GEN12, 2200 },
	{ "Alder Lake-S",  { { 0x4680, 0x4693 } }, GEN12_SMALL, 2200 },
	{ "Alder Lake-N",  { { 0x46d0, 0x46d4 } }, GEN12_SMALL, 2200 },
	{ "Raptor Lake-S", { { 0xa780, 0xa78b } }, GEN12_SMALL, 2200 },
	{ "DG2",           { { 0x5690, 0x5697 }, { 0x56a0, 0x56c2 } }, XE_HPG, 3000 },
	{ "Meteor Lake",   { ID(0x7d40), ID(0x7d45), ID(0x7d55), ID(0x7d60), ID(0x7dd5) }, XE_HPG, 3000 },
	{ "Arrow Lake",    { ID(0x7d41), ID(0x7d51), ID(0x7d67), ID(0x7dd1), ID(0xb640) }, XE_HPG, 3000 },
	{ "Lunar Lake",    { ID(0x6420), ID(0x64a0), ID(0x64b0) }, XE2, 3600 },
	{ "Battlemage",    { { 0xe202, 0xe223 } }, XE2, 3600 },
	{ "Panther Lake",  { { 0xb080, 0xb090 }, ID(0xb0a0), ID(0xb0b0) }, XE3, 3600 },
	{ "Wildcat Lake",  { { 0xfd80, 0xfd81 } }, XE3, 3600 },
	{ NULL },
};
// clang-format on

const struct oa_platform *oa_platform_find(uint32_t pci_id)
{
	for (const struct oa_platform *platform = oa_platforms; platform->name && pci_id;
	     platform++)
		for (size_t i = 0; i < ARRAY_SIZE(platform->ids); i++)
			if (pci_id >= platform->ids[i].first && pci_id <= platform->ids[i].last)
				return platform;
	return NULL;
}
