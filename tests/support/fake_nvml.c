/*
 * A libnvidia-ml.so.1 for tests, with the faults that an H200 showed and those that NVML documents.
 * Each call reads the folder $FAKE_NVML: the file "nvml" for the library, and for each GPU a file
 * with its PCI address for a name. They hold words such as "blocks=33 mig=1":
 *
 *   blocks   SMs at work, of 132       error   what every call returns     hang     calls block
 *   no_gpm   it is older than Hopper   mig     it is split                 no_fp64  GPM lacks it
 *   nan      GPM gives zeros and a NaN, as it does for any window of 100 ms or less
 *   resets   a handle from before this number changed gives only "Unknown Error"
 *   slow     the mask of why the clock is low      mhz, celsius   the SMs' clock, the temperature
 *   ecc1, ecc2   totals of corrected and uncorrected errors      link_kib  NVLink's growth each
 * second gpmN     the value of GPM's metric N, in place of what the blocks give cc       the
 * compute capability, such as 100    h800   it has that name     busy   the percentage pids, mps,
 * graphics   comma lists of processes   many   so many pids, from 1 on overrun  a list claims more
 * than there was room for     no_list   what asking for a list returns
 *
 * Each line that is appended to the file "ADDRESS.xids" is an Xid error of that code.
 * The file "users" there has a byte for each user, and "short" appears after such a window.
 * Built with -DBEFORE_GPM, it lacks the functions that a library of 2021 did.
 */
#include "source/gpu/nvml_api.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define N_SMS 132.0
#define INVALID_ARGUMENT 2

#define DECLARE(name, ...) int name(__VA_ARGS__);
NVML_FUNCTIONS(DECLARE)

struct nv_device {
	char address[32];
	atomic_int resets;
};

struct nv_sample {
	struct nv_device *device;
	double seconds;
};

struct nv_event_set {
	struct nv_device *device;
	char file[40];
	off_t offset;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct nv_device devices[16];
static atomic_int n_users, n_stuck;

static int open_file(const char *name, int flags)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/%s", getenv("FAKE_NVML"), name);
	return open(path, flags | O_CLOEXEC, 0644);
}

#define TEXT_SIZE 512

/* What follows the key, or NULL. */
static char *find_word(const char *file, const char *key, char text[TEXT_SIZE])
{
	int fd = open_file(file, O_RDONLY);
	ssize_t n = fd < 0 ? 0 : read(fd, text, TEXT_SIZE - 1);

	text[n > 0 ? n : 0] = '\0';
	if (fd >= 0)
		close(fd);

	char *word = strstr(text, key);

	return word ? word + strlen(key) : NULL;
}

static double number(const char *file, const char *key, double otherwise)
{
	char text[TEXT_SIZE];
	const char *word = find_word(file, key, text);

	return word ? strtod(word, NULL) : otherwise;
}

static int setting(const char *file, const char *key)
{
	return (int)number(file, key, 0);
}

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int obey(const char *file)
{
	n_stuck++;
	while (setting(file, "hang="))
		usleep(50000);
	n_stuck--;
	return setting(file, "error=");
}

/* As if it took a lock that a stuck call holds. */
__attribute__((destructor)) static void wait_for_calls(void)
{
	while (n_stuck)
		usleep(50000);
}

static int enter(const struct nv_device *device)
{
	if (device->resets != setting(device->address, "resets="))
		return NV_UNKNOWN;
	return n_users ? obey(device->address) : NV_UNINITIALIZED;
}

static int count_users(int change)
{
	pthread_mutex_lock(&lock);
	int fd = open_file("users", O_WRONLY | O_CREAT);

	n_users += change;
	if (n_users < 0 || (fd >= 0 && (ftruncate(fd, n_users) < 0 || close(fd) < 0)))
		abort();
	pthread_mutex_unlock(&lock);
	return NV_OK;
}

int nvmlInit_v2(void)
{
	int status = obey("nvml");

	return status ? status : count_users(1);
}

int nvmlShutdown(void)
{
	return count_users(-1);
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, struct nv_device **out)
{
	struct nv_device *device = devices;
	int fd = open_file(address, O_RDONLY);

	if (fd < 0)
		return NV_NOT_FOUND;
	close(fd);
	pthread_mutex_lock(&lock);
	while (*device->address && strcmp(device->address, address) != 0)
		device++;
	if (!*device->address)
		snprintf(device->address, sizeof(device->address), "%s", address);
	pthread_mutex_unlock(&lock);
	device->resets = setting(address, "resets=");
	*out = device;
	return enter(device);
}

