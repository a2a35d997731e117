/*
 * A libnvidia-ml.so.1 for tests, with the faults that an H200 showed and those that NVML documents.
 * Each call reads the folder $FAKE_NVML: the file "nvml" for the library, and for each GPU a file
 * with its PCI address for a name. They hold words such as "blocks=33 mig=1":
 *
 *   blocks   SMs at work, of 132       error   what every call returns     hang     calls block
 *   no_gpm   it is older than Hopper   mig     it is split                 no_fp64  GPM lacks it
 *   nan      GPM gives zeros and a NaN, as it does for any window of 100 ms or less
 *   resets   a handle from before this number changed gives only "Unknown Error"
 *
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

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct nv_device devices[16];
static atomic_int n_users, n_stuck;

static int open_file(const char *name, int flags)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/%s", getenv("FAKE_NVML"), name);
	return open(path, flags | O_CLOEXEC, 0644);
}

static int setting(const char *file, const char *key)
{
	char text[256] = "";
	int fd = open_file(file, O_RDONLY);
	const char *word = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, key) : NULL;

	if (fd >= 0)
		close(fd);
	return word ? (int)strtol(word + strlen(key), NULL, 10) : 0;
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
	*use = (struct nv_utilization){ setting(device->address, "blocks=") ? 100 : 0, 7 };
	return setting(device->address, "mig=") ? NV_NOT_SUPPORTED : enter(device);
}

int nvmlDeviceGetClockInfo(struct nv_device *device, unsigned int domain, unsigned int *mhz)
{
	*mhz = domain == NV_CLOCK_SM ? 1980 : 3201;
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

#ifndef BEFORE_GPM
int nvmlDeviceGetMemoryInfo_v2(struct nv_device *device, struct nv_memory_v2 *memory)
{
	if (memory->version != 0x02000028)
		return NV_ARGUMENT_MISMATCH;
	*memory = (struct nv_memory_v2){ memory->version, 150000000000, 600000000, 29400000000,
					 120000000000 };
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
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	*sample = (struct nv_sample){ device, (double)now.tv_sec + (double)now.tv_nsec / 1e9 };
	return status;
}

int nvmlGpmMetricsGet(struct nv_gpm_request *request)
{
	/* By id, and all different, so that a mix-up shows. */
	static const double of_full[] = {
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

		metric->status = lacking ? NV_NOT_SUPPORTED : NV_OK;
		metric->value = empty && metric->id == 10 ? NAN : share * of_full[metric->id];
	}
	return enter(device);
}
#endif
