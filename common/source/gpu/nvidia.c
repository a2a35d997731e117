/* One GPU of the nvidia driver: the thread that polls NVML, and the sources that it feeds. */
#include "base/driver_thread.h"
#include "base/host.h"
#include "source/gpu/gpu_driver.h"
#include "source/gpu/gpu_metrics.h"
#include "source/gpu/nvml_session.h"
#include "source/meter.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

struct nvidia_total {
	int status;	     /* the rest holds only with NV_OK */
	uint64_t until_ns;   /* the end of the last window that had a value */
	uint64_t covered_ns; /* the length of all such windows */
	uint64_t count;	     /* the level times seconds, in the quantity's unit */
};

#define SILENCE_NS METER_MAX_CARRY_NS
/* Without nvidia-persistenced, opening starts each GPU, which takes seconds. */
#define OPENING_NS MINUTE_NS
#define MIG_CHECK_PERIOD_NS (5 * SECOND_NS)
#define FIRST_RETRY_NS SECOND_NS
#define LAST_RETRY_NS MINUTE_NS
#define XIDS_PER_WINDOW 256
#define MAX_WAITING_FAULTS 4096	     /* further ones are counted, but without their codes */
#define FRESH_FAULTS_NS (50 * MS_NS) /* for which a caller waits for them */
#define LISTING_NS (2 * SECOND_NS)   /* for which processes are listed after each question */

/* One GPU, with the thread that asks NVML about it and turns its levels into running totals. */
struct nvidia_device {
	char *address;
	enum reason closed;	    /* why NVML is not wanted */
	int reported[N_QUANTITIES]; /* the failures that the last scan explained */
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; /* for all from here to the session */
	pthread_cond_t change;
	int64_t period_ns;
	bool holding; /* NVML is open, or being opened or closed */
	bool opening, stopping, finished;
	int64_t calling_ns; /* when the current call into the driver began, or 0 */
	struct nvidia_total totals[N_QUANTITIES];
	struct gpu_faults faults; /* that nobody has taken yet */
	bool faults_wanted;	  /* at once */
	int64_t interval_ns, faulted_ns;
	int64_t asked_ns; /* when the processes were last asked for, or 0 */
	int list_status;
	pid_t pids[GPU_MAX_PROCESSES];
	size_t n_pids;

	/* The thread's own. */
	struct nvml_session *session;
	int64_t opened_ns, mig_checked_ns, due_ns, backoff_ns;
	int64_t window_start_ns[N_QUANTITIES]; /* where the next window starts, or 0 */
};

#define IN_DRIVER(device, call)                                                                    \
	do {                                                                                       \
		(device)->calling_ns = now_ns();                                                   \
		WITHOUT_LOCK(device, call);                                                        \
		(device)->calling_ns = 0;                                                          \
	} while (0)

/* The driver's readings of load reach back 1/6 s to 1 s, and values lag by up to one window. */
#define WINDOWS_PER_INTERVAL 4
#define MAX_WINDOW_NS (500 * MS_NS)
#define MIN_PERIOD_NS (100 * MS_NS)

