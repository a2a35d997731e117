/* Loads NVML, and asks it about one GPU. */
#include "source/gpu/nvml_session.h"

#include "base/alloc.h"
#include "source/gpu/nvidia_peaks.h"

#include <dlfcn.h>
#include <math.h>
#include <sys/param.h>

#define MIB 1048576.0

/* A call costs 0.1 ms of CPU time and a list of processes 0.3 ms, so some skip windows. */
#define POWER_PERIOD_NS (300 * MS_NS) /* from Ampere on, power is a mean over 1 s anyway */
#define HEALTH_PERIOD_NS (900 * MS_NS)
#define COMPUTE_LIST_PERIOD_NS (400 * MS_NS) /* while the memory in use keeps changing */
#define LISTS_PERIOD_NS (1900 * MS_NS)

/* No GPU comes near these. */
#define MAX_HZ 2e10
#define MAX_WATTS 2e4
#define MAX_CELSIUS 200
#define MAX_BYTES 1e14		/* of memory, and over a link in a second or a window */
#define MAX_ERRORS 4294967296.0 /* in a window */
#define MAX_GPM_SHARE 1.1
#define MAX_PID (1U << 22) /* the kernel's own limit */
#define UNKNOWN_XID 999	   /* as NVML has it */

/* The quantities from QUANTITY_SM_ACTIVE on, and then one that only goes into another. */
static const struct {
	unsigned int id;
	double unit, most;
} gpm_metrics[] = {
	{ NV_GPM_SM_ACTIVE, 0.01, MAX_GPM_SHARE },   { NV_GPM_SM_OCCUPANCY, 0.01, MAX_GPM_SHARE },
	{ NV_GPM_TENSOR, 0.01, MAX_GPM_SHARE },	     { NV_GPM_FP64, 0.01, MAX_GPM_SHARE },
	{ NV_GPM_FP32, 0.01, MAX_GPM_SHARE },	     { NV_GPM_DRAM, 0.01, MAX_GPM_SHARE },
	{ NV_GPM_PCIE_RECEIVED, MIB, MAX_BYTES },    { NV_GPM_PCIE_SENT, MIB, MAX_BYTES },
	{ NV_GPM_LINK_RECEIVED, MIB, MAX_BYTES },    { NV_GPM_LINK_SENT, MIB, MAX_BYTES },
	{ NV_GPM_TENSOR_FP64, 0.01, MAX_GPM_SHARE },
};

#define N_GPM ARRAY_SIZE(gpm_metrics)
_Static_assert(N_GPM == QUANTITY_FLOPS_DP - QUANTITY_SM_ACTIVE + 1, "gpm_metrics lacks a quantity");

/* The last reading of a total that the driver keeps. */
struct driver_total {
	bool known;
	unsigned long long value;
};

enum list_kind {
	LIST_COMPUTE,
	LIST_GRAPHICS,
	LIST_MPS, /* the clients of an MPS server */
	N_LISTS
};

/* An older library lacks some functions, which costs only what rests on them. */
#define CALL(session, name, ...)                                                                   \
	((session)->name ? (session)->name(__VA_ARGS__) : NV_FUNCTION_NOT_FOUND)

struct nvml_session {
#define POINTER(name, ...) int (*(name))(__VA_ARGS__);
	NVML_FUNCTIONS(POINTER)
	struct nv_device *device;
	bool mig;
	bool sampled; /* request->earlier holds the start of a window */
	bool has_peaks;
	struct nvidia_peaks peaks;
	int64_t power_due_ns, health_due_ns;
	struct nvml_value temperature;
	struct driver_total ecc_errors[2], link_kib[2];
	struct nv_event_set *events; /* NULL until Xid errors are registered */

	bool memory_changed; /* since the compute processes were listed */
	unsigned long long memory_used;
	int64_t listed_ns[N_LISTS];
	struct nv_process *processes[N_LISTS];
	size_t n_processes[N_LISTS];
	int list_status[N_LISTS];

