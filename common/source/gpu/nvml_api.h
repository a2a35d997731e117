/*
 * The part of the interface of libnvidia-ml.so.1 that hwtally uses, so that the build needs nothing
 * from NVIDIA. tests/hardware/nvml_layout.c compares all of it with the toolkit's header.
 */
#pragma once

#define NVML_LIBRARY "libnvidia-ml.so.1"

/* What its functions return. */
enum {
	NV_OK = 0,
	NV_UNINITIALIZED = 1,
	NV_NOT_SUPPORTED = 3,
	NV_NO_PERMISSION = 4,
	NV_NOT_FOUND = 6,
	NV_DRIVER_NOT_LOADED = 9,
	NV_LIBRARY_NOT_FOUND = 12,
	NV_FUNCTION_NOT_FOUND = 13,
	NV_GPU_IS_LOST = 15,
	NV_RESET_REQUIRED = 16,
	NV_OPERATING_SYSTEM = 17,
	NV_DRIVER_MISMATCH = 18,
	NV_IN_USE = 19,
	NV_ARGUMENT_MISMATCH = 25,
	NV_UNKNOWN = 999,
};

enum {
	NV_CLOCK_SM = 1,
	NV_MIG_ENABLED = 1,
	NV_GPM_VERSION = 1, /* of both its structures */
};

/* Each is a percentage. */
enum {
	NV_GPM_SM_ACTIVE = 2,
	NV_GPM_SM_OCCUPANCY = 3,
	NV_GPM_TENSOR = 5,
	NV_GPM_DRAM = 10,
	NV_GPM_FP64 = 11,
	NV_GPM_FP32 = 12,
};

struct nv_device;
struct nv_sample;

struct nv_utilization {
	unsigned int gpu, memory; /* percent */
};

struct nv_memory {
	unsigned long long total, free, used;
};

struct nv_memory_v2 {
	unsigned int version;
	unsigned long long total, reserved, free, used;
};

#define NV_MEMORY_V2 ((unsigned int)sizeof(struct nv_memory_v2) | 2U << 24)

struct nv_gpm_support {
	unsigned int version, supported;
};

struct nv_gpm_metric {
	unsigned int id;
	int status;
	double value;
	char *short_name, *long_name, *unit;
};

/* The array grows from release to release under one version number, so this one is generous. */
struct nv_gpm_request {
	unsigned int version, n_metrics;
	struct nv_sample *earlier, *later;
	struct nv_gpm_metric metrics[1024];
};

/* F(name, parameters...). Each returns one of the codes above. */
#define NVML_FUNCTIONS(F)                                                                          \
	F(nvmlInit_v2, void)                                                                       \
	F(nvmlShutdown, void)                                                                      \
	F(nvmlDeviceGetHandleByPciBusId_v2, const char *, struct nv_device **)                     \
	F(nvmlDeviceGetMigMode, struct nv_device *, unsigned int *, unsigned int *)                \
	F(nvmlDeviceGetUtilizationRates, struct nv_device *, struct nv_utilization *)              \
	F(nvmlDeviceGetClockInfo, struct nv_device *, unsigned int, unsigned int *)                \
	F(nvmlDeviceGetMemoryInfo, struct nv_device *, struct nv_memory *)                         \
	F(nvmlDeviceGetMemoryInfo_v2, struct nv_device *, struct nv_memory_v2 *)                   \
	F(nvmlDeviceGetPowerUsage, struct nv_device *, unsigned int *)                             \
	F(nvmlGpmQueryDeviceSupport, struct nv_device *, struct nv_gpm_support *)                  \
	F(nvmlGpmSampleAlloc, struct nv_sample **)                                                 \
	F(nvmlGpmSampleFree, struct nv_sample *)                                                   \
	F(nvmlGpmSampleGet, struct nv_device *, struct nv_sample *)                                \
	F(nvmlGpmMetricsGet, struct nv_gpm_request *)
