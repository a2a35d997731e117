/* The only DRM operations that need privilege: loading one of our configurations into a stream. */
#pragma once

#include "base/host.h"

enum oa_driver_id {
	OA_DRIVER_I915,
	OA_DRIVER_XE,
};

/* Plain data with no pointers, so that it can come from a process that is not trusted. */
struct oa_request {
	uint32_t driver;   /* enum oa_driver_id */
	uint32_t config;   /* enum oa_config_id */
	uint32_t card;	   /* the N of the GPU's /sys/class/drm/cardN */
	uint32_t exponent; /* a report comes every 2^(exponent + 1) timestamp ticks */
	uint32_t unit;	   /* xe: which OA unit */
	uint32_t poll_ns;  /* i915: how often it looks for new reports, or 0 for its default */

	/* i915 on Gen11: what all programs get while the stream is open. Otherwise 0. */
	uint32_t eus_per_subslice, slice_mask, subslice_mask;
};

/*
 * Returns a non-blocking stream of the whole GPU, or a negative errno. It refuses every value that
 * hwtally would not ask for, and leaves no configuration behind in the driver. It can wait for the
 * GPU's queued work, for seconds and past any signal.
 */
MUST_CHECK int oa_open(struct host *host, int render_fd, const struct oa_request *request);