	struct nv_gpm_request *request;
};

/* It is never unloaded, since it has a thread of its own. */
static int load(struct nvml_session *session)
{
	void *library = dlopen(NVML_LIBRARY, RTLD_LAZY | RTLD_NODELETE);

	if (!library)
		return NV_LIBRARY_NOT_FOUND;
#define RESOLVE(name, ...) session->name = dlsym(library, #name);
	NVML_FUNCTIONS(RESOLVE)
	dlclose(library);
	return session->nvmlShutdown ? NV_OK : NV_FUNCTION_NOT_FOUND;
}

/* NVML counts its users, so each GPU can start and end it without regard to the others. */
int nvml_session_open(const char *address, struct nvml_session **out)
{
	struct nvml_session *session = xzalloc(sizeof(*session));
	int status = load(session);

	if (status == NV_OK)
		status = CALL(session, nvmlInit_v2);
	if (status != NV_OK) {
		free(session);
		return status;
	}
	/* Of its 40 kB, only the start is ever touched, and so resident. */
	session->request = xreallocarray(NULL, 1, sizeof(*session->request));
	session->request->earlier = session->request->later = NULL;
	status = CALL(session, nvmlDeviceGetHandleByPciBusId_v2, address, &session->device);
	if (status == NV_OK)
		*out = session;
	else
		nvml_session_close(session);
	return status;
}

void nvml_session_close(struct nvml_session *session)
{
	if (!session)
		return;
	if (session->request->earlier)
		CALL(session, nvmlGpmSampleFree, session->request->earlier);
	if (session->request->later)
		CALL(session, nvmlGpmSampleFree, session->request->later);
	if (session->events)
		CALL(session, nvmlEventSetFree, session->events);
	session->nvmlShutdown();
	for (size_t i = 0; i < N_LISTS; i++)
		free(session->processes[i]);
	free(session->request);
	free(session);
}

void nvml_session_check_mig(struct nvml_session *session)
{
	unsigned int mode = 0, pending;

	session->mig =
		CALL(session, nvmlDeviceGetMigMode, session->device, &mode, &pending) == NV_OK &&
		mode == NV_MIG_ENABLED;
}

static struct nvml_value checked(int status, double level, double most)
{
	bool absurd = status == NV_OK && !(level >= 0 && level <= most);

	return (struct nvml_value){ .status = absurd ? STATUS_ABSURD : status, .level = level };
}

/* What a total has grown by. It falls when the GPU is reset, or its counts are cleared. */
static struct nvml_value growth(struct driver_total *total, int status, unsigned long long value,
				double unit, double most)
{
	struct driver_total before = *total;

	*total = (struct driver_total){ .known = status == NV_OK, .value = value };
	if (status == NV_OK && (!before.known || value < before.value))
		status = STATUS_PENDING;
	struct nvml_value grown = checked(status, (double)(value - before.value) * unit, most);

	grown.counted = true;
	return grown;
}

/* The first of them that has no value, or else one with that level. */
static struct nvml_value combine(struct nvml_value a, struct nvml_value b, double level)
{
	a.status = a.status == NV_OK ? b.status : a.status;
	a.level = level;
	return a;
}

static struct nvml_value read_busy(const struct nvml_session *session)
{
	struct nv_utilization use = { 0 };
	int status = session->mig
			     ? STATUS_MIG
			     : CALL(session, nvmlDeviceGetUtilizationRates, session->device, &use);

	return checked(status, use.gpu / 100.0, 1);
}

static struct nvml_value read_clock(const struct nvml_session *session, unsigned int domain)
{
	unsigned int mhz = 0;
	int status = CALL(session, nvmlDeviceGetClockInfo, session->device, domain, &mhz);

	return checked(status, mhz * 1e6, MAX_HZ);
}

