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
	NV_INSUFFICIENT_SIZE = 7,
	NV_DRIVER_NOT_LOADED = 9,
	NV_TIMEOUT = 10,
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
	NV_CLOCK_MEMORY = 2,
	NV_SENSOR_CHIP = 0,
	NV_ECC_CORRECTED = 0,
	NV_ECC_UNCORRECTED = 1,
	NV_ECC_SINCE_LOAD = 0, /* of the driver */
	NV_EVENT_XID = 0x8,
	NV_NAME_SIZE = 96,
	NV_MIG_ENABLED = 1,
	NV_GPM_VERSION = 1, /* of both its structures */
};

/* The bits that say why the clock is low, without those for idleness and for settings. */
enum {
	NV_SLOW_POWER_CAP = 0x4,
	NV_SLOW_HARDWARE = 0x8, /* for heat or power */
	NV_SLOW_HEAT_SOFTWARE = 0x20,
	NV_SLOW_HEAT_HARDWARE = 0x40,
	NV_SLOW_POWER_BRAKE = 0x80,
};

/* Ids above 250 differ between releases of the driver, so none of those may be used. */
enum {
	NV_FIELD_LINK_SENT = 138, /* KiB of payload */
	NV_FIELD_LINK_RECEIVED = 139,
	NV_TYPE_U64 = 3,
};

#define NV_ALL_LINKS 0xffffffffU

/* Percentages, and from 20 on MiB/s. */
enum {
	NV_GPM_SM_ACTIVE = 2,
	NV_GPM_SM_OCCUPANCY = 3,
	NV_GPM_TENSOR = 5,
	NV_GPM_TENSOR_FP64 = 6,
	NV_GPM_DRAM = 10,
	NV_GPM_FP64 = 11,
	NV_GPM_FP32 = 12,
	NV_GPM_PCIE_SENT = 20,
	NV_GPM_PCIE_RECEIVED = 21,
	NV_GPM_LINK_RECEIVED = 60,
	NV_GPM_LINK_SENT = 61,
};

struct nv_device;
struct nv_sample;
struct nv_event_set;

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

struct nv_temperature {
	unsigned int version, sensor;
	int celsius;
};

#define NV_TEMPERATURE_V1 ((unsigned int)sizeof(struct nv_temperature) | 1U << 24)

struct nv_field {
	unsigned int id, scope;
	long long time_us, latency_us;
	unsigned int type;
	int status;
	unsigned long long value; /* in a union, of which only NV_TYPE_U64 is read */
};

struct nv_event {
	struct nv_device *device;
	unsigned long long type, xid;
	unsigned int gpu_instance, compute_instance;
};

struct nv_process {
	unsigned int pid;
	unsigned long long bytes;
	unsigned int gpu_instance, compute_instance;
};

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
	F(nvmlDeviceGetTemperature, struct nv_device *, unsigned int, unsigned int *)              \
	F(nvmlDeviceGetTemperatureV, struct nv_device *, struct nv_temperature *)                  \
	F(nvmlDeviceGetCurrentClocksEventReasons, struct nv_device *, unsigned long long *)        \
	F(nvmlDeviceGetCurrentClocksThrottleReasons, struct nv_device *, unsigned long long *)     \
	F(nvmlDeviceGetTotalEccErrors, struct nv_device *, unsigned int, unsigned int,             \
	  unsigned long long *)                                                                    \
	F(nvmlDeviceGetFieldValues, struct nv_device *, int, struct nv_field *)                    \
	F(nvmlDeviceGetName, struct nv_device *, char *, unsigned int)                             \
	F(nvmlDeviceGetCudaComputeCapability, struct nv_device *, int *, int *)                    \
	F(nvmlDeviceGetNumGpuCores, struct nv_device *, unsigned int *)                            \
	F(nvmlDeviceGetMemoryBusWidth, struct nv_device *, unsigned int *)                         \
	F(nvmlDeviceGetComputeRunningProcesses_v3, struct nv_device *, unsigned int *,             \
	  struct nv_process *)                                                                     \
	F(nvmlDeviceGetGraphicsRunningProcesses_v3, struct nv_device *, unsigned int *,            \
	  struct nv_process *)                                                                     \
	F(nvmlDeviceGetMPSComputeRunningProcesses_v3, struct nv_device *, unsigned int *,          \
	  struct nv_process *)                                                                     \
	F(nvmlEventSetCreate, struct nv_event_set **)                                              \
	F(nvmlDeviceRegisterEvents, struct nv_device *, unsigned long long, struct nv_event_set *) \
	F(nvmlEventSetWait_v2, struct nv_event_set *, struct nv_event *, unsigned int)             \
	F(nvmlEventSetFree, struct nv_event_set *)                                                 \
	F(nvmlGpmQueryDeviceSupport, struct nv_device *, struct nv_gpm_support *)                  \
	F(nvmlGpmSampleAlloc, struct nv_sample **)                                                 \
	F(nvmlGpmSampleFree, struct nv_sample *)                                                   \
	F(nvmlGpmSampleGet, struct nv_device *, struct nv_sample *)                                \
	F(nvmlGpmMetricsGet, struct nv_gpm_request *)
