/* The formulas of the GPU metrics. */
#include "source/gpu/gpu_metrics.h"

const struct gpu_engine_class_names gpu_engine_classes[N_GPU_ENGINE_CLASSES] = {
	[GPU_RENDER] = { "render", "gpu_render_seconds" },
	[GPU_COPY] = { "copy", "gpu_copy_seconds" },
	[GPU_VIDEO] = { "video", "gpu_video_seconds" },
	[GPU_VIDEO_ENHANCE] = { "video enhancement", "gpu_video_enhance_seconds" },
	[GPU_COMPUTE] = { "compute", "gpu_compute_seconds" },
};

const char *const gpu_eu_counters[4] = {
	"gpu_eu_cycles",
	"gpu_eu_active_cycles",
	"gpu_eu_stalled_cycles",
	"gpu_eu_occupied_cycles",
};

#define REASON_CYCLES "gpu_eu_reason_cycles"
#define STALLED_ON(reason) "gpu_eu_" reason "_cycles"

const char *const gpu_stall_reason_counters[10] = {
	STALLED_ON("aluwr"),	     STALLED_ON("barrier"),
	STALLED_ON("control"),	     STALLED_ON("instfetch"),
	STALLED_ON("other"),	     STALLED_ON("pipestall"),
	STALLED_ON("ps_dependency"), STALLED_ON("sbid"),
	STALLED_ON("sendwr"),	     REASON_CYCLES,
};

#define STALL_REASON(reason)                                                                       \
	"gpu.eu_stall_" reason, REASON_CYCLES, STALLED_ON(reason) " / " REASON_CYCLES

/* An EU is active, stalled or idle, and never two of them. */
#define OVERFULL "gpu_eu_active_cycles + gpu_eu_stalled_cycles > 1.02 * gpu_eu_cycles"
#define MEAN_OF(counter) counter, "avg(" counter ")"
#define SUM_OF(counter) counter, counter

