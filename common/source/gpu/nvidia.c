/* One GPU of the nvidia driver from scan to scan: its shapes, and why a value is missing. */
#include "source/gpu/gpu_driver.h"
#include "source/gpu/gpu_metrics.h"
#include "source/gpu/nvidia_device.h"

#include <sys/param.h>

/* The driver's readings of load reach back 1/6 s to 1 s, and values lag by up to one window. */
#define WINDOWS_PER_INTERVAL 4
#define MAX_WINDOW_NS (500 * MS_NS)
#define MIN_PERIOD_NS (100 * MS_NS)

/* Each has a shape of its own, since the driver refuses them one by one. */
static const struct {
	const char *counter, *event;
	bool gauge;
} counters[N_QUANTITIES] = {
	[QUANTITY_BUSY] = { GPU_BUSY_COUNTER, "NVML utilization" },
	[QUANTITY_CLOCK] = { GPU_CLOCK_COUNTER, "NVML SM clock", true },
	[QUANTITY_MEMORY] = { "gpu_memory_used", "NVML memory", true },
	[QUANTITY_POWER] = { "gpu_joules", "NVML power" },
	[QUANTITY_SM_ACTIVE] = { "gpu_sm_active_seconds", "NVML GPM SM utilization" },
	[QUANTITY_SM_OCCUPANCY] = { "gpu_sm_occupied_seconds", "NVML GPM SM occupancy" },
	[QUANTITY_TENSOR] = { "gpu_tensor_seconds", "NVML GPM tensor utilization" },
	[QUANTITY_FP64] = { "gpu_fp64_seconds", "NVML GPM FP64 utilization" },
	[QUANTITY_FP32] = { "gpu_fp32_seconds", "NVML GPM FP32 utilization" },
	[QUANTITY_DRAM] = { "gpu_dram_seconds", "NVML GPM DRAM bandwidth" },
};

#define NO_ACCESS                                                                                  \
	"NVML may not open it; /dev/nvidiactl and /dev/nvidiaN must be open to this user, and to " \
	"its unit (DeviceAllow=), container or job"
#define TOO_OLD NVML_LIBRARY " is of a version that lacks the call for this; update the driver"

static const struct fault {
	int status;
	enum reason reason;
	bool ordinary; /* the hardware is like that, so the log need not say it */
	const char *sentence;
} faults[] = {
	{ STATUS_NO_GPM, REASON_UNSUPPORTED, true,
	  "NVML has no SM counters (GPM) for it; they need Hopper or newer" },
	{ STATUS_MIG, REASON_UNSUPPORTED, true,
	  "it is split by MIG, and NVML does not give this for the whole of such a GPU" },
	{ NV_NOT_SUPPORTED, REASON_UNSUPPORTED, true, "NVML does not measure this on it" },
	{ NV_LIBRARY_NOT_FOUND, REASON_UNSUPPORTED, false,
	  "cannot load " NVML_LIBRARY "; install the driver's package that has it" },
	{ NV_FUNCTION_NOT_FOUND, REASON_UNSUPPORTED, false, TOO_OLD },
	{ NV_ARGUMENT_MISMATCH, REASON_UNSUPPORTED, false, TOO_OLD },
	{ NV_DRIVER_MISMATCH, REASON_UNSUPPORTED, false,
	  NVML_LIBRARY " and the kernel's driver differ in version, as after an update; reboot, or "
		       "load the new module and restart hwtallyd" },
	{ NV_NO_PERMISSION, REASON_DENIED, false, NO_ACCESS },
	{ NV_OPERATING_SYSTEM, REASON_DENIED, false, NO_ACCESS },
	{ NV_NOT_FOUND, REASON_DENIED, false,
	  "NVML does not list it, as when its /dev/nvidiaN is missing or is kept from this unit, "
	  "container or job" },
	{ NV_DRIVER_NOT_LOADED, REASON_OFFLINE, false,
	  "NVML cannot reach the driver; if /dev/nvidiactl is missing, nvidia-persistenced or one "
	  "run of nvidia-smi as root makes it" },
	{ NV_IN_USE, REASON_BUSY, false,
	  "another program, such as a profiler, holds its counters" },
	{ NV_GPU_IS_LOST, REASON_LOST, false,
	  "it has fallen off the bus; look for Xid in dmesg, and reset it or reboot" },
	{ NV_RESET_REQUIRED, REASON_LOST, false,
	  "it needs a reset: 'hwtally pause -- nvidia-smi --gpu-reset'" },
	{ NV_UNKNOWN, REASON_LOST, false,
	  "NVML says 'Unknown Error', as when a unit (DeviceAllow=) or container keeps "
	  "/dev/nvidia* from it, or the GPU has failed; look for Xid in dmesg" },
	{ STATUS_HUNG, REASON_LOST, false,
	  "the driver has not answered for seconds; look for Xid in dmesg" },
	{ STATUS_NOT_A_NUMBER, REASON_LOST, false, "NVML gives no numbers for its SM counters" },
	{ STATUS_NO_THREAD, REASON_LOST, false, "cannot start a thread for it" },
};

struct nvidia_gpu {
	char *address;
	struct nvidia_device *device;
	enum reason closed;	/* why NVML is not wanted */
	int told[N_QUANTITIES]; /* the troubles that the last scan explained */
};

