// SPDX-License-Identifier: GPL-2.0
/* The ioctls that describe a GPU: GETPARAM, the topology query, and REG_READ of the timestamp. */
#include <linux/uaccess.h>

#include "simi915.h"

#define RENDER_TIMESTAMP 0x2358
#define MAX_MASK_BYTES 128

int query_param_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	const struct platform *platform = to_card(drm)->gpu->platform;
	struct drm_i915_getparam *request = data;

	switch (request->param) {
	case I915_PARAM_CHIPSET_ID:
		return put_user(platform->pci_id, request->value);
	case I915_PARAM_REVISION:
		return put_user(platform->revision, request->value);
	case I915_PARAM_SUBSLICE_TOTAL:
		return put_user(hweight32(platform->subslice_mask), request->value);
	case I915_PARAM_EU_TOTAL:
		return put_user(platform_eus(platform), request->value);
	case I915_PARAM_CS_TIMESTAMP_FREQUENCY:
		return put_user(platform->cs_hz, request->value);
	case I915_PARAM_PERF_REVISION:
		return put_user(platform->perf_revision, request->value);
	case PARAM_OA_TIMESTAMP_FREQUENCY:
		if (platform->perf_revision > 5)
			return put_user(platform->oa_hz, request->value);
	}
	return -EINVAL;
}

/* Returns the length of the answer, which the caller may ask for with a length of 0. */
static int topology(const struct platform *platform, const struct drm_i915_query_item *item)
{
	struct drm_i915_query_topology_info __user *answer = u64_to_user_ptr(item->data_ptr);
	struct drm_i915_query_topology_info header = {
		.max_slices = platform->max_slices,
		.max_subslices = platform->max_subslices,
		.max_eus_per_subslice = platform->eus_per_subslice,
		.subslice_offset = 1,
		.subslice_stride = DIV_ROUND_UP(platform->max_subslices, 8),
		.eu_stride = platform->eus_per_subslice / 8,
	};
	u8 masks[MAX_MASK_BYTES] = { 1 };
	int mask_bytes, length;

	header.eu_offset = header.subslice_offset + header.max_slices * header.subslice_stride;
	mask_bytes = header.eu_offset + header.max_slices * header.max_subslices * header.eu_stride;
	length = sizeof(header) + mask_bytes;
	if (item->flags)
		return -EINVAL;
	if (!item->length)
		return length;
	if (item->length < length)
		return -EINVAL;

	for (u32 i = 0; i < header.max_subslices; i++) {
		if (!(platform->subslice_mask & BIT(i)))
			continue;
		masks[header.subslice_offset + i / 8] |= BIT(i % 8);
		memset(masks + header.eu_offset + i * header.eu_stride, 0xff, header.eu_stride);
	}
	if (copy_to_user(answer, &header, sizeof(header)) ||
	    copy_to_user(answer + 1, masks, mask_bytes))
		return -EFAULT;
	return length;
}

int query_items_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_i915_query *request = data;
	struct drm_i915_query_item __user *items = u64_to_user_ptr(request->items_ptr);

	if (request->flags)
		return -EINVAL;
	for (u32 i = 0; i < request->num_items; i++) {
		struct drm_i915_query_item item;
		int length = -EINVAL; /* an item's error is not the ioctl's */

		if (copy_from_user(&item, items + i, sizeof(item)))
			return -EFAULT;
		if (!item.query_id)
			return -EINVAL;
		if (item.query_id == DRM_I915_QUERY_TOPOLOGY_INFO)
			length = topology(to_card(drm)->gpu->platform, &item);
		if (put_user(length, &items[i].length))
			return -EFAULT;
	}
	return 0;
}

int query_register_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct gpu *gpu = to_card(drm)->gpu;
	struct drm_i915_reg_read *request = data;

	if ((request->offset & ~I915_REG_READ_8B_WA) != RENDER_TIMESTAMP)
		return -EINVAL;
	spin_lock_irq(&gpu->lock);
	gpu_advance(gpu);
	request->val = gpu_ticks(gpu) + gpu->timestamp_offset;
	spin_unlock_irq(&gpu->lock);
	request->val /= gpu->platform->oa_hz / gpu->platform->cs_hz;
	return 0;
}