/* Where there are both calls, the first also counts what the driver reserves for itself. */
static void read_memory(struct nvml_session *session, struct nvml_value *values)
{
	struct nv_memory_v2 memory = { NV_MEMORY_V2 };
	struct nv_memory first = { 0 };
	int status = CALL(session, nvmlDeviceGetMemoryInfo_v2, session->device, &memory);

	if (status == NV_FUNCTION_NOT_FOUND) {
		status = CALL(session, nvmlDeviceGetMemoryInfo, session->device, &first);
		memory.used = first.used;
		memory.total = first.total;
	}
	if (session->mig && status == NV_NO_PERMISSION)
		status = STATUS_MIG;
	values[QUANTITY_MEMORY] =
		checked(status, (double)memory.used, fmin((double)memory.total, MAX_BYTES));
	values[QUANTITY_MEMORY_TOTAL] = checked(status, (double)memory.total, MAX_BYTES);
	session->memory_changed |= status != NV_OK || memory.used != session->memory_used;
	session->memory_used = memory.used;
}

/* Not the energy counter: one call for that takes 4 ms of CPU time on an H200. */
static struct nvml_value read_power(const struct nvml_session *session)
{
	unsigned int milliwatts = 0;
	int status = CALL(session, nvmlDeviceGetPowerUsage, session->device, &milliwatts);

	return checked(status, milliwatts / 1e3, MAX_WATTS);
}

static struct nvml_value read_temperature(const struct nvml_session *session)
{
	struct nv_temperature sensor = { .version = NV_TEMPERATURE_V1, .sensor = NV_SENSOR_CHIP };
	unsigned int celsius = 0;
	int status = CALL(session, nvmlDeviceGetTemperatureV, session->device, &sensor);

	if (status != NV_FUNCTION_NOT_FOUND)
		return checked(status, sensor.celsius, MAX_CELSIUS);
	status = CALL(session, nvmlDeviceGetTemperature, session->device, NV_SENSOR_CHIP, &celsius);
	return checked(status, celsius, MAX_CELSIUS);
}

/* The driver also counts the time held back, but under field ids that differ between releases. */
static void read_throttling(const struct nvml_session *session, struct nvml_value *values)
{
	const unsigned long long power = NV_SLOW_POWER_CAP | NV_SLOW_POWER_BRAKE;
	const unsigned long long heat = NV_SLOW_HEAT_SOFTWARE | NV_SLOW_HEAT_HARDWARE;
	unsigned long long why = 0;
	int status = CALL(session, nvmlDeviceGetCurrentClocksEventReasons, session->device, &why);

	if (status == NV_FUNCTION_NOT_FOUND)
		status = CALL(session, nvmlDeviceGetCurrentClocksThrottleReasons, session->device,
			      &why);
	values[QUANTITY_THROTTLED] =
		checked(status, (why & (power | heat | NV_SLOW_HARDWARE)) != 0, 1);
	values[QUANTITY_THROTTLED_POWER] = checked(status, (why & power) != 0, 1);
	values[QUANTITY_THROTTLED_HEAT] = checked(status, (why & heat) != 0, 1);
}

static struct nvml_value read_ecc_errors(struct nvml_session *session)
{
	struct nvml_value grown[2];

	for (unsigned int type = NV_ECC_CORRECTED; type <= NV_ECC_UNCORRECTED; type++) {
		unsigned long long count = 0;
		int status = CALL(session, nvmlDeviceGetTotalEccErrors, session->device, type,
				  NV_ECC_SINCE_LOAD, &count);

		grown[type] = growth(&session->ecc_errors[type], status, count, 1, MAX_ERRORS);
	}
	return combine(grown[0], grown[1], grown[0].level + grown[1].level);
}

