/* The thread of one NVIDIA GPU, which turns NVML's levels into running totals. */
#include "source/gpu/nvidia_device.h"

#include "base/host.h"
#include "source/gpu/gpu_thread.h"
#include "source/meter.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define SILENCE_NS METER_MAX_CARRY_NS
/* Without nvidia-persistenced, opening starts each GPU, which takes seconds. */
#define OPENING_NS MINUTE_NS
#define POWER_PERIOD_NS (300 * MS_NS) /* at least; from Ampere on it is a mean over 1 s anyway */
#define SURVEY_PERIOD_NS (5 * SECOND_NS)
#define FIRST_RETRY_NS SECOND_NS
#define LAST_RETRY_NS MINUTE_NS

struct nvidia_device {
	char *address;
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; /* for all from here to the session */
	pthread_cond_t change;
	int64_t period_ns;
	bool holding; /* NVML is open, or being opened or closed */
	bool opening, stopping, finished;
	int64_t calling_ns; /* since when the driver has had the thread, or 0 */
	struct nvidia_total totals[N_QUANTITIES];

	/* The thread's own. */
	struct nvml_session *session;
	int64_t opened_ns, surveyed_ns, due_ns, backoff_ns;
	int64_t asked_ns[N_QUANTITIES]; /* where the next window starts, or 0 */
};

#define IN_DRIVER(device, call)                                                                    \
	do {                                                                                       \
		(device)->calling_ns = now_ns();                                                   \
		WITHOUT_LOCK(device, call);                                                        \
		(device)->calling_ns = 0;                                                          \
	} while (0)

/* NVML's windows pass in real time, whatever host the scan has. */
static int64_t now_ns(void)
{
	return host_now(host_linux(), CLOCK_MONOTONIC);
}

double nvidia_device_unit(enum nvml_quantity quantity)
{
	return quantity == QUANTITY_CLOCK || quantity == QUANTITY_MEMORY ? 1e3 : 1e-6;
}

static void set_status(struct nvidia_device *device, int status)
{
	for (size_t i = 0; i < N_QUANTITIES; i++) {
		device->totals[i].status = status;
		device->asked_ns[i] = 0;
	}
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
	       status == STATUS_MIG || status == STATUS_NO_GPM;
}

/* A window without a value lowers the coverage of its interval. Seconds of them are a fault. */
static void add_window(struct nvidia_device *device, enum nvml_quantity quantity,
		       struct nvml_value value, int64_t end_ns)
{
	struct nvidia_total *total = &device->totals[quantity];
	int64_t window_ns = end_ns - device->asked_ns[quantity];
	bool silent = end_ns - MAX((int64_t)total->until_ns, device->opened_ns) > SILENCE_NS;

	device->asked_ns[quantity] = end_ns;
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
	total->count += (uint64_t)llround(value.level * (double)window_ns / 1e9 /
					  nvidia_device_unit(quantity));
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
		if (!is_error(values[i].status) || !is_error(device->totals[i].status))
			return false;
	return true;
}

static void take_readings(struct nvidia_device *device)
{
	struct nvml_value values[N_QUANTITIES];
	bool with_power = now_ns() - device->asked_ns[QUANTITY_POWER] >= POWER_PERIOD_NS;

	if (now_ns() - device->surveyed_ns >= SURVEY_PERIOD_NS) {
		IN_DRIVER(device, nvml_session_survey(device->session));
		device->surveyed_ns = now_ns();
	}
	IN_DRIVER(device, nvml_session_read(device->session, with_power, values));
	int64_t end_ns = now_ns();

	for (size_t i = 0; i < N_QUANTITIES; i++) {
		if (ends_the_session(values[i].status)) {
			fail(device, values[i].status);
			return;
		}
	}
	for (enum nvml_quantity i = 0; i < N_QUANTITIES; i++)
		if (i != QUANTITY_POWER || with_power)
			add_window(device, i, values[i], end_ns);
	device->due_ns = end_ns + MAX(device->period_ns, NVML_MIN_WINDOW_NS);
	if (gives_only_errors(device, values))
		fail(device, device->totals[QUANTITY_CLOCK].status);
}

static void connect_to_driver(struct nvidia_device *device)
{
	int status;

	device->holding = device->opening = true;
	IN_DRIVER(device, status = nvml_session_open(device->address, &device->session));
	device->opening = false;
	device->opened_ns = now_ns();
	device->surveyed_ns = device->opened_ns - SURVEY_PERIOD_NS;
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
		} else if (!device->period_ns) {
			set_status(device, STATUS_PENDING);
			device->due_ns = device->backoff_ns = 0;
			pthread_cond_wait(&device->change, &device->lock);
		} else if (early_ns > 0) {
			gpu_thread_nap(&device->change, &device->lock, early_ns);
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

struct nvidia_device *nvidia_device_new(const char *address)
{
	struct nvidia_device *device = xzalloc(sizeof(*device));

	device->address = xstrdup(address);
	pthread_mutex_init(&device->lock, NULL);
	pthread_cond_init(&device->change, NULL);
	set_status(device, STATUS_PENDING);
	return device;
}

void nvidia_device_order(struct nvidia_device *device, int64_t period_ns)
{
	pthread_mutex_lock(&device->lock);
	device->period_ns = period_ns;
	if (period_ns && !device->started) {
		device->started = gpu_thread_start(&device->thread, run, device) == 0;
		set_status(device, device->started ? STATUS_PENDING : STATUS_NO_THREAD);
	}
	pthread_cond_broadcast(&device->change);
	pthread_mutex_unlock(&device->lock);
}

/* The time runs from the start of the call, so a driver that hangs for 8 GPUs costs it once. */
static void await(struct nvidia_device *device, const bool *flag, bool value)
{
	int64_t waited_ns = device->calling_ns ? now_ns() - device->calling_ns : 0;

	gpu_thread_await(&device->change, &device->lock, flag, value, GPU_PATIENCE_NS - waited_ns);
}

void nvidia_device_settle(struct nvidia_device *device)
{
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

void nvidia_device_free(struct nvidia_device *device)
{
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
	free(device->address);
	free(device);
}

struct nvidia_total nvidia_device_read(struct nvidia_device *device, enum nvml_quantity quantity)
{
	pthread_mutex_lock(&device->lock);
	struct nvidia_total total = device->totals[quantity];

	if (device->calling_ns &&
	    now_ns() - device->calling_ns > (device->opening ? OPENING_NS : SILENCE_NS))
		total.status = STATUS_HUNG;
	pthread_mutex_unlock(&device->lock);
	return total;
}