/* Each has a shape of its own, since the driver refuses them one by one. */
static const struct {
	const char *counter, *event;
	double unit; /* what one count stands for */
	bool gauge;
} counters[N_QUANTITIES] = {
	[QUANTITY_BUSY] = { GPU_BUSY_COUNTER, "NVML utilization", 1e-6 },
	[QUANTITY_CLOCK] = { GPU_CLOCK_COUNTER, "NVML SM clock", 1e3, true },
	[QUANTITY_MEMORY] = { GPU_MEMORY_USED_COUNTER, "NVML memory", 1e3, true },
	[QUANTITY_MEMORY_TOTAL] = { GPU_MEMORY_TOTAL_COUNTER, "NVML memory", 1e3, true },
	[QUANTITY_POWER] = { GPU_ENERGY_COUNTER, "NVML power", 1e-6 },
	[QUANTITY_TEMPERATURE] = { GPU_TEMPERATURE_COUNTER, "NVML temperature", 1e-4, true },
	[QUANTITY_THROTTLED] = { GPU_THROTTLED_COUNTER, "NVML clock event reasons", 1e-6 },
	[QUANTITY_THROTTLED_POWER] = { GPU_THROTTLED_POWER_COUNTER, "NVML clock event reasons",
				       1e-6 },
	[QUANTITY_THROTTLED_HEAT] = { GPU_THROTTLED_HEAT_COUNTER, "NVML clock event reasons",
				      1e-6 },
	[QUANTITY_ECC_ERRORS] = { GPU_ERRORS_COUNTER, "NVML ECC errors", 1 },
	[QUANTITY_XID_ERRORS] = { "gpu_xid_errors", "NVML Xid events", 1 },
	[QUANTITY_SM_ACTIVE] = { "gpu_sm_active_seconds", "NVML GPM SM utilization", 1e-6 },
	[QUANTITY_SM_OCCUPANCY] = { "gpu_sm_occupied_seconds", "NVML GPM SM occupancy", 1e-6 },
	[QUANTITY_TENSOR] = { "gpu_tensor_seconds", "NVML GPM tensor utilization", 1e-6 },
	[QUANTITY_FP64] = { "gpu_fp64_seconds", "NVML GPM FP64 utilization", 1e-6 },
	[QUANTITY_FP32] = { "gpu_fp32_seconds", "NVML GPM FP32 utilization", 1e-6 },
	[QUANTITY_DRAM] = { "gpu_dram_seconds", "NVML GPM DRAM bandwidth", 1e-6 },
	[QUANTITY_PCIE_RECEIVED] = { GPU_PCIE_RECEIVE_COUNTER, "NVML GPM PCIe", 1 },
	[QUANTITY_PCIE_SENT] = { GPU_PCIE_TRANSMIT_COUNTER, "NVML GPM PCIe", 1 },
	[QUANTITY_LINK_RECEIVED] = { GPU_LINK_RECEIVE_COUNTER, "NVML NVLink", 1024 },
	[QUANTITY_LINK_SENT] = { GPU_LINK_TRANSMIT_COUNTER, "NVML NVLink", 1024 },
	[QUANTITY_FLOPS_DP] = { "gpu_flops_dp", "NVML GPM FP64 and DFMA tensor utilization", 1e6 },
	[QUANTITY_FLOPS_SP] = { "gpu_flops_sp", "NVML GPM FP32 utilization", 1e6 },
	[QUANTITY_BANDWIDTH] = { "gpu_memory_bytes", "NVML GPM DRAM bandwidth", 1e5 },
};

#define NO_ACCESS                                                                                  \
	"NVML may not open it; /dev/nvidiactl and /dev/nvidiaN must be open to this user, and to " \
	"its unit (DeviceAllow=), container or job"
#define TOO_OLD NVML_LIBRARY " is of a version that lacks the call for this; update the driver"

static const struct nvml_fault {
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
	{ STATUS_ABSURD, REASON_LOST, false, "NVML gives an answer that cannot be true" },
	{ STATUS_NO_PEAK, REASON_UNSUPPORTED, true,
	  "hwtally does not know this peak rate of its architecture; the shares gpu.fp64_active, "
	  "gpu.fp32_active and gpu.dram_active need none" },
	{ STATUS_NO_THREAD, REASON_LOST, false, "cannot start a thread for it" },
};

struct nvidia_source {
	struct source source;
	struct nvidia_device *device; /* the GPU's state outlives every set */
	enum nvml_quantity quantity;
	enum reason closed;
	int reported;
};

/* NVML's windows pass in real time, whatever host the scan has. */
static int64_t now_ns(void)
{
	return host_now(host_linux(), CLOCK_MONOTONIC);
}

static void set_status(struct nvidia_device *device, int status)
{
	for (size_t i = 0; i < N_QUANTITIES; i++) {
		device->totals[i].status = status;
		device->window_start_ns[i] = 0;
	}
	device->list_status = status;
}

static void release(struct nvidia_device *device)
{
	IN_DRIVER(device, nvml_session_close(device->session));
	device->session = NULL;
	device->holding = false;
	pthread_cond_broadcast(&device->change);
}

