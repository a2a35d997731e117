// SPDX-License-Identifier: GPL-2.0
/*
 * The simulated parts. The addresses that a configuration may write are those of i915_perf.c.
 * Tiger Lake and DG2 have subslices fused off, so that the EU count has to be asked for.
 */
#include "simi915.h"

static const struct addresses gen9_mux[] = {
	{ 0x0d00, 0x0d2c }, { 0x20cc, 0x20cc }, { 0x91b8, 0x91cc },
	{ 0x9800, 0x9888 }, { 0xe180, 0xe180 }, {},
};

static const struct addresses gen9_boolean[] = {
	{ 0x2710, 0x272c },
	{ 0x2740, 0x275c },
	{ 0x2770, 0x27ac },
	{},
};

static const struct addresses gen12_mux[] = {
	{ 0x0d00, 0x0d04 }, { 0x0d0c, 0x0d2c }, { 0x20cc, 0x20cc },
	{ 0x9840, 0x9840 }, { 0x9884, 0x9888 }, {},
};

static const struct addresses gen12_boolean[] = {
	{ 0x2b2c, 0x2b2c },
	{ 0xd900, 0xd97c },
	{ 0xdc00, 0xdc44 },
	{},
};

static const struct addresses dg2_boolean[] = {
	{ 0x2b2c, 0x2b2c }, { 0xd900, 0xd97c }, { 0xdc00, 0xdc48 }, { 0xdd00, 0xdd48 }, {},
};

#define BASIC_ENGINES (BIT(RCS0) | BIT(BCS0) | BIT(VCS0) | BIT(VECS0))

/* Skylake answers as under Linux 6.1, the others as under a later kernel. */
const struct platform platforms[PLATFORMS] = {
	[SKL] = {
		.name = "skl", /* HD Graphics 530, 24 EUs */
		.pci_id = 0x1912, .revision = 6, .perf_revision = 5,
		.cs_hz = 12000000, .oa_hz = 12000000, .max_mhz = 1150,
		.max_slices = 3, .max_subslices = 4, .subslice_mask = 0x7,
		.eus_per_subslice = 8, .threads_per_eu = 7,
		.engines = BASIC_ENGINES, .compute_engine = RCS0,
		.format = I915_OA_FORMAT_A32u40_A4u32_B8_C8, .has_global_sseu = true,
		.mux = gen9_mux, .boolean = gen9_boolean,
	},
	[TGL] = {
		.name = "tgl", /* Iris Xe, 80 EUs */
		.pci_id = 0x9a49, .revision = 1, .perf_revision = 7,
		.cs_hz = 19200000, .oa_hz = 19200000, .max_mhz = 1300,
		.max_slices = 1, .max_subslices = 6, .subslice_mask = 0x3b,
		.eus_per_subslice = 16, .threads_per_eu = 7,
		.engines = BASIC_ENGINES | BIT(VCS1), .compute_engine = RCS0,
		.format = I915_OA_FORMAT_A32u40_A4u32_B8_C8, .has_global_sseu = true,
		.counts_by_quarter = true,
		.mux = gen12_mux, .boolean = gen12_boolean,
	},
	[DG2] = {
		.name = "dg2", /* Arc A750, 448 EUs */
		.pci_id = 0x56a1, .revision = 8, .perf_revision = 7,
		.cs_hz = 19200000, .oa_hz = 38400000, .max_mhz = 2400,
		.max_slices = 1, .max_subslices = 32, .subslice_mask = 0xfffff0ff,
		.eus_per_subslice = 16, .threads_per_eu = 8,
		.engines = BASIC_ENGINES | BIT(VCS1) | BIT(VECS1) | BIT(CCS0), .compute_engine = CCS0,
		.format = FORMAT_A24U40,
		.mux = gen12_mux, .boolean = dg2_boolean,
	},
};

u32 platform_eus(const struct platform *platform)
{
	return hweight32(platform->subslice_mask) * platform->eus_per_subslice;
}