static const struct gpu_formula {
	const char *metric;
	const char *counter; /* one that it needs; the others come with it */
	const char *formula, *implausible;
} formulas[] = {
	{ "gpu.busy", MEAN_OF(GPU_BUSY_COUNTER) },
	{ "gpu.frequency", MEAN_OF(GPU_CLOCK_COUNTER) },
	{ "gpu.sleep", MEAN_OF(GPU_SLEEP_COUNTER) },
	{ "gpu.render_busy", MEAN_OF("gpu_render_seconds") },
	{ "gpu.compute_busy", MEAN_OF("gpu_compute_seconds") },
	{ "gpu.copy_busy", MEAN_OF("gpu_copy_seconds") },
	{ "gpu.video_busy", MEAN_OF("gpu_video_seconds") },
	{ "gpu.video_enhance_busy", MEAN_OF("gpu_video_enhance_seconds") },
	{ "gpu.eu_active", "gpu_eu_cycles", "gpu_eu_active_cycles / gpu_eu_cycles", OVERFULL },
	{ "gpu.eu_stall", "gpu_eu_cycles", "gpu_eu_stalled_cycles / gpu_eu_cycles", OVERFULL },
	{ "gpu.eu_idle", "gpu_eu_cycles",
	  "1 - (gpu_eu_active_cycles + gpu_eu_stalled_cycles) / gpu_eu_cycles", OVERFULL },
	{ "gpu.eu_occupancy", "gpu_eu_occupied_cycles", "gpu_eu_occupied_cycles / gpu_eu_cycles",
	  OVERFULL },
	{ "gpu.eu_stall_cycles", "gpu_eu_cycles", "gpu_eu_stalled_cycles", OVERFULL },
	{ STALL_REASON("aluwr") },
	{ STALL_REASON("barrier") },
	{ STALL_REASON("control") },
	{ STALL_REASON("instfetch") },
	{ STALL_REASON("other") },
	{ STALL_REASON("pipestall") },
	{ STALL_REASON("ps_dependency") },
	{ STALL_REASON("sbid") },
	{ STALL_REASON("sendwr") },
	{ "gpu.sm_active", MEAN_OF("gpu_sm_active_seconds") },
	{ "gpu.sm_occupancy", MEAN_OF("gpu_sm_occupied_seconds") },
	{ "gpu.tensor_active", MEAN_OF("gpu_tensor_seconds") },
	{ "gpu.fp64_active", MEAN_OF("gpu_fp64_seconds") },
	{ "gpu.fp32_active", MEAN_OF("gpu_fp32_seconds") },
	{ "gpu.dram_active", MEAN_OF("gpu_dram_seconds") },
	{ "gpu.flops_dp", SUM_OF("gpu_flops_dp") },
	{ "gpu.flops_sp", SUM_OF("gpu_flops_sp") },
	{ "gpu.memory_bandwidth", SUM_OF("gpu_memory_bytes") },
	{ "gpu.xid_errors", SUM_OF("gpu_xid_errors") },
	{ "gpu.memory_used", SUM_OF(GPU_MEMORY_USED_COUNTER) },
	{ "gpu.memory_total", SUM_OF(GPU_MEMORY_TOTAL_COUNTER) },
	{ "power.gpu", SUM_OF(GPU_ENERGY_COUNTER) },
	{ "gpu.temperature", MEAN_OF(GPU_TEMPERATURE_COUNTER) },
	{ "gpu.errors", SUM_OF(GPU_ERRORS_COUNTER) },
	{ "gpu.throttled", MEAN_OF(GPU_THROTTLED_COUNTER) },
	{ "gpu.throttled_power", MEAN_OF(GPU_THROTTLED_POWER_COUNTER) },
	{ "gpu.throttled_heat", MEAN_OF(GPU_THROTTLED_HEAT_COUNTER) },
	{ "gpu.pcie_receive", SUM_OF(GPU_PCIE_RECEIVE_COUNTER) },
	{ "gpu.pcie_transmit", SUM_OF(GPU_PCIE_TRANSMIT_COUNTER) },
	{ "gpu.link_receive", SUM_OF(GPU_LINK_RECEIVE_COUNTER) },
	{ "gpu.link_transmit", SUM_OF(GPU_LINK_TRANSMIT_COUNTER) },
};

static bool has_counter(const struct layout *layout, const char *name)
{
	for (size_t i = 0; i < layout->n_shapes; i++)
		if (shape_find_counter(layout->shapes[i], name) >= 0)
			return true;
	return false;
}

void gpu_metrics_define(struct layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(formulas); i++) {
		struct metric *metric = catalog_find(&layout->catalog, formulas[i].metric);

		if (!has_counter(layout, formulas[i].counter))
			continue;
		metric_define(metric, formulas[i].formula);
		string_replace(&metric->implausible, xstrdup(formulas[i].implausible));
	}
}

struct shape *gpu_shape_new(int id)
{
	struct shape *shape = shape_new(LEVEL_GPU);

	shape_add_row(shape, id, "");
	return shape;
}

struct missing_source {
	struct source source;
	enum reason reason;
};

static void read_missing(struct source *source, const bool *wanted, struct raw_reading *reading)
{
	reading->reason = ((struct missing_source *)source)->reason;
}

void gpu_source_free(struct source *source)
{
	free(source);
}

void gpu_add_missing(struct scan *scan, struct shape *shape, enum reason reason,
		     const char *sentence, ...)
{
	static const struct source_ops ops = { read_missing, gpu_source_free };
	struct missing_source *missing = xzalloc(sizeof(*missing));
	va_list args;

	va_start(args, sentence);
	char *text = xvasprintf(sentence, args);
	va_end(args);
	shape_explain(shape, reason, text);
	free(text);
	*missing = (struct missing_source){ { &ops }, reason };
	scan_add(scan, &missing->source, shape);
}