static void fail(struct nvidia_device *device, int status)
{
	set_status(device, status);
	release(device);
	device->backoff_ns = MIN(MAX(2 * device->backoff_ns, FIRST_RETRY_NS), LAST_RETRY_NS);
	device->due_ns = now_ns() + device->backoff_ns;
}

static bool ends_the_session(int status)
{
	return status == NV_GPU_IS_LOST || status == NV_RESET_REQUIRED ||
	       status == NV_UNINITIALIZED || status == NV_DRIVER_NOT_LOADED ||
	       status == NV_DRIVER_MISMATCH;
}

static bool is_lasting(int status)
{
	return status == NV_NOT_SUPPORTED || status == NV_NO_PERMISSION ||
	       status == NV_FUNCTION_NOT_FOUND || status == NV_ARGUMENT_MISMATCH ||
	       status == STATUS_MIG || status == STATUS_NO_GPM || status == STATUS_NO_PEAK;
}

/* A window without a value lowers the coverage of its interval. Seconds of them are a fault. */
static void add_window(struct nvidia_device *device, enum nvml_quantity quantity,
		       struct nvml_value value, int64_t end_ns)
{
	struct nvidia_total *total = &device->totals[quantity];
	int64_t window_ns = end_ns - device->window_start_ns[quantity];
	bool silent = end_ns - MAX((int64_t)total->until_ns, device->opened_ns) > SILENCE_NS;

	if (value.status == STATUS_NOT_DUE)
		return;
	device->window_start_ns[quantity] = end_ns;
	/* One reading says nothing about a time as long as that. */
	if (value.status == NV_OK && window_ns > SILENCE_NS)
		value.status = STATUS_PENDING;
	if (value.status != NV_OK) {
		if (silent || is_lasting(value.status))
			total->status = value.status;
		return;
	}
	total->status = NV_OK;
	total->until_ns = (uint64_t)end_ns;
	total->covered_ns += (uint64_t)window_ns;
	total->count +=
		(uint64_t)llround(value.level * (value.counted ? 1 : (double)window_ns / 1e9) /
				  counters[quantity].unit);
	device->backoff_ns = 0;
}

static bool is_error(int status)
{
	return status != NV_OK && status != STATUS_PENDING;
}

/* Whatever the errors are, a handle that has given nothing else for seconds is of no more use. */
static bool gives_only_errors(const struct nvidia_device *device, const struct nvml_value *values)
{
	for (size_t i = 0; i < N_QUANTITIES; i++)
		if (i != QUANTITY_XID_ERRORS &&
		    (!is_error(values[i].status) || !is_error(device->totals[i].status)))
			return false;
	return true;
}

/* The driver queues its events, so whenever they are taken, none since the last time is missed. */
static void collect_faults(struct nvidia_device *device)
{
	struct nvidia_total *total = &device->totals[QUANTITY_XID_ERRORS];
	unsigned int xids[XIDS_PER_WINDOW];
	size_t n = ARRAY_SIZE(xids);
	int status;

	IN_DRIVER(device, status = nvml_session_take_xids(device->session, xids, &n));
	int64_t wall_ns = host_now(host_linux(), CLOCK_REALTIME), end_ns = now_ns();

	for (size_t i = 0; i < n && device->faults.n < MAX_WAITING_FAULTS; i++)
		*ARRAY_PUSH(device->faults.list, device->faults.n) =
			(struct gpu_fault){ .time_ns = wall_ns, .xid = xids[i] };
	device->faulted_ns = n ? end_ns : device->faulted_ns;
	if (status == NV_OK && device->window_start_ns[QUANTITY_XID_ERRORS]) {
		total->status = NV_OK;
		total->until_ns = (uint64_t)end_ns;
		total->covered_ns +=
			(uint64_t)(end_ns - device->window_start_ns[QUANTITY_XID_ERRORS]);
		total->count += n;
	} else if (status != NV_OK) {
		add_window(device, QUANTITY_XID_ERRORS, (struct nvml_value){ .status = status },
			   end_ns);
	}
	if (status == NV_OK)
		device->window_start_ns[QUANTITY_XID_ERRORS] = end_ns;
}