int nvmlDeviceGetMigMode(struct nv_device *device, unsigned int *mode, unsigned int *pending)
{
	*mode = *pending = (unsigned int)setting(device->address, "mig=");
	return enter(device);
}

/* One block is enough for 100 %. */
int nvmlDeviceGetUtilizationRates(struct nv_device *device, struct nv_utilization *use)
{
	double percent =
		number(device->address, "busy=", setting(device->address, "blocks=") ? 100 : 0);

	*use = (struct nv_utilization){ (unsigned int)percent, 7 };
	return setting(device->address, "mig=") ? NV_NOT_SUPPORTED : enter(device);
}

int nvmlDeviceGetClockInfo(struct nv_device *device, unsigned int domain, unsigned int *mhz)
{
	*mhz = domain == NV_CLOCK_SM ? (unsigned int)number(device->address, "mhz=", 1980) : 3201;
	return enter(device);
}

int nvmlDeviceGetMemoryInfo(struct nv_device *device, struct nv_memory *memory)
{
	*memory = (struct nv_memory){ 150000000000, 29400000000, 120600000000 };
	return enter(device);
}

int nvmlDeviceGetPowerUsage(struct nv_device *device, unsigned int *milliwatts)
{
	*milliwatts = 82000 + 2000 * (unsigned int)setting(device->address, "blocks=");
	return enter(device);
}

