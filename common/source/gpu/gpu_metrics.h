/* The counters that every GPU driver gives under the same names, and the metrics made of them. */
#pragma once

#include "source/scan.h"

/* Seconds with work, of the busiest engine in each interval. */
#define GPU_BUSY_COUNTER "gpu_busy_seconds"
#define GPU_CLOCK_COUNTER "gpu_clock" /* a gauge, in Hz */
#define GPU_SLEEP_COUNTER "gpu_sleep_seconds"
#define GPU_MEMORY_USED_COUNTER "gpu_memory_used"   /* a gauge, in bytes */
#define GPU_MEMORY_TOTAL_COUNTER "gpu_memory_total" /* likewise */
#define GPU_ENERGY_COUNTER "gpu_joules"
#define GPU_TEMPERATURE_COUNTER "gpu_celsius" /* a gauge */
#define GPU_ERRORS_COUNTER "gpu_ecc_errors"

/* Seconds in which the clock was held back: for any cause, and for each of two that may overlap. */
#define GPU_THROTTLED_COUNTER "gpu_throttled_seconds"
#define GPU_THROTTLED_POWER_COUNTER "gpu_throttled_power_seconds"
#define GPU_THROTTLED_HEAT_COUNTER "gpu_throttled_heat_seconds"

/* Bytes, as the GPU sees them. A link is one between GPUs. */
#define GPU_PCIE_RECEIVE_COUNTER "gpu_pcie_received"
#define GPU_PCIE_TRANSMIT_COUNTER "gpu_pcie_sent"
#define GPU_LINK_RECEIVE_COUNTER "gpu_link_received"
#define GPU_LINK_TRANSMIT_COUNTER "gpu_link_sent"

/* In the numbering of Intel's drivers. */
enum gpu_engine_class {
	GPU_RENDER,
	GPU_COPY,
	GPU_VIDEO,
	GPU_VIDEO_ENHANCE,
	GPU_COMPUTE,
	N_GPU_ENGINE_CLASSES
};

/* The counter is in seconds with work, as a mean over the engines of the class. */
extern const struct gpu_engine_class_names {
	const char *prose, *counter;
} gpu_engine_classes[N_GPU_ENGINE_CLASSES];

/* In the order of enum oa_count. */
extern const char *const gpu_eu_counters[4];

/*
 * The stall reasons in that order too, and then their divisor: the cycles of those EUs that count
 * reasons, which on a node with an older GPU as well are not all.
 */
extern const char *const gpu_stall_reason_counters[10];

/* Gives a formula to each GPU metric that has its counters in the layout. */
void gpu_metrics_define(struct layout *layout);

/* A shape with one row, for the GPU of that number. */
struct shape *gpu_shape_new(int id);

/* The close of a source that owns nothing but its own memory. */
void gpu_source_free(struct source *source);

/* Takes over a shape whose counters that GPU cannot give, so that its metrics show the reason. */
PRINTF_LIKE(4, 5)
void gpu_add_missing(struct scan *scan, struct shape *shape, enum reason reason,
		     const char *sentence, ...);