/* Between two readings the temperature holds, and new errors wait for the next. */
static void read_health(struct nvml_session *session, int64_t now_ns, struct nvml_value *values)
{
	bool counting = session->ecc_errors[0].known && session->ecc_errors[1].known;

	values[QUANTITY_ECC_ERRORS] =
		(struct nvml_value){ .status = counting ? NV_OK : STATUS_NOT_DUE, .counted = true };
	if (now_ns >= session->health_due_ns) {
		session->health_due_ns = now_ns + HEALTH_PERIOD_NS;
		session->temperature = read_temperature(session);
		values[QUANTITY_ECC_ERRORS] = read_ecc_errors(session);
	}
	values[QUANTITY_TEMPERATURE] = session->temperature;
}

/* For GPUs without GPM. The same fields for PCIe wrap within a tenth of a second. */
static void read_link_totals(struct nvml_session *session, struct nvml_value values[2])
{
	struct nv_field fields[] = { { .id = NV_FIELD_LINK_RECEIVED, .scope = NV_ALL_LINKS },
				     { .id = NV_FIELD_LINK_SENT, .scope = NV_ALL_LINKS } };
	int status = CALL(session, nvmlDeviceGetFieldValues, session->device, 2, fields);

	for (size_t i = 0; i < 2; i++) {
		int own = status == NV_OK ? fields[i].status : status;

		if (own == NV_OK && fields[i].type != NV_TYPE_U64)
			own = STATUS_ABSURD;
		values[i] = growth(&session->link_kib[i], own, fields[i].value, 1024, MAX_BYTES);
	}
}

static int prepare_gpm(struct nvml_session *session)
{
	struct nv_gpm_request *request = session->request;
	struct nv_gpm_support support = { NV_GPM_VERSION };
	int status = CALL(session, nvmlGpmQueryDeviceSupport, session->device, &support);

	if (status == NV_NOT_SUPPORTED || (status == NV_OK && !support.supported))
		return STATUS_NO_GPM;
	if (status == NV_OK && !request->earlier)
		status = CALL(session, nvmlGpmSampleAlloc, &request->earlier);
	return status == NV_OK ? CALL(session, nvmlGpmSampleAlloc, &request->later) : status;
}

static int evaluate_window(struct nvml_session *session)
{
	struct nv_gpm_request *request = session->request;

	request->version = NV_GPM_VERSION;
	request->n_metrics = N_GPM;
	for (size_t i = 0; i < N_GPM; i++)
		request->metrics[i] = (struct nv_gpm_metric){ gpm_metrics[i].id, .value = NAN };
	int status = CALL(session, nvmlGpmMetricsGet, request);

	/* A NaN among the SMs' shares is the only sign that the zeros beside it mean nothing. */
	for (size_t i = 0; i <= QUANTITY_DRAM - QUANTITY_SM_ACTIVE && status == NV_OK; i++) {
		const struct nv_gpm_metric *metric = &request->metrics[i];

		if (metric->status == NV_OK && (!isfinite(metric->value) || metric->value < 0))
			status = STATUS_NOT_A_NUMBER;
	}
	return status;
}

/* Returns the status of the window as a whole. */
static int read_gpm(struct nvml_session *session, struct nvml_value values[N_GPM])
{
	struct nv_gpm_request *request = session->request;
	int status = session->mig ? STATUS_MIG : request->later ? NV_OK : prepare_gpm(session);
	bool had_start = session->sampled;

	if (status == NV_OK)
		status = CALL(session, nvmlGpmSampleGet, session->device, request->later);
	session->sampled = status == NV_OK;
	if (session->sampled) {
		struct nv_sample *spare = request->earlier;

		status = had_start ? evaluate_window(session) : STATUS_PENDING;
		request->earlier = request->later;
		request->later = spare;
	}
	for (size_t i = 0; i < N_GPM; i++)
		values[i] = checked(status == NV_OK ? request->metrics[i].status : status,
				    request->metrics[i].value * gpm_metrics[i].unit,
				    gpm_metrics[i].most);
	return status;
}