static void update_processes(struct nvidia_device *device)
{
	pid_t pids[GPU_MAX_PROCESSES];
	int status = STATUS_PENDING;
	size_t n = 0;

	if (device->asked_ns && now_ns() - device->asked_ns < LISTING_NS)
		IN_DRIVER(device, status = nvml_session_list_processes(device->session, now_ns(),
								       pids, &n));
	device->list_status = status;
	device->n_pids = n;
	memcpy(device->pids, pids, n * sizeof(*pids));
}

static void take_readings(struct nvidia_device *device)
{
	struct nvml_value values[N_QUANTITIES];

	if (now_ns() - device->mig_checked_ns >= MIG_CHECK_PERIOD_NS) {
		IN_DRIVER(device, nvml_session_check_mig(device->session));
		device->mig_checked_ns = now_ns();
	}
	IN_DRIVER(device, nvml_session_read(device->session, now_ns(), values));
	int64_t end_ns = now_ns();

	/* Also when the GPU is lost, since its last Xid says why. */
	collect_faults(device);
	for (size_t i = 0; i < N_QUANTITIES; i++) {
		if (ends_the_session(values[i].status)) {
			fail(device, values[i].status);
			return;
		}
	}
	for (enum nvml_quantity i = 0; i < N_QUANTITIES; i++)
		if (i != QUANTITY_XID_ERRORS)
			add_window(device, i, values[i], end_ns);
	device->due_ns = end_ns + MAX(device->period_ns, NVML_MIN_WINDOW_NS);
	if (gives_only_errors(device, values))
		fail(device, device->totals[QUANTITY_CLOCK].status);
	else
		update_processes(device);
}

static void connect_to_driver(struct nvidia_device *device)
{
	int status;

	device->holding = device->opening = true;
	IN_DRIVER(device, status = nvml_session_open(device->address, &device->session));
	device->opening = false;
	device->opened_ns = now_ns();
	device->mig_checked_ns = device->opened_ns - MIG_CHECK_PERIOD_NS;
	if (status != NV_OK)
		fail(device, status);
}

static void *run(void *argument)
{
	struct nvidia_device *device = argument;

	pthread_mutex_lock(&device->lock);
	while (device->holding || !device->stopping) {
		int64_t early_ns = device->due_ns - now_ns();

		if (!device->period_ns && device->holding) {
			release(device);
		} else if (device->faults_wanted && device->session) {
			collect_faults(device);
			device->faults_wanted = false;
			pthread_cond_broadcast(&device->change);
		} else if (!device->period_ns) {
			set_status(device, STATUS_PENDING);
			device->due_ns = device->backoff_ns = 0;
			pthread_cond_wait(&device->change, &device->lock);
		} else if (early_ns > 0) {
			driver_thread_wait(&device->change, &device->lock, early_ns);
		} else if (device->session) {
			take_readings(device);
		} else {
			connect_to_driver(device);
		}
	}
	device->finished = true;
	pthread_cond_broadcast(&device->change);
	pthread_mutex_unlock(&device->lock);
	return NULL;
}

static void *open_gpu(struct host *host, const char *address)
{
	struct nvidia_device *device = xzalloc(sizeof(*device));

	device->address = xstrdup(address);
	pthread_mutex_init(&device->lock, NULL);
	pthread_cond_init(&device->change, NULL);
	set_status(device, STATUS_PENDING);
	return device;
}

/* Makes the thread read at that period, or close NVML if it is 0. This never waits. */
static void nvidia_device_set_period(struct nvidia_device *device, int64_t period_ns)
{
	pthread_mutex_lock(&device->lock);
	device->period_ns = period_ns;
	if (period_ns && !device->started) {
		device->started = driver_thread_start(&device->thread, "gpu", run, device) == 0;
		set_status(device, device->started ? STATUS_PENDING : STATUS_NO_THREAD);
	}
	pthread_cond_broadcast(&device->change);
	pthread_mutex_unlock(&device->lock);
}

/* The time runs from the start of the call, so a driver that hangs for 8 GPUs costs it once. */
static void await(struct nvidia_device *device, const bool *flag, bool value)
{
	int64_t waited_ns = device->calling_ns ? now_ns() - device->calling_ns : 0;

	driver_thread_wait_for(&device->change, &device->lock, flag, value,
			       DRIVER_THREAD_TIMEOUT_NS - waited_ns);
}

