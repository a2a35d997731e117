// SPDX-License-Identifier: GPL-2.0
/*
 * PERF_OPEN: its properties and refusals, in the real driver's order, and the sysctls behind them.
 * Only system-wide streams of the render engine, in the platform's 256-byte format, are simulated.
 */
#include <linux/delay.h>
#include <linux/sysctl.h>
#include <linux/uaccess.h>

#include "simi915.h"

#define KNOWN_FLAGS                                                                                \
	(I915_PERF_FLAG_FD_CLOEXEC | I915_PERF_FLAG_FD_NONBLOCK | I915_PERF_FLAG_DISABLED)
#define MAX_EXPONENT 31
#define MIN_POLL_NS (100 * NSEC_PER_USEC)
#define DEFAULT_POLL_NS (5 * NSEC_PER_MSEC)

/* From revision 6 on. */
enum {
	PROP_ENGINE_CLASS = 9,
	PROP_ENGINE_INSTANCE,
	PROPS
};

struct properties {
	unsigned long given;
	u64 values[PROPS];
};

static int paranoid = 1, max_sample_rate = 100000;

#define SYSCTL(name, variable, maximum)                                                            \
	{                                                                                          \
		.procname = name, .data = &variable, .maxlen = sizeof(int), .mode = 0644,          \
		.proc_handler = proc_dointvec_minmax, .extra1 = SYSCTL_ZERO, .extra2 = maximum     \
	}

static struct ctl_table sysctls[] = {
	SYSCTL("perf_stream_paranoid", paranoid, SYSCTL_ONE),
	SYSCTL("oa_max_sample_rate", max_sample_rate, SYSCTL_INT_MAX),
#ifndef register_sysctl /* where it is a macro, it takes the size and refuses an empty entry */
	{},
#endif
};

int open_register_sysctls(void)
{
	return register_sysctl("dev/i915", sysctls) ? 0 : -ENOMEM;
}

bool open_is_allowed(void)
{
	return !paranoid || perfmon_capable();
}

static int check_property(const struct platform *platform, u64 key, u64 value)
{
	switch (key) {
	case DRM_I915_PERF_PROP_OA_METRICS_SET:
		return value ? 0 : -EINVAL;
	case DRM_I915_PERF_PROP_OA_FORMAT:
		return value == platform->format ? 0 : -EINVAL;
	case DRM_I915_PERF_PROP_OA_EXPONENT:
		if (value > MAX_EXPONENT)
			return -EINVAL;
		if (platform->oa_hz / (2ULL << value) > max_sample_rate && !perfmon_capable())
			return -EACCES;
		return 0;
	case DRM_I915_PERF_PROP_GLOBAL_SSEU:
		return platform->has_global_sseu ? 0 : -ENODEV;
	case DRM_I915_PERF_PROP_POLL_OA_PERIOD:
		return value >= MIN_POLL_NS ? 0 : -EINVAL;
	case DRM_I915_PERF_PROP_HOLD_PREEMPTION: /* needs a context */
	case PROP_ENGINE_CLASS:
	case PROP_ENGINE_INSTANCE:
		return value ? -EINVAL : 0;
	}
	return 0;
}

static int read_properties(const struct platform *platform,
			   const struct drm_i915_perf_open_param *request, struct properties *out)
{
	u64 __user *pairs = u64_to_user_ptr(request->properties_ptr);
	u32 keys = platform->perf_revision > 5 ? PROPS : PROP_ENGINE_CLASS;

	if (request->flags & ~KNOWN_FLAGS || !request->num_properties ||
	    request->num_properties >= keys)
		return -EINVAL;
	for (u32 i = 0; i < request->num_properties; i++) {
		u64 key, value;
		int status;

		if (get_user(key, pairs + 2 * i) || get_user(value, pairs + 2 * i + 1))
			return -EFAULT;
		status = key && key < keys ? check_property(platform, key, value) : -EINVAL;
		if (status)
			return status;
		out->given |= BIT(key);
		out->values[key] = value;
	}
	if (!(out->given & BIT(PROP_ENGINE_CLASS)) != !(out->given & BIT(PROP_ENGINE_INSTANCE)))
		return -EINVAL;
	return 0;
}

static int check_and_open(struct card *card, const struct properties *properties, u32 flags)
{
	const u64 *values = properties->values;
	struct stream_request request = {
		.flags = flags,
		.poll_ns = values[DRM_I915_PERF_PROP_POLL_OA_PERIOD] ?: DEFAULT_POLL_NS,
	};
	struct gpu *gpu = card->gpu;
	int fd;

	if (properties->given & BIT(DRM_I915_PERF_PROP_CTX_HANDLE))
		return -ENOENT; /* there are no contexts */
	if (!open_is_allowed())
		return -EACCES;
	if (!values[DRM_I915_PERF_PROP_SAMPLE_OA])
		return -EINVAL;
	if (READ_ONCE(gpu->unit))
		return -EBUSY;
	if (!values[DRM_I915_PERF_PROP_OA_FORMAT] ||
	    config_find(card, values[DRM_I915_PERF_PROP_OA_METRICS_SET], &request.config))
		return -EINVAL;
	if (properties->given & BIT(DRM_I915_PERF_PROP_OA_EXPONENT))
		request.period = 2ULL << values[DRM_I915_PERF_PROP_OA_EXPONENT];

	/* The real driver waits behind the GPU's queued work, and no signal ends that. */
	WRITE_ONCE(gpu->opening, true);
	ssleep(READ_ONCE(gpu->open_seconds));
	fd = stream_create(card, &request);
	WRITE_ONCE(gpu->opening, false);
	return fd;
}

int open_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	const struct drm_i915_perf_open_param *request = data;
	struct card *card = to_card(drm);
	struct properties properties = {};
	int status = read_properties(card->gpu->platform, request, &properties);

	if (status)
		return status;
	mutex_lock(&card->stream_lock);
	status = check_and_open(card, &properties, request->flags);
	mutex_unlock(&card->stream_lock);
	return status;
}
