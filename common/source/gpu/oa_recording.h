/* Files of i915-perf-recorder and xe-perf-recorder: a stream, and records that describe it. */
#pragma once

#include "source/gpu/oa_decode.h"

#include <stdio.h>

/* Nothing in the file is trusted. */
struct oa_recording {
	char set[257]; /* the name of the metric set that was recorded */
	struct oa_decoder decoder;

	FILE *file;
	uint64_t offset; /* of the next record */
	bool xe;
	bool has_interval;
	bool closed; /* a timestamp record has come since the last report */
	uint8_t payload[UINT16_MAX];
};

/* Both fail with a sentence that names the byte offset. */

/* Reads as far as the description of the GPU goes. The caller keeps the file. */
MUST_CHECK int oa_recording_start(struct oa_recording *recording, FILE *file, struct error *err);

/* Returns 1 with the interval between the next pair of reports, or 0 at the end. */
MUST_CHECK int oa_recording_next(struct oa_recording *recording, struct oa_interval *out,
				 struct error *err);
