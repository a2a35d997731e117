/* One GPU of amdgpu: the thread that reads its sensors, and the sources that it feeds. */
#include "base/driver_thread.h"
#include "source/gpu/amd_kfd.h"
#include "source/gpu/amd_sensors.h"
#include "source/gpu/gpu_metrics.h"
#include "source/meter.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SILENCE_NS METER_MAX_CARRY_NS

/* Each reading asks the firmware several questions. */
#define READINGS_PER_INTERVAL 4
#define MIN_PERIOD_NS (100 * MS_NS)
#define MAX_PERIOD_NS (500 * MS_NS)

/* A list takes dozens of files for each process. */
#define PROCESSES_PERIOD_NS (500 * MS_NS)

/* Each has a shape of its own, since a GPU can lack any of them. */
static const struct {
	const char *counter, *event;
	double scale;
	bool gauge;
} counters[N_AMD_QUANTITIES] = {
	[AMD_BUSY] = { GPU_BUSY_COUNTER, "amdgpu gpu_busy_percent", 1e-6 },
	[AMD_CLOCK] = { GPU_CLOCK_COUNTER, "amdgpu shader clock", 1e3, true },
	[AMD_MEMORY_BUSY] = { "gpu_dram_seconds", "amdgpu mem_busy_percent", 1e-6 },
	[AMD_MEMORY_USED] = { GPU_MEMORY_USED_COUNTER, "amdgpu mem_info_vram_used", 1e3, true },
	[AMD_MEMORY_TOTAL] = { GPU_MEMORY_TOTAL_COUNTER, "amdgpu mem_info_vram_total", 1e3, true },
	[AMD_POWER] = { GPU_ENERGY_COUNTER, "amdgpu power", 1e-6 },
	[AMD_TEMPERATURE] = { GPU_TEMPERATURE_COUNTER, "amdgpu temperature", 1e-6, true },
	[AMD_THROTTLED] = { GPU_THROTTLED_COUNTER, "amdgpu gpu_metrics", 1e-6 },
	[AMD_THROTTLED_POWER] = { GPU_THROTTLED_POWER_COUNTER, "amdgpu gpu_metrics", 1e-6 },
	[AMD_THROTTLED_HEAT] = { GPU_THROTTLED_HEAT_COUNTER, "amdgpu gpu_metrics", 1e-6 },
	[AMD_LINK_RECEIVE] = { GPU_LINK_RECEIVE_COUNTER, "amdgpu gpu_metrics", 1024 },
	[AMD_LINK_TRANSMIT] = { GPU_LINK_TRANSMIT_COUNTER, "amdgpu gpu_metrics", 1024 },
};

struct amd_total {
	struct amd_value latest;
	uint64_t until_ns;   /* the end of the last window that had a value */
	uint64_t covered_ns; /* the length of all such windows */
	uint64_t count;	     /* the level times seconds, in the counter's scale */
};

struct amd_gpu {
	struct host *host;
	char *address;
	pthread_t thread;
	bool started;
	struct error reported[N_AMD_QUANTITIES]; /* the faults that the last scan explained */

	/* The last list of processes: their number or a negative errno, and the time. */
	int n_pids;
	pid_t pids[GPU_MAX_PROCESSES];
	struct error no_pids;
	int64_t listed_ns;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t change;
	int64_t period_ns;  /* 0 while the GPU is unbound */
	int64_t calling_ns; /* when the reading in progress began, or 0 */
	bool stopping, finished, abandoned;
	struct amd_total totals[N_AMD_QUANTITIES];
};

struct amd_source {
	struct source source;
	struct amd_gpu *gpu; /* the GPU's state outlives every set */
	enum amd_quantity quantity;
	bool bound;
};

static void add_reading(struct amd_gpu *gpu, const struct amd_reading *reading)
{
	for (size_t i = 0; i < N_AMD_QUANTITIES; i++) {
		struct amd_total *total = &gpu->totals[i];

		total->latest = reading->values[i];
		if (total->latest.reason)
			continue;
		total->until_ns = (uint64_t)reading->end_ns;
		total->covered_ns += (uint64_t)reading->window_ns;
		total->count += (uint64_t)llround(total->latest.level * (double)reading->window_ns /
						  1e9 / counters[i].scale);
	}
}

