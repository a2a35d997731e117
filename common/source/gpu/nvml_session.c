/* Loads NVML, and asks it about one GPU. */
#include "source/gpu/nvml_session.h"

#include "base/alloc.h"

#include <dlfcn.h>
#include <math.h>

#define N_GPM (N_QUANTITIES - QUANTITY_SM_ACTIVE)

/* An older library lacks some functions, which costs only what rests on them. */
#define CALL(session, name, ...)                                                                   \
	((session)->name ? (session)->name(__VA_ARGS__) : NV_FUNCTION_NOT_FOUND)

struct nvml_session {
#define POINTER(name, ...) int (*(name))(__VA_ARGS__);
	NVML_FUNCTIONS(POINTER)
	struct nv_device *device;
	bool mig;
	bool sampled; /* request.earlier holds the start of a window */
	struct nv_gpm_request request;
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
	if (session->request.earlier)
		CALL(session, nvmlGpmSampleFree, session->request.earlier);
	if (session->request.later)
		CALL(session, nvmlGpmSampleFree, session->request.later);
	session->nvmlShutdown();
	free(session);
}

void nvml_session_check_mig(struct nvml_session *session)
{
	unsigned int mode = 0, pending;

	session->mig =
		CALL(session, nvmlDeviceGetMigMode, session->device, &mode, &pending) == NV_OK &&
		mode == NV_MIG_ENABLED;
}

static struct nvml_value read_busy(const struct nvml_session *session)
{
	struct nv_utilization use = { 0 };
	int status = session->mig
			     ? STATUS_MIG
			     : CALL(session, nvmlDeviceGetUtilizationRates, session->device, &use);

	return (struct nvml_value){ status, use.gpu / 100.0 };
}

static struct nvml_value read_clock(const struct nvml_session *session)
{
	unsigned int mhz = 0;
	int status = CALL(session, nvmlDeviceGetClockInfo, session->device, NV_CLOCK_SM, &mhz);

	return (struct nvml_value){ status, mhz * 1e6 };
}

/* Where there are both calls, the first also counts what the driver reserves for itself. */
static struct nvml_value read_memory(const struct nvml_session *session)
{
	struct nv_memory_v2 memory = { NV_MEMORY_V2 };
	struct nv_memory first = { 0 };
	int status = CALL(session, nvmlDeviceGetMemoryInfo_v2, session->device, &memory);

	if (status == NV_FUNCTION_NOT_FOUND) {
		status = CALL(session, nvmlDeviceGetMemoryInfo, session->device, &first);
		memory.used = first.used;
	}
	if (session->mig && status == NV_NO_PERMISSION)
		status = STATUS_MIG;
	return (struct nvml_value){ status, (double)memory.used };
}

/* Not the energy counter: one call for that takes 4 ms of CPU time on an H200. */
static struct nvml_value read_power(const struct nvml_session *session)
{
	unsigned int milliwatts = 0;
	int status = CALL(session, nvmlDeviceGetPowerUsage, session->device, &milliwatts);

	return (struct nvml_value){ status, milliwatts / 1e3 };
}

static int prepare_gpm(struct nvml_session *session)
{
	struct nv_gpm_request *request = &session->request;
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
	static const unsigned int ids[N_GPM] = { NV_GPM_SM_ACTIVE, NV_GPM_SM_OCCUPANCY,
						 NV_GPM_TENSOR,	   NV_GPM_FP64,
						 NV_GPM_FP32,	   NV_GPM_DRAM };
	struct nv_gpm_request *request = &session->request;

	request->version = NV_GPM_VERSION;
	request->n_metrics = N_GPM;
	for (size_t i = 0; i < N_GPM; i++)
		request->metrics[i] = (struct nv_gpm_metric){ ids[i], .value = NAN };
	int status = CALL(session, nvmlGpmMetricsGet, request);

	/* A NaN is the only sign that the zeros beside it were not measured either. */
	for (size_t i = 0; i < N_GPM && status == NV_OK; i++) {
		const struct nv_gpm_metric *metric = &request->metrics[i];

		if (metric->status == NV_OK && (!isfinite(metric->value) || metric->value < 0))
			status = STATUS_NOT_A_NUMBER;
	}
	return status;
}

static void read_gpm(struct nvml_session *session, struct nvml_value *values)
{
	struct nv_gpm_request *request = &session->request;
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
		values[i] =
			(struct nvml_value){ status == NV_OK ? request->metrics[i].status : status,
					     request->metrics[i].value / 100 };
}

void nvml_session_read(struct nvml_session *session, bool with_power,
		       struct nvml_value values[N_QUANTITIES])
{
	values[QUANTITY_BUSY] = read_busy(session);
	values[QUANTITY_CLOCK] = read_clock(session);
	values[QUANTITY_MEMORY] = read_memory(session);
	values[QUANTITY_POWER] =
		with_power ? read_power(session) : (struct nvml_value){ STATUS_PENDING };
	/* Last, so that its window ends when the caller looks at the clock. */
	read_gpm(session, &values[QUANTITY_SM_ACTIVE]);
}
