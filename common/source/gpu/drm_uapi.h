/*
 * The part of the i915 and xe kernel interfaces that hwtally uses. Distributions' headers lack
 * much of it. Each structure names its original in include/uapi/drm.
 */
#pragma once

#include <linux/ioctl.h>
#include <stdint.h>

#define DRM_UUID_SIZE 36 /* with no terminator */
#define DRM_ENOTSUPP 524 /* the kernel's own errno, which i915 lets out */

static inline uint64_t drm_pointer(const void *pointer)
{
	return (uintptr_t)pointer;
}

/* drm_i915_getparam */
struct i915_getparam {
	int32_t param;
	int32_t *value;
};

enum {
	I915_PARAM_PCI_ID = 4,
	I915_PARAM_CS_TIMESTAMP_HZ = 51,
	I915_PARAM_PERF_REVISION = 54,
	I915_PARAM_OA_TIMESTAMP_HZ = 57,
};

/* drm_i915_query */
struct i915_query {
	uint32_t n_items, flags;
	uint64_t items;
};

/* drm_i915_query_item */
struct i915_query_item {
	uint64_t id;
	int32_t length; /* or a negative errno */
	uint32_t flags;
	uint64_t data;
};

#define I915_QUERY_TOPOLOGY 1

/* drm_i915_query_topology_info. Bit masks follow, and the offsets count from their start. */
struct i915_topology {
	uint16_t flags, max_slices, max_subslices, max_eus;
	uint16_t subslice_offset, subslice_stride, eu_offset, eu_stride;
};

/* drm_i915_perf_oa_config */
struct i915_oa_config {
	char uuid[DRM_UUID_SIZE];
	uint32_t n_mux, n_boolean, n_flex;
	uint64_t mux, boolean, flex;
};

/* drm_i915_perf_open_param */
struct i915_perf_open {
	uint32_t flags, n_properties;
	uint64_t properties;
};

#define I915_PERF_CLOEXEC 1
#define I915_PERF_NONBLOCK 2

enum {
	I915_PROPERTY_SAMPLE = 2,
	I915_PROPERTY_CONFIG = 3,
	I915_PROPERTY_FORMAT = 4,
	I915_PROPERTY_EXPONENT = 5,
	I915_PROPERTY_GLOBAL_SSEU = 7, /* from perf revision 4 */
	I915_PROPERTY_POLL_PERIOD = 8, /* from perf revision 5 */
};

enum {
	I915_FORMAT_A32U40 = 10,
	I915_FORMAT_A24U40 = 12,
};

/* drm_i915_gem_context_param_sseu */
struct i915_sseu {
	uint16_t engine_class, engine_instance;
	uint32_t flags;
	uint64_t slice_mask, subslice_mask;
	uint16_t min_eus, max_eus;
	uint32_t reserved;
};

/* drm_i915_perf_record_header */
struct i915_record {
	uint32_t type;
	uint16_t pad, size; /* with this header */
};

enum {
	I915_RECORD_SAMPLE = 1,
	I915_RECORD_REPORT_LOST = 2,
	I915_RECORD_BUFFER_LOST = 3,
};

#define I915_IOCTL_GETPARAM _IOWR('d', 0x46, struct i915_getparam)
#define I915_IOCTL_PERF_OPEN _IOW('d', 0x76, struct i915_perf_open)
#define I915_IOCTL_PERF_ADD_CONFIG _IOW('d', 0x77, struct i915_oa_config)
#define I915_IOCTL_PERF_REMOVE_CONFIG _IOW('d', 0x78, uint64_t)
#define I915_IOCTL_QUERY _IOWR('d', 0x79, struct i915_query)

/* drm_xe_device_query */
struct xe_query {
	uint64_t extensions;
	uint32_t id, size;
	uint64_t data, reserved[2];
};

enum {
	XE_QUERY_CONFIG = 2,
	XE_QUERY_TOPOLOGY = 5,
	XE_QUERY_OA_UNITS = 8,
};

/* The start of drm_xe_query_config. */
struct xe_config {
	uint32_t n_params, pad;
	uint64_t revision_and_pci_id;
};

/* drm_xe_query_topology_mask, which its bytes follow. */
struct xe_topology_mask {
	uint16_t gt, type;
	uint32_t n_bytes;
};

enum {
	XE_MASK_GEOMETRY_DSS = 1,
	XE_MASK_COMPUTE_DSS = 2,
	XE_MASK_EUS = 4,
	XE_MASK_SIMD16_EUS = 5,
};

/* drm_xe_query_oa_units, which the units follow. */
struct xe_oa_units {
	uint64_t extensions;
	uint32_t n_units, pad;
};

/* drm_xe_oa_unit, which its engines follow. */
struct xe_oa_unit {
	uint64_t extensions;
	uint32_t id, type;
	uint64_t capabilities, timestamp_hz, reserved[4], n_engines;
};

#define XE_OA_UNIT_OAG 0
#define XE_ENGINE_SIZE 8

/* drm_xe_observation_param */
struct xe_observation {
	uint64_t extensions, type, op, param;
};

enum {
	XE_OBSERVATION_OPEN = 0,
	XE_OBSERVATION_ADD_CONFIG = 1,
	XE_OBSERVATION_REMOVE_CONFIG = 2,
};

/* drm_xe_oa_config */
struct xe_oa_config {
	uint64_t extensions;
	char uuid[DRM_UUID_SIZE];
	uint32_t n_registers;
	uint64_t registers;
};

/* drm_xe_ext_set_property */
struct xe_property {
	uint64_t next;
	uint32_t extension, pad, key, pad2;
	uint64_t value, reserved[2];
};

enum {
	XE_PROPERTY_UNIT = 1,
	XE_PROPERTY_SAMPLE = 2,
	XE_PROPERTY_CONFIG = 3,
	XE_PROPERTY_FORMAT = 4,
	XE_PROPERTY_EXPONENT = 5,
};

#define XE_FORMAT_OAG 0x500 /* both of i915's formats, whichever the part has */
#define XE_FORMAT_PEC64U64 0x10105

/* drm_xe_oa_stream_status */
struct xe_oa_status {
	uint64_t extensions, status, reserved[3];
};

#define XE_STATUS_REPORT_LOST 1
#define XE_STATUS_BUFFER_OVERFLOW 2

#define XE_IOCTL_QUERY _IOWR('d', 0x40, struct xe_query)
#define XE_IOCTL_OBSERVATION _IOW('d', 0x4b, struct xe_observation)
#define XE_IOCTL_OA_STATUS _IO('i', 3)