static void destroy(struct amd_gpu *gpu)
{
	pthread_cond_destroy(&gpu->change);
	pthread_mutex_destroy(&gpu->lock);
	free(gpu->address);
	free(gpu);
}

static void *run(void *argument)
{
	struct amd_gpu *gpu = argument;
	struct amd_sensors sensors = { .host = gpu->host, .address = gpu->address };
	struct amd_reading reading;

	pthread_mutex_lock(&gpu->lock);
	while (!gpu->stopping) {
		if (!gpu->period_ns) {
			pthread_cond_wait(&gpu->change, &gpu->lock);
			continue;
		}
		gpu->calling_ns = host_now(gpu->host, CLOCK_MONOTONIC);
		WITHOUT_LOCK(gpu, amd_sensors_read(&sensors, &reading));
		gpu->calling_ns = 0;
		add_reading(gpu, &reading);
		driver_thread_wait_for(&gpu->change, &gpu->lock, &gpu->stopping, true,
				       gpu->period_ns);
	}
	bool abandoned = gpu->abandoned;

	gpu->finished = true;
	pthread_cond_broadcast(&gpu->change);
	pthread_mutex_unlock(&gpu->lock);
	if (abandoned)
		destroy(gpu);
	return NULL;
}

static void *open_gpu(struct host *host, const char *address)
{
	struct amd_gpu *gpu = xzalloc(sizeof(*gpu));

	gpu->host = host;
	gpu->address = xstrdup(address);
	pthread_mutex_init(&gpu->lock, NULL);
	pthread_cond_init(&gpu->change, NULL);
	for (size_t i = 0; i < N_AMD_QUANTITIES; i++)
		gpu->totals[i].latest.reason = REASON_WARMING_UP;
	return gpu;
}

/* A thread that is stuck in the driver is left to clean up by itself, and still uses the host. */
static void close_gpu(void *state)
{
	struct amd_gpu *gpu = state;
	pthread_t thread = gpu->thread;

	pthread_mutex_lock(&gpu->lock);
	gpu->stopping = true;
	pthread_cond_broadcast(&gpu->change);
	if (gpu->started)
		driver_thread_wait_for(&gpu->change, &gpu->lock, &gpu->finished, true,
				       DRIVER_THREAD_TIMEOUT_NS);
	bool abandoned = gpu->abandoned = gpu->started && !gpu->finished;

	pthread_mutex_unlock(&gpu->lock);
	if (abandoned) {
		pthread_detach(thread);
		return;
	}
	if (gpu->started)
		pthread_join(thread, NULL);
	destroy(gpu);
}

/* It never waits for the driver, since the thread does not hold the lock while it reads. */
static struct amd_total get_total(struct amd_gpu *gpu, enum amd_quantity quantity)
{
	int64_t now_ns = host_now(gpu->host, CLOCK_MONOTONIC);

	pthread_mutex_lock(&gpu->lock);
	struct amd_total total = gpu->totals[quantity];

	if (gpu->calling_ns && now_ns - gpu->calling_ns > SILENCE_NS)
		total.latest = (struct amd_value){
			REASON_LOST,
			.why = { "the driver has not answered for seconds; see dmesg" }
		};
	pthread_mutex_unlock(&gpu->lock);
	return total;
}

static void read_source(struct source *source, const bool *wanted, struct raw_reading *reading)
{
	const struct amd_source *self = (struct amd_source *)source;
	struct amd_total total = get_total(self->gpu, self->quantity);

	reading->reason = self->bound ? total.latest.reason : REASON_OFFLINE;
	reading->enabled_ns = total.until_ns;
	reading->running_ns = total.covered_ns;
	reading->values[0] = total.count;
}

static void explain(struct shape *shape, const struct amd_gpu *gpu, enum reason reason,
		    const char *cause)
{
	char *sentence = xasprintf("the AMD GPU at %s: %s", gpu->address, cause);

	shape_explain(shape, reason, sentence);
	free(sentence);
}