/* Waits, for a limited time, until NVML is closed if the period is 0. */
static void settle_gpu(void *state)
{
	struct nvidia_device *device = state;

	pthread_mutex_lock(&device->lock);
	if (!device->period_ns)
		await(device, &device->holding, false);
	pthread_mutex_unlock(&device->lock);
}

/* The library's own exit handlers come after this one, and may wait for the call that is stuck. */
static void exit_if_stuck(int status, void *argument)
{
	struct nvidia_device *device = argument;

	pthread_mutex_lock(&device->lock);
	if (!device->finished) {
		fflush(NULL);
		_exit(status);
	}
	pthread_mutex_unlock(&device->lock);
}

/* Waits briefly. A thread that is stuck in the driver is left behind, and cannot hold up exit. */
static void close_gpu(void *state)
{
	struct nvidia_device *device = state;

	pthread_mutex_lock(&device->lock);
	device->stopping = true;
	device->period_ns = 0;
	pthread_cond_broadcast(&device->change);
	if (device->started)
		await(device, &device->finished, true);
	bool stuck = device->started && !device->finished;

	pthread_mutex_unlock(&device->lock);
	if (stuck) {
		pthread_detach(device->thread);
		on_exit(exit_if_stuck, device);
		return;
	}
	if (device->started)
		pthread_join(device->thread, NULL);
	pthread_cond_destroy(&device->change);
	pthread_mutex_destroy(&device->lock);
	free(device->faults.list);
	free(device->address);
	free(device);
}

static bool is_hung(const struct nvidia_device *device)
{
	return device->calling_ns &&
	       now_ns() - device->calling_ns > (device->opening ? OPENING_NS : SILENCE_NS);
}

/* The sampler calls this too. It never waits for the driver. */
static struct nvidia_total nvidia_device_read(struct nvidia_device *device,
					      enum nvml_quantity quantity)
{
	pthread_mutex_lock(&device->lock);
	struct nvidia_total total = device->totals[quantity];

	if (is_hung(device))
		total.status = STATUS_HUNG;
	/* A meter drops a count that comes with a failure, and the worst Xids bring one. */
	if (quantity == QUANTITY_XID_ERRORS && device->faulted_ns &&
	    now_ns() - device->faulted_ns < 2 * MAX(device->interval_ns, SECOND_NS))
		total.status = NV_OK;
	pthread_mutex_unlock(&device->lock);
	return total;
}

static struct nvml_fault find_fault(int status)
{
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		if (faults[i].status == status)
			return faults[i];
	return (struct nvml_fault){ .status = status, .reason = REASON_LOST };
}

static int get_failure(struct nvidia_device *device, enum nvml_quantity quantity)
{
	int status = nvidia_device_read(device, quantity).status;

	return device->closed || status == STATUS_PENDING ? NV_OK : status;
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
		reading->broken = total.status != self->reported;
	}
	reading->enabled_ns = total.until_ns;
	reading->running_ns = total.covered_ns;
	reading->values[0] = total.count;
}

/* What a failure means, or with NV_OK why there is no value all the same. The caller frees text. */
static struct nvml_fault describe(const struct nvidia_device *device, int failure,
				  struct text *text)
{
	static const char *const without_failure[N_REASONS] = {
		[REASON_PAUSED] = "it is lent to another program",
		[REASON_UNSUPPORTED] = "[gpu] nvml = no leaves it alone",
		[REASON_OFFLINE] = "it is not bound to its driver",
		[REASON_WARMING_UP] = "NVML is starting, and has not measured a whole interval",
	};
	struct nvml_fault fault = find_fault(failure);

	if (failure == NV_OK) {
		fault.reason = device->closed ?: REASON_WARMING_UP;
		fault.ordinary = true;
		fault.sentence = without_failure[fault.reason];
	}
	text_printf(text, "the NVIDIA GPU at %s: ", device->address);
	if (fault.sentence)
		text_add(text, fault.sentence);
	else
		text_printf(text, "NVML fails with error %d", failure);
	return fault;
}