/* A call that fails leaves its part of the model unknown, and with it the peaks that need it. */
static void find_peaks(struct nvml_session *session)
{
	char name[NV_NAME_SIZE + 1] = "";
	struct nvidia_model model = { .name = name };
	struct nv_device *device = session->device;

	if (CALL(session, nvmlDeviceGetName, device, name, NV_NAME_SIZE) != NV_OK)
		*name = '\0';
	if (CALL(session, nvmlDeviceGetCudaComputeCapability, device, &model.major, &model.minor))
		model.major = 0;
	if (CALL(session, nvmlDeviceGetNumGpuCores, device, &model.cores) != NV_OK)
		model.cores = 0;
	if (CALL(session, nvmlDeviceGetMemoryBusWidth, device, &model.bus_bits) != NV_OK)
		model.bus_bits = 0;
	session->peaks = nvidia_peaks_of(&model);
	session->has_peaks = true;
}

static struct nvml_value rate_of(struct nvml_value share, struct nvml_value clock, double peak)
{
	struct nvml_value rate = combine(share, clock, share.level * clock.level * peak);

	if (rate.status == NV_OK && peak <= 0)
		rate.status = STATUS_NO_PEAK;
	return rate;
}

/* The clock falls by a third under a power cap, so each window takes its own. */
static void derive_rates(struct nvml_session *session, struct nvml_value tensor_fp64,
			 struct nvml_value *values)
{
	const struct nvidia_peaks *peaks = &session->peaks;
	struct nvml_value clock = values[QUANTITY_CLOCK];
	struct nvml_value plain = rate_of(values[QUANTITY_FP64], clock, peaks->fp64);
	struct nvml_value tensor = rate_of(tensor_fp64, clock, peaks->tensor_fp64);

	values[QUANTITY_FLOPS_DP] = combine(plain, tensor, plain.level + tensor.level);
	values[QUANTITY_FLOPS_SP] = rate_of(values[QUANTITY_FP32], clock, peaks->fp32);
	values[QUANTITY_BANDWIDTH] =
		rate_of(values[QUANTITY_DRAM], read_clock(session, NV_CLOCK_MEMORY), peaks->bytes);
}

void nvml_session_read(struct nvml_session *session, int64_t now_ns,
		       struct nvml_value values[N_QUANTITIES])
{
	const struct nvml_value not_due = { .status = STATUS_NOT_DUE };
	bool with_power = now_ns >= session->power_due_ns;
	struct nvml_value gpm[N_GPM];

	values[QUANTITY_BUSY] = read_busy(session);
	values[QUANTITY_CLOCK] = read_clock(session, NV_CLOCK_SM);
	values[QUANTITY_POWER] = with_power ? read_power(session) : not_due;
	values[QUANTITY_XID_ERRORS] = (struct nvml_value){ .status = STATUS_PENDING };
	read_memory(session, values);
	read_throttling(session, values);
	read_health(session, now_ns, values);
	if (session->sampled && !session->has_peaks)
		find_peaks(session);
	/* Last of the slow calls, so that its window ends when the caller looks at the clock. */
	int status = read_gpm(session, gpm);

	for (size_t i = 0; i < N_GPM - 1; i++)
		values[QUANTITY_SM_ACTIVE + i] = gpm[i];
	derive_rates(session, gpm[N_GPM - 1], values);
	if (status == STATUS_NO_GPM || status == STATUS_MIG || status == NV_FUNCTION_NOT_FOUND) {
		values[QUANTITY_LINK_RECEIVED] = values[QUANTITY_LINK_SENT] = not_due;
		if (with_power)
			read_link_totals(session, &values[QUANTITY_LINK_RECEIVED]);
	}
	if (with_power)
		session->power_due_ns = now_ns + POWER_PERIOD_NS;
}

static int register_xids(struct nvml_session *session)
{
	struct nv_event_set *events = NULL;
	int status = CALL(session, nvmlEventSetCreate, &events);

	if (status != NV_OK)
		return status;
	status = CALL(session, nvmlDeviceRegisterEvents, session->device, NV_EVENT_XID, events);
	if (status == NV_OK)
		session->events = events;
	else
		CALL(session, nvmlEventSetFree, events);
	return status;
}

