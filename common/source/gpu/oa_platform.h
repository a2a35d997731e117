/* The Intel GPUs whose OA unit hwtally can program, and the registers that it loads into each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OA_MAX_REGISTERS 16

struct oa_register {
	uint32_t address, value;
};

/* The A counters that add up to one quantity. */
struct oa_sum {
	unsigned int first, n;
};

/* Register writes, and where they make the counts appear. Each list ends with address 0. */
struct oa_config {
	const struct oa_register *boolean, *flex;
	uint32_t format; /* i915's number for the report layout */
	struct oa_sum active, stall, occupancy;
};

enum oa_config_id {
	OA_CONFIG_GEN8,
	OA_CONFIG_GEN12_SPLIT,
	OA_CONFIG_GEN12_WHOLE,
	OA_CONFIG_XE_HPG,
	N_OA_CONFIGS
};

extern const struct oa_config oa_configs[N_OA_CONFIGS];

struct oa_platform {
	const char *name;
	struct {
		uint16_t first, last;
	} ids[5]; /* ranges of PCI device ids */
	enum oa_config_id live;
	enum oa_config_id recorded; /* has the counters of the recorder's set ComputeBasic */
	unsigned int threads;	    /* of one EU */
	unsigned int max_mhz;	    /* above that of any part, to bound how soon counters wrap */
	bool gen11;		    /* an open stream decides which subslices all programs get */
};

extern const struct oa_platform oa_platforms[]; /* ends with a NULL name */

const struct oa_platform *oa_platform_find(uint32_t pci_id); /* or NULL */