static void explain(const struct nvidia_device *device, struct scan *scan, struct shape *shape,
		    int failure)
{
	struct text sentence = { 0 };
	struct nvml_fault fault = describe(device, failure, &sentence);

	shape_explain(shape, fault.reason, sentence.data);
	if (!fault.ordinary)
		scan_note(scan, "%s", sentence.data);
	text_free(&sentence);
}

/* The shapes are the same whatever NVML says, and so is the layout. */
static void scan_gpu(void *state, struct scan *scan, int id, bool bound)
{
	static const struct source_ops ops = { read_source, gpu_source_free };
	struct nvidia_device *device = state;
	int64_t window_ns = MIN(scan->settings->interval_ns / WINDOWS_PER_INTERVAL, MAX_WINDOW_NS);

	device->closed = !bound			    ? REASON_OFFLINE
			 : scan->settings->nvml_off ? REASON_UNSUPPORTED
			 : scan->settings->paused   ? REASON_PAUSED
						    : REASON_NONE;
	pthread_mutex_lock(&device->lock);
	device->interval_ns = scan->settings->interval_ns;
	pthread_mutex_unlock(&device->lock);
	nvidia_device_set_period(device, device->closed ? 0 : MAX(window_ns, NVML_MIN_WINDOW_NS));
	for (enum nvml_quantity i = 0; i < N_QUANTITIES; i++) {
		struct nvidia_source *source = xzalloc(sizeof(*source));
		struct shape *shape = gpu_shape_new(id);

		device->reported[i] = get_failure(device, i);
		shape_add_counter(shape, counters[i].counter, counters[i].event, counters[i].unit,
				  counters[i].gauge);
		explain(device, scan, shape, device->reported[i]);
		*source =
			(struct nvidia_source){ .source = { &ops, .min_period_ns = MIN_PERIOD_NS },
						.device = device,
						.quantity = i,
						.closed = device->closed,
						.reported = device->reported[i] };
		scan_add(scan, &source->source, shape);
	}
}

static bool gpu_changed(void *state)
{
	struct nvidia_device *device = state;

	for (enum nvml_quantity i = 0; i < N_QUANTITIES; i++)
		if (get_failure(device, i) != device->reported[i])
			return true;
	return false;
}

static int list_processes(void *state, pid_t pids[GPU_MAX_PROCESSES], struct error *err)
{
	struct nvidia_device *device = state;
	struct text sentence = { 0 };

	pthread_mutex_lock(&device->lock);
	int status = is_hung(device) ? STATUS_HUNG : device->list_status;
	int n = (int)device->n_pids;
	bool measures = device->totals[QUANTITY_CLOCK].status == NV_OK;

	device->asked_ns = now_ns();
	memcpy(pids, device->pids, device->n_pids * sizeof(*pids));
	pthread_mutex_unlock(&device->lock);
	if (status == NV_OK && !device->closed)
		return n;
	status = device->closed || status == STATUS_PENDING ? NV_OK : status;
	describe(device, status, &sentence);
	if (status == NV_OK)
		n = device->closed ? -ENODEV : -EAGAIN;
	else
		n = measures && is_lasting(status) ? -ENOTSUP : -EIO;
	n = error_say(err, n, "%s", sentence.data);
	text_free(&sentence);
	return n;
}

static void take_faults(void *state, bool fresh, struct gpu_faults *out)
{
	struct nvidia_device *device = state;

	pthread_mutex_lock(&device->lock);
	if (fresh && device->holding && !device->opening && !is_hung(device)) {
		device->faults_wanted = true;
		pthread_cond_broadcast(&device->change);
		driver_thread_wait_for(&device->change, &device->lock, &device->faults_wanted,
				       false, FRESH_FAULTS_NS);
	}
	ARRAY_FOR_EACH(fault, device->faults.list, device->faults.n)
		*ARRAY_PUSH(out->list, out->n) = *fault;
	free(device->faults.list);
	device->faults = (struct gpu_faults){ 0 };
	pthread_mutex_unlock(&device->lock);
}

const struct gpu_driver gpu_nvidia = { .name = "nvidia",
				       .open = open_gpu,
				       .scan = scan_gpu,
				       .changed = gpu_changed,
				       .settle = settle_gpu,
				       .close = close_gpu,
				       .list_processes = list_processes,
				       .take_faults = take_faults };
