/* From OA reports to what was counted between each two. Streams and recordings both use it. */
#pragma once

#include "base/error.h"
#include "source/gpu/oa_platform.h"

/* All but OA_CLOCKS and OA_BUSY are sums over the EUs. */
enum oa_count {
	OA_EU_CYCLES,
	OA_EU_ACTIVE,
	OA_EU_STALL,
	OA_EU_OCCUPIED,	  /* each cycle weighted by the share of the thread slots that was filled */
	OA_STALL_REASONS, /* the first of them */
	N_OA_EU_COUNTS = OA_STALL_REASONS + N_OA_STALL_REASONS,
	OA_CLOCKS = N_OA_EU_COUNTS,
	OA_BUSY, /* clocks in which the render or a compute engine had work */
	N_OA_COUNTS
};

struct oa_interval {
	double seconds; /* if it is lost, the timestamp may have wrapped as well */
	bool lost;	/* the counts cannot be known, and are all 0 */
	uint64_t counts[N_OA_COUNTS];
};

/* The first four members describe the GPU. The rest is state, and starts as zero. */
struct oa_decoder {
	const struct oa_platform *platform;
	const struct oa_counters *counters;
	uint32_t n_eus;
	uint64_t timestamp_hz;

	bool started;
	bool interrupted; /* set it when the driver says that reports were lost */
	uint8_t previous[OA_MAX_REPORT_SIZE];
};

/* Whether a driver or a file could truly have given these. The decoder takes no others. */
bool oa_decode_can_use(uint64_t n_eus, uint64_t timestamp_hz);

static inline const struct oa_format *oa_decoder_format(const struct oa_decoder *decoder)
{
	return oa_configs[decoder->platform->live].format;
}

/* Returns false for a report that ends no interval: the first, and any that is skipped. */
bool oa_decode_report(struct oa_decoder *decoder, const uint8_t *report, struct oa_interval *out);

/* The same for the payload of a record of any type: 1, 0, or -EBADMSG for a wrong size. */
MUST_CHECK int oa_decode_record(struct oa_decoder *decoder, uint32_t type, const uint8_t *payload,
				size_t size, struct oa_interval *out);
