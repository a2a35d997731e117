/* Compares our declarations of NVML with NVIDIA's own. It compiles only if they agree. */
#include "source/gpu/nvml_api.h"

#include <stddef.h>
#include <stdio.h>

#if __has_include(<nvml.h>)
#include <nvml.h>

/* The older calls are for older drivers. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours " is not " #theirs)
#define MEMBER(ours, member, theirs, their_member)                                                 \
	SAME(offsetof(struct ours, member), offsetof(theirs, their_member));                       \
	SAME(sizeof(((struct ours *)0)->member), sizeof(((theirs *)0)->their_member))

SAME(NV_OK, NVML_SUCCESS);
SAME(NV_UNINITIALIZED, NVML_ERROR_UNINITIALIZED);
SAME(NV_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NV_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NV_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NV_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NV_LIBRARY_NOT_FOUND, NVML_ERROR_LIBRARY_NOT_FOUND);
SAME(NV_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NV_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NV_RESET_REQUIRED, NVML_ERROR_RESET_REQUIRED);
SAME(NV_OPERATING_SYSTEM, NVML_ERROR_OPERATING_SYSTEM);
SAME(NV_DRIVER_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
SAME(NV_IN_USE, NVML_ERROR_IN_USE);
SAME(NV_ARGUMENT_MISMATCH, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
SAME(NV_UNKNOWN, NVML_ERROR_UNKNOWN);
SAME(NV_CLOCK_SM, NVML_CLOCK_SM);
SAME(NV_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE);
SAME(NV_MEMORY_V2, nvmlMemory_v2);
SAME(NV_GPM_VERSION, NVML_GPM_METRICS_GET_VERSION);
SAME(NV_GPM_VERSION, NVML_GPM_SUPPORT_VERSION);
SAME(NV_GPM_SM_ACTIVE, NVML_GPM_METRIC_SM_UTIL);
SAME(NV_GPM_SM_OCCUPANCY, NVML_GPM_METRIC_SM_OCCUPANCY);
SAME(NV_GPM_TENSOR, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
SAME(NV_GPM_DRAM, NVML_GPM_METRIC_DRAM_BW_UTIL);
SAME(NV_GPM_FP64, NVML_GPM_METRIC_FP64_UTIL);
SAME(NV_GPM_FP32, NVML_GPM_METRIC_FP32_UTIL);
SAME(NV_INSUFFICIENT_SIZE, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NV_TIMEOUT, NVML_ERROR_TIMEOUT);
SAME(NV_CLOCK_MEMORY, NVML_CLOCK_MEM);
SAME(NV_SENSOR_CHIP, NVML_TEMPERATURE_GPU);
SAME(NV_TEMPERATURE_V1, nvmlTemperature_v1);
SAME(NV_ECC_CORRECTED, NVML_MEMORY_ERROR_TYPE_CORRECTED);
SAME(NV_ECC_UNCORRECTED, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
SAME(NV_ECC_SINCE_LOAD, NVML_VOLATILE_ECC);
SAME(NV_EVENT_XID, nvmlEventTypeXidCriticalError);
SAME(NV_NAME_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NV_SLOW_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME(NV_SLOW_HARDWARE, nvmlClocksThrottleReasonHwSlowdown);
SAME(NV_SLOW_HEAT_SOFTWARE, nvmlClocksEventReasonSwThermalSlowdown);
SAME(NV_SLOW_HEAT_HARDWARE, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(NV_SLOW_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME(NV_FIELD_LINK_SENT, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX);
SAME(NV_FIELD_LINK_RECEIVED, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX);
SAME(NV_TYPE_U64, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME(NV_GPM_TENSOR_FP64, NVML_GPM_METRIC_DFMA_TENSOR_UTIL);
SAME(NV_GPM_PCIE_SENT, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
SAME(NV_GPM_PCIE_RECEIVED, NVML_GPM_METRIC_PCIE_RX_PER_SEC);
SAME(NV_GPM_LINK_RECEIVED, NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC);
SAME(NV_GPM_LINK_SENT, NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC);

SAME(sizeof(int), sizeof(nvmlReturn_t));
SAME(sizeof(struct nv_utilization), sizeof(nvmlUtilization_t));
MEMBER(nv_utilization, gpu, nvmlUtilization_t, gpu);
SAME(sizeof(struct nv_memory), sizeof(nvmlMemory_t));
MEMBER(nv_memory, used, nvmlMemory_t, used);
SAME(sizeof(struct nv_memory_v2), sizeof(nvmlMemory_v2_t));
MEMBER(nv_memory_v2, version, nvmlMemory_v2_t, version);
MEMBER(nv_memory_v2, used, nvmlMemory_v2_t, used);
MEMBER(nv_memory, total, nvmlMemory_t, total);
MEMBER(nv_memory_v2, total, nvmlMemory_v2_t, total);
SAME(sizeof(struct nv_temperature), sizeof(nvmlTemperature_t));
MEMBER(nv_temperature, version, nvmlTemperature_t, version);
MEMBER(nv_temperature, sensor, nvmlTemperature_t, sensorType);
MEMBER(nv_temperature, celsius, nvmlTemperature_t, temperature);
SAME(sizeof(struct nv_field), sizeof(nvmlFieldValue_t));
MEMBER(nv_field, id, nvmlFieldValue_t, fieldId);
MEMBER(nv_field, scope, nvmlFieldValue_t, scopeId);
MEMBER(nv_field, type, nvmlFieldValue_t, valueType);
MEMBER(nv_field, status, nvmlFieldValue_t, nvmlReturn);
MEMBER(nv_field, value, nvmlFieldValue_t, value.ullVal);
SAME(sizeof(struct nv_event), sizeof(nvmlEventData_t));
MEMBER(nv_event, type, nvmlEventData_t, eventType);
MEMBER(nv_event, xid, nvmlEventData_t, eventData);
SAME(sizeof(struct nv_process), sizeof(nvmlProcessInfo_t));
MEMBER(nv_process, pid, nvmlProcessInfo_t, pid);
SAME(sizeof(struct nv_gpm_support), sizeof(nvmlGpmSupport_t));
MEMBER(nv_gpm_support, version, nvmlGpmSupport_t, version);
MEMBER(nv_gpm_support, supported, nvmlGpmSupport_t, isSupportedDevice);
SAME(sizeof(struct nv_gpm_metric), sizeof(nvmlGpmMetric_t));
MEMBER(nv_gpm_metric, id, nvmlGpmMetric_t, metricId);
MEMBER(nv_gpm_metric, status, nvmlGpmMetric_t, nvmlReturn);
MEMBER(nv_gpm_metric, value, nvmlGpmMetric_t, value);
MEMBER(nv_gpm_request, version, nvmlGpmMetricsGet_t, version);
MEMBER(nv_gpm_request, n_metrics, nvmlGpmMetricsGet_t, numMetrics);
MEMBER(nv_gpm_request, earlier, nvmlGpmMetricsGet_t, sample1);
MEMBER(nv_gpm_request, later, nvmlGpmMetricsGet_t, sample2);
MEMBER(nv_gpm_request, metrics[0], nvmlGpmMetricsGet_t, metrics[0]);
_Static_assert(sizeof(struct nv_gpm_request) >= sizeof(nvmlGpmMetricsGet_t), "too few metrics");

/* With their types in place of ours, each prototype must be theirs. */
#define struct
#define nv_device __typeof__(*(nvmlDevice_t)0)
#define nv_sample __typeof__(*(nvmlGpmSample_t)0)
#define nv_event_set __typeof__(*(nvmlEventSet_t)0)
#define nv_temperature nvmlTemperature_t
#define nv_field nvmlFieldValue_t
#define nv_event nvmlEventData_t
#define nv_process nvmlProcessInfo_t
#define nv_utilization nvmlUtilization_t
#define nv_memory nvmlMemory_t
#define nv_memory_v2 nvmlMemory_v2_t
#define nv_gpm_support nvmlGpmSupport_t
#define nv_gpm_request nvmlGpmMetricsGet_t
#define PROTOTYPE(name, ...)                                                                       \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), nvmlReturn_t(__VA_ARGS__)),  \
		       #name);
NVML_FUNCTIONS(PROTOTYPE)

int main(void)
{
	return printf("agrees with the header of NVML %d\n", NVML_API_VERSION) < 0;
}
#else
int main(void)
{
	puts("there is no nvml.h; set CUDA_HOME, or add its folder to CPATH");
	return 77;
}
#endif
