/* What differs between i915 and xe in finding out about the OA unit and reading its stream. */
#pragma once

#include "source/gpu/oa_decode.h"
#include "source/gpu/oa_open.h"

/* What the driver says about its GPU. */
struct oa_gpu_info {
	uint32_t pci_id, n_eus;
	uint64_t timestamp_hz;
	uint32_t unit;	       /* xe */
	int32_t perf_revision; /* i915, as are the rest */
	uint32_t eus_per_subslice, slice_mask, subslice_mask;
};

/* The intervals of one read. */
struct oa_batch {
	double seconds, lost_seconds;
	uint64_t counts[N_OA_EU_COUNTS];
};

struct oa_driver {
	enum oa_driver_id id;
	const char *paranoid; /* the sysctl that keeps streams from ordinary users */

	/* Fills info, which starts as 0. It needs no privilege. Returns 0 or a negative errno. */
	int (*probe)(struct host *host, int render_fd, struct oa_gpu_info *info);

	/* Adds one read to batch. Returns 0, -EAGAIN if there is no more yet, or another errno. */
	int (*read)(struct host *host, int stream_fd, struct oa_decoder *decoder,
		    struct oa_batch *batch);
};

extern const struct oa_driver oa_i915, oa_xe;

#define OA_READ_SIZE 8192
#define OA_MAX_REPLY_SIZE 65536

static inline void oa_batch_add(struct oa_batch *batch, const struct oa_interval *interval)
{
	*(interval->lost ? &batch->lost_seconds : &batch->seconds) += interval->seconds;
	for (size_t i = 0; i < N_OA_EU_COUNTS; i++)
		batch->counts[i] += interval->counts[i];
}

/* Takes the EU count and the masks from i915's topology reply, which is not trusted. */
MUST_CHECK int oa_i915_parse_topology(const uint8_t *reply, size_t size, struct oa_gpu_info *info);