int nvmlDeviceGetTemperature(struct nv_device *device, unsigned int sensor, unsigned int *celsius)
{
	*celsius = (unsigned int)number(device->address, "celsius=", 41);
	return sensor ? INVALID_ARGUMENT : enter(device);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(struct nv_device *device, unsigned long long *mask)
{
	*mask = (unsigned long long)setting(device->address, "slow=");
	return enter(device);
}

int nvmlDeviceGetTotalEccErrors(struct nv_device *device, unsigned int type, unsigned int since,
				unsigned long long *count)
{
	*count = (unsigned long long)number(device->address, type ? "ecc2=" : "ecc1=", 0);
	return since || type > 1 ? INVALID_ARGUMENT : enter(device);
}

/* It sends twice what it receives. Any other field, such as a renumbered one, aborts. */
int nvmlDeviceGetFieldValues(struct nv_device *device, int n, struct nv_field *fields)
{
	double kib = number(device->address, "link_kib=", 0);

	for (struct nv_field *field = fields; field < fields + n; field++) {
		if ((field->id != 138 && field->id != 139) || field->scope != 0xffffffff)
			abort();
		field->status = kib > 0 ? NV_OK : NV_NOT_SUPPORTED;
		field->type = 3;
		field->value =
			(unsigned long long)(seconds_now() * kib * (field->id == 138 ? 2 : 1));
	}
	return enter(device);
}

int nvmlDeviceGetName(struct nv_device *device, char *name, unsigned int size)
{
	snprintf(name, size, "NVIDIA %s", setting(device->address, "h800=") ? "H800" : "H200");
	return enter(device);
}

int nvmlDeviceGetCudaComputeCapability(struct nv_device *device, int *major, int *minor)
{
	int both = (int)number(device->address, "cc=", 90);

	*major = both / 10;
	*minor = both % 10;
	return enter(device);
}

int nvmlEventSetCreate(struct nv_event_set **set)
{
	*set = calloc(1, sizeof(**set));
	return NV_OK;
}

int nvmlEventSetFree(struct nv_event_set *set)
{
	free(set);
	return NV_OK;
}

/* What came before is never delivered. */
int nvmlDeviceRegisterEvents(struct nv_device *device, unsigned long long types,
			     struct nv_event_set *set)
{
	set->device = device;
	snprintf(set->file, sizeof(set->file), "%s.xids", device->address);

	int fd = open_file(set->file, O_RDONLY);

	if (fd >= 0) {
		set->offset = lseek(fd, 0, SEEK_END);
		close(fd);
	}
	return types == 0x8 ? enter(device) : NV_NOT_SUPPORTED;
}

int nvmlEventSetWait_v2(struct nv_event_set *set, struct nv_event *event, unsigned int ms)
{
	char line[32] = "", *end;
	int fd = open_file(set->file, O_RDONLY);
	bool any = fd >= 0 && pread(fd, line, sizeof(line) - 1, set->offset) > 0;

	if (fd >= 0)
		close(fd);
	*event = (struct nv_event){ set->device, 0x8, strtoull(line, &end, 10), ~0U, ~0U };
	if (!any || *end != '\n')
		return NV_TIMEOUT;
	set->offset += end - line + 1;
	return NV_OK;
}

#ifndef BEFORE_GPM
int nvmlDeviceGetTemperatureV(struct nv_device *device, struct nv_temperature *sensor)
{
	sensor->celsius = (int)number(device->address, "celsius=", 41);
	return sensor->version == 0x0100000c && !sensor->sensor ? enter(device)
								: NV_ARGUMENT_MISMATCH;
}

int nvmlDeviceGetCurrentClocksEventReasons(struct nv_device *device, unsigned long long *mask)
{
	return nvmlDeviceGetCurrentClocksThrottleReasons(device, mask);
}

int nvmlDeviceGetNumGpuCores(struct nv_device *device, unsigned int *cores)
{
	*cores = 16896;
	return enter(device);
}

int nvmlDeviceGetMemoryBusWidth(struct nv_device *device, unsigned int *bits)
{
	*bits = 6016;
	return enter(device);
}

static int list(struct nv_device *device, const char *key, unsigned int many, unsigned int *n,
		struct nv_process *records)
{
	char text[TEXT_SIZE], *at = find_word(device->address, key, text);
	unsigned int room = *n;

	for (*n = 0; at || *n < many; ++*n) {
		unsigned int pid = at ? (unsigned int)strtoul(at, &at, 10) : *n + 1;

		if (*n < room)
			records[*n] = (struct nv_process){ pid, 1 << 29, ~0U, ~0U };
		at = at && *at == ',' ? at + 1 : NULL;
	}
	if (*n > room)
		return NV_INSUFFICIENT_SIZE;
	*n += setting(device->address, "overrun=") ? 100000 : 0;
	return setting(device->address, "no_list=") ?: enter(device);
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct nv_device *device, unsigned int *n,
					    struct nv_process *records)
{
	return list(device, "pids=", (unsigned int)setting(device->address, "many="), n, records);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(struct nv_device *device, unsigned int *n,
					     struct nv_process *records)
{
	return list(device, "graphics=", 0, n, records);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(struct nv_device *device, unsigned int *n,
					       struct nv_process *records)
{
	return list(device, "mps=", 0, n, records);
}

/* The memory in use follows the compute processes. */
int nvmlDeviceGetMemoryInfo_v2(struct nv_device *device, struct nv_memory_v2 *memory)
{
	char text[TEXT_SIZE], *pids = find_word(device->address, "pids=", text);

	if (memory->version != 0x02000028)
		return NV_ARGUMENT_MISMATCH;
	*memory = (struct nv_memory_v2){ memory->version, 150000000000, 600000000, 29400000000,
					 120000000000 };
	for (; pids && *pids > ' '; pids++)
		memory->used += (unsigned char)*pids;
	return setting(device->address, "mig=") ? NV_NO_PERMISSION : enter(device);
}

int nvmlGpmQueryDeviceSupport(struct nv_device *device, struct nv_gpm_support *support)
{
	support->supported = !setting(device->address, "no_gpm=");
	return support->version == 1 ? enter(device) : NV_ARGUMENT_MISMATCH;
}

int nvmlGpmSampleAlloc(struct nv_sample **sample)
{
	*sample = calloc(1, sizeof(**sample));
	return NV_OK;
}

int nvmlGpmSampleFree(struct nv_sample *sample)
{
	free(sample);
	return NV_OK;
}

int nvmlGpmSampleGet(struct nv_device *device, struct nv_sample *sample)
{
	int status = enter(device);

	*sample = (struct nv_sample){ device, seconds_now() };
	return status;
}

int nvmlGpmMetricsGet(struct nv_gpm_request *request)
{
	/* By id, and all different, so that a mix-up shows. */
	static const double of_full[62] = {
		[2] = 100, [3] = 50, [5] = 40, [10] = 30, [11] = 20, [12] = 10
	};
	const struct nv_device *device = request->earlier->device;

	if (request->version != 1 || !device || device != request->later->device)
		return INVALID_ARGUMENT;
	bool brief = request->later->seconds - request->earlier->seconds <= 0.1;
	bool empty = brief || setting(device->address, "nan=");
	double share = empty ? 0 : setting(device->address, "blocks=") / N_SMS;

	if (brief)
		close(open_file("short", O_WRONLY | O_CREAT));
	for (unsigned int i = 0; i < request->n_metrics; i++) {
		struct nv_gpm_metric *metric = &request->metrics[i];
		bool lacking = metric->id == 11 && setting(device->address, "no_fp64=");
		char key[16];

		metric->status = lacking ? NV_NOT_SUPPORTED : NV_OK;
		metric->value = empty && metric->id == 10 ? NAN : share * of_full[metric->id];
		snprintf(key, sizeof(key), "gpm%u=", metric->id);
		metric->value = empty ? metric->value : number(device->address, key, metric->value);
	}
	return enter(device);
}
#endif