int nvml_session_take_xids(struct nvml_session *session, unsigned int *xids, size_t *n)
{
	int status = session->events ? NV_OK : register_xids(session);
	size_t most = *n;

	*n = 0;
	for (size_t i = 0; i < most && status == NV_OK; i++) {
		struct nv_event event = { 0 };

		status = CALL(session, nvmlEventSetWait_v2, session->events, &event, 0);
		if (status == NV_OK && event.type == NV_EVENT_XID)
			xids[(*n)++] = (unsigned int)MIN(event.xid, UNKNOWN_XID);
	}
	return status == NV_TIMEOUT || *n ? NV_OK : status;
}

int nvml_processes_add(const struct nv_process *records, size_t n_records,
		       pid_t pids[GPU_MAX_PROCESSES], size_t *n)
{
	ARRAY_FOR_EACH(record, records, n_records) {
		size_t at = 0;

		if (!record->pid || record->pid > MAX_PID)
			return STATUS_ABSURD;
		while (at < *n && pids[at] != (pid_t)record->pid)
			at++;
		if (at == GPU_MAX_PROCESSES)
			return STATUS_ABSURD;
		pids[at] = (pid_t)record->pid;
		*n += at == *n;
	}
	return NV_OK;
}

static int call_for_list(struct nvml_session *session, enum list_kind list, unsigned int *n,
			 struct nv_process *records)
{
	struct nv_device *device = session->device;

	if (list == LIST_COMPUTE)
		return CALL(session, nvmlDeviceGetComputeRunningProcesses_v3, device, n, records);
	if (list == LIST_GRAPHICS)
		return CALL(session, nvmlDeviceGetGraphicsRunningProcesses_v3, device, n, records);
	return CALL(session, nvmlDeviceGetMPSComputeRunningProcesses_v3, device, n, records);
}

/* Some drivers of series 535 write longer records, so the array is twice what NVML is told. */
static void read_list(struct nvml_session *session, enum list_kind list)
{
	static const unsigned int sizes[] = { 32, GPU_MAX_PROCESSES };
	int status = NV_INSUFFICIENT_SIZE;
	unsigned int n = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes) && status == NV_INSUFFICIENT_SIZE; i++) {
		free(session->processes[list]);
		session->processes[list] = xcalloc(2 * (size_t)sizes[i], sizeof(struct nv_process));
		n = sizes[i];
		status = call_for_list(session, list, &n, session->processes[list]);
		if (status == NV_OK && n > sizes[i])
			status = STATUS_ABSURD;
	}
	session->n_processes[list] = status == NV_OK ? n : 0;
	if (list != LIST_COMPUTE && (status == NV_NOT_SUPPORTED || status == NV_FUNCTION_NOT_FOUND))
		status = NV_OK;
	session->list_status[list] = status == NV_INSUFFICIENT_SIZE ? STATUS_ABSURD : status;
}

/* A process takes memory as it starts on a GPU, and the memory is far cheaper to ask for. */
int nvml_session_list_processes(struct nvml_session *session, int64_t now_ns,
				pid_t pids[GPU_MAX_PROCESSES], size_t *n)
{
	int status = NV_OK;

	*n = 0;
	for (enum list_kind list = 0; list < N_LISTS && status == NV_OK; list++) {
		bool early = list == LIST_COMPUTE && session->memory_changed;

		if (!session->processes[list] ||
		    now_ns - session->listed_ns[list] >=
			    (early ? COMPUTE_LIST_PERIOD_NS : LISTS_PERIOD_NS)) {
			read_list(session, list);
			session->listed_ns[list] = now_ns;
			session->memory_changed &= !early;
		}
		status = session->list_status[list];
		if (status == NV_OK)
			status = nvml_processes_add(session->processes[list],
						    session->n_processes[list], pids, n);
	}
	return status;
}
