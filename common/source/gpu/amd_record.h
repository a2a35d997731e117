/* The binary record in amdgpu's file gpu_metrics: what hwtally takes from it. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define AMD_RECORD_MAX_SIZE 4096 /* as of any file in sysfs */
#define AMD_N_LINKS 8
#define AMD_N_HEAT_LIMITS 4
#define AMD_ABSENT UINT64_MAX

/* A member is AMD_ABSENT if the revision lacks it, or the firmware does not fill it. */
struct amd_record {
	uint64_t energy; /* a running total, in 2^-16 J */

	/* Whether such a limit holds the clock back at this moment: 0 or 1. */
	uint64_t power_limited, heat_limited;

	/* Totals of 32 bits: the firmware's rounds, and those in which each limit held. */
	uint64_t rounds, power_rounds, heat_rounds[AMD_N_HEAT_LIMITS];

	uint64_t received_kib[AMD_N_LINKS], sent_kib[AMD_N_LINKS]; /* over xGMI; running totals */
};

/* The bytes are not trusted. Fails with -ENOTSUP for an unknown revision, or with -EBADMSG. */
MUST_CHECK int amd_record_parse(const uint8_t *bytes, size_t size, struct amd_record *out,
				struct error *err);
