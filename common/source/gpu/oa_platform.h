/* The Intel GPUs whose OA unit hwtally can program, and the registers that it loads into each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OA_MAX_REGISTERS 32
#define OA_MAX_REPORT_SIZE 576
#define N_OA_STALL_REASONS 9

struct oa_register {
	uint32_t address, value;
};

/* A layout of reports, with its numbers in the drivers and in their recorders' files. */
struct oa_format {
	size_t size;
	bool pec; /* all fields have 64 bits, and the counters are PEC0 to PEC63, not A0 to A35 */
	uint32_t i915; /* 0 if only xe has it */
	uint32_t xe, xe_recorder;
};

/* The counters that add up to one quantity. */
struct oa_sum {
	unsigned int first, n;
};

/* Where a configuration makes the counts appear. A sum that it lacks has no counters. */
struct oa_counters {
	struct oa_sum active, stall, occupancy;
	const unsigned int *stall_reasons; /* N_OA_STALL_REASONS counters, or NULL */
};

/* Register writes. Each list ends with address 0. */
struct oa_config {
	const struct oa_register *setup; /* the boolean registers, or from Xe2 on the selects */
	const struct oa_register *flex;
	const struct oa_format *format;
	struct oa_counters counters;
};

/* One of Intel's own configurations, as its recorders name it. */
struct oa_metric_set {
	const char *name;
	struct oa_counters counters;
};

enum oa_config_id {
	OA_CONFIG_GEN8,
	OA_CONFIG_GEN12_SPLIT,
	OA_CONFIG_GEN12_WHOLE,
	OA_CONFIG_XE_HPG,
	OA_CONFIG_XE2,
	N_OA_CONFIGS
};

extern const struct oa_config oa_configs[N_OA_CONFIGS];

struct oa_platform {
	const char *name;
	struct {
		uint16_t first, last;
	} ids[5]; /* ranges of PCI device ids */
	enum oa_config_id live;
	const struct oa_metric_set *sets; /* the fullest first, and a NULL name last */
	unsigned int threads;		  /* of one EU */
	unsigned int
		slots_per_count; /* the filled thread slots that one count of occupancy means */
	unsigned int max_mhz;	 /* above that of any part, to bound how soon counters wrap */
	bool gen11;		 /* an open stream decides which subslices all programs get */
};

extern const struct oa_platform oa_platforms[]; /* ends with a NULL name */

const struct oa_platform *oa_platform_find(uint32_t pci_id); /* or NULL */