struct nvidia_source {
	struct source source;
	struct nvidia_device *device; /* the GPU's state outlives every set */
	enum nvml_quantity quantity;
	enum reason closed;
	int told;
};

static struct fault find_fault(int status)
{
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		if (faults[i].status == status)
			return faults[i];
	return (struct fault){ status, REASON_LOST };
}

static int get_trouble(const struct nvidia_gpu *gpu, enum nvml_quantity quantity)
{
	int status = nvidia_device_read(gpu->device, quantity).status;

	return gpu->closed || status == STATUS_PENDING ? NV_OK : status;
}

static void read_source(struct source *source, const bool *wanted, struct raw_reading *reading)
{
	const struct nvidia_source *self = (struct nvidia_source *)source;
	struct nvidia_total total = nvidia_device_read(self->device, self->quantity);

	if (self->closed) {
		reading->reason = self->closed;
	} else if (total.status == STATUS_PENDING) {
		reading->reason = REASON_WARMING_UP;
	} else if (total.status != NV_OK) {
		reading->reason = find_fault(total.status).reason;
		/* No scan waits for the driver, so it takes another to give the sentence. */
		reading->broken = total.status != self->told;
	}
	reading->enabled_ns = total.until_ns;
	reading->running_ns = total.covered_ns;
	reading->values[0] = total.count;
}

static void close_source(struct source *source)
{
	free(source);
}

/* The caller frees it. */
static char *say(const struct nvidia_gpu *gpu, const char *sentence)
{
	return xasprintf("the NVIDIA GPU at %s: %s", gpu->address, sentence);
}

static void explain(const struct nvidia_gpu *gpu, struct scan *scan, struct shape *shape,
		    int trouble)
{
	struct fault fault = find_fault(trouble);
	char *unknown = xasprintf("NVML fails with error %d", trouble);

	if (gpu->closed == REASON_PAUSED)
		fault = (struct fault){ 0, gpu->closed, true, "it is lent to another program" };
	else if (gpu->closed == REASON_UNSUPPORTED)
		fault = (struct fault){ 0, gpu->closed, true, "[gpu] nvml = no leaves it alone" };
	else if (gpu->closed)
		fault = (struct fault){ 0, gpu->closed, true, "it is not bound to its driver" };
	else if (trouble == NV_OK)
		fault = (struct fault){ 0, REASON_WARMING_UP, true,
					"NVML is starting, and has not measured a whole interval" };
	char *sentence = say(gpu, fault.sentence ? fault.sentence : unknown);

	shape_explain(shape, fault.reason, sentence);
	if (!fault.ordinary)
		scan_note(scan, "%s", sentence);
	free(sentence);
	free(unknown);
}

/* The shapes are the same whatever NVML says, and so is the layout. */
static void scan_gpu(void *state, struct scan *scan, int id, bool bound)
{
	static const struct source_ops ops = { read_source, close_source };
	struct nvidia_gpu *gpu = state;
	int64_t window_ns = MIN(scan->settings->interval_ns / WINDOWS_PER_INTERVAL, MAX_WINDOW_NS);

	gpu->closed = !bound			 ? REASON_OFFLINE
		      : scan->settings->nvml_off ? REASON_UNSUPPORTED
		      : scan->settings->paused	 ? REASON_PAUSED
						 : REASON_NONE;
	nvidia_device_order(gpu->device, gpu->closed ? 0 : MAX(window_ns, NVML_MIN_WINDOW_NS));
	for (enum nvml_quantity i = 0; i < N_QUANTITIES; i++) {
		struct nvidia_source *source = xzalloc(sizeof(*source));
		struct shape *shape = gpu_shape_new(id);

		gpu->told[i] = get_trouble(gpu, i);
		shape_add_counter(shape, counters[i].counter, counters[i].event,
				  nvidia_device_unit(i), counters[i].gauge);
		explain(gpu, scan, shape, gpu->told[i]);
		*source =
			(struct nvidia_source){ .source = { &ops, .min_period_ns = MIN_PERIOD_NS },
						.device = gpu->device,
						.quantity = i,
						.closed = gpu->closed,
						.told = gpu->told[i] };
		scan_add(scan, &source->source, shape);
	}
}

static bool gpu_changed(void *state)
{
	const struct nvidia_gpu *gpu = state;

	for (enum nvml_quantity i = 0; i < N_QUANTITIES; i++)
		if (get_trouble(gpu, i) != gpu->told[i])
			return true;
	return false;
}

static void settle_gpu(void *state)
{
	nvidia_device_settle(((struct nvidia_gpu *)state)->device);
}

static void *open_gpu(struct host *host, const char *address)
{
	struct nvidia_gpu *gpu = xzalloc(sizeof(*gpu));

	gpu->address = xstrdup(address);
	gpu->device = nvidia_device_new(address);
	return gpu;
}

static void close_gpu(void *state)
{
	struct nvidia_gpu *gpu = state;

	nvidia_device_free(gpu->device);
	free(gpu->address);
	free(gpu);
}

const struct gpu_driver gpu_nvidia = { "nvidia",    open_gpu,	scan_gpu,
				       gpu_changed, settle_gpu, close_gpu };