/* No scan waits for a reading, so the usual causes stand in until a later scan has the true one. */
static void explain_shape(struct amd_gpu *gpu, enum amd_quantity quantity, struct shape *shape)
{
	struct amd_value latest = get_total(gpu, quantity).latest;

	if (*latest.why.text) {
		gpu->reported[quantity] = latest.why;
		explain(shape, gpu, latest.reason, latest.why.text);
	} else {
		gpu->reported[quantity].text[0] = '\0';
	}
	explain(shape, gpu, REASON_UNSUPPORTED,
		quantity < AMD_THROTTLED ? "the driver does not measure this on it"
					 : "it has no gpu_metrics of a known revision with this");
	explain(shape, gpu, REASON_LOST, "the driver gave no usable reading, as during a reset");
	explain(shape, gpu, REASON_IDLE,
		"it is asleep, or is left alone so that it can fall asleep");
	explain(shape, gpu, REASON_OFFLINE, "it is not bound to its driver");
}

static void set_period(struct amd_gpu *gpu, struct scan *scan, int64_t period_ns)
{
	pthread_mutex_lock(&gpu->lock);
	gpu->period_ns = period_ns;
	pthread_cond_broadcast(&gpu->change);
	pthread_mutex_unlock(&gpu->lock);
	if (gpu->started || !period_ns)
		return;
	gpu->started = driver_thread_start(&gpu->thread, "gpu", run, gpu) == 0;
	if (!gpu->started) {
		scan_note(scan, "cannot start the thread for the AMD GPU at %s", gpu->address);
		scan->set->retry = true;
	}
}

/* The shapes are the same whatever the GPU gives, and so is the layout. */
static void scan_gpu(void *state, struct scan *scan, int id, bool bound)
{
	static const struct source_ops ops = { read_source, gpu_source_free };
	int64_t period_ns = scan->settings->interval_ns / READINGS_PER_INTERVAL;
	struct amd_gpu *gpu = state;

	set_period(gpu, scan, bound ? MIN(MAX(period_ns, MIN_PERIOD_NS), MAX_PERIOD_NS) : 0);
	for (enum amd_quantity i = 0; i < N_AMD_QUANTITIES; i++) {
		struct amd_source *source = xzalloc(sizeof(*source));
		struct shape *shape = gpu_shape_new(id);

		shape_add_counter(shape, counters[i].counter, counters[i].event, counters[i].scale,
				  counters[i].gauge);
		explain_shape(gpu, i, shape);
		*source = (struct amd_source){ .source = { &ops, .min_period_ns = MIN_PERIOD_NS },
					       .gpu = gpu,
					       .quantity = i,
					       .bound = bound };
		scan_add(scan, &source->source, shape);
	}
}

/* A sentence whose fault has passed is not shown, so only a new fault needs a scan. */
static bool gpu_changed(void *state)
{
	struct amd_gpu *gpu = state;

	for (enum amd_quantity i = 0; i < N_AMD_QUANTITIES; i++) {
		struct error why = get_total(gpu, i).latest.why;

		if (*why.text && strcmp(why.text, gpu->reported[i].text) != 0)
			return true;
	}
	return false;
}

/* Nothing stays open between two readings. */
static void settle_gpu(void *state)
{
}

static int list_processes(void *state, pid_t pids[GPU_MAX_PROCESSES], struct error *err)
{
	struct amd_gpu *gpu = state;
	int64_t now_ns = host_now(gpu->host, CLOCK_MONOTONIC);

	if (!gpu->listed_ns || now_ns - gpu->listed_ns >= PROCESSES_PERIOD_NS) {
		gpu->n_pids =
			amd_kfd_list_processes(gpu->host, gpu->address, gpu->pids, &gpu->no_pids);
		gpu->listed_ns = now_ns;
	}
	if (gpu->n_pids < 0)
		return error_say(err, gpu->n_pids, "%s", gpu->no_pids.text);
	memcpy(pids, gpu->pids, (size_t)gpu->n_pids * sizeof(*pids));
	return gpu->n_pids;
}

const struct gpu_driver gpu_amd = { .name = "amdgpu",
				    .open = open_gpu,
				    .scan = scan_gpu,
				    .changed = gpu_changed,
				    .settle = settle_gpu,
				    .close = close_gpu,
				    .list_processes = list_processes };
