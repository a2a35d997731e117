/* Whatever amdgpu's gpu_metrics and its other files hold, each value is possible or has a reason.
 */
#include "source/gpu/amd_kfd.h"
#include "source/gpu/amd_sensors.h"
#include "tests/support/fuzz.h"

#include <string.h>
#include <sys/param.h>

/* Every file holds the same bytes, and every folder one entry. */
struct echo_host {
	struct host host;
	const uint8_t *data;
	size_t size;
	int64_t now_ns;
	bool unread;
};

static int echo_open(struct host *host, const char *path, int flags)
{
	((struct echo_host *)host)->unread = true;
	return 3;
}

static ssize_t echo_read(struct host *host, int fd, void *buffer, size_t size)
{
	struct echo_host *echo = (struct echo_host *)host;

	if (!echo->unread)
		return 0;
	echo->unread = false;
	memcpy(buffer, echo->data, MIN(size, echo->size));
	return (ssize_t)MIN(size, echo->size);
}

static void echo_close(struct host *host, int fd)
{
}

static int echo_list(struct host *host, const char *path, char ***names)
{
	*names = xzalloc(sizeof(**names));
	**names = xstrdup("1");
	return 1;
}

static int64_t echo_now(struct host *host, clockid_t clock)
{
	return ((struct echo_host *)host)->now_ns += 250000000;
}

static void check(const struct amd_reading *reading)
{
	for (size_t i = 0; i < N_AMD_QUANTITIES; i++) {
		const struct amd_value *value = &reading->values[i];
		bool share = i == AMD_BUSY || (i >= AMD_THROTTLED && i <= AMD_THROTTLED_HEAT);

		if (!value->reason && !(value->level >= 0 && value->level <= (share ? 1 : 1e13)))
			abort();
		if ((value->reason == REASON_LOST || value->reason == REASON_UNSUPPORTED) &&
		    !*value->why.text)
			abort();
	}
}

/* Each half of the input is one reading. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct host_ops ops = { .open = echo_open,
					     .read = echo_read,
					     .close = echo_close,
					     .list = echo_list,
					     .now = echo_now };
	struct echo_host echo = { { &ops }, data, size / 2 };
	struct amd_sensors sensors = { .host = &echo.host, .address = "0000:03:00.0" };
	pid_t pids[GPU_MAX_PROCESSES];
	struct amd_reading reading;
	struct amd_record record;
	struct error err;

	if (size < 2)
		return 0;
	/* Here, unlike in the sensors' buffer, a read beyond the end shows. */
	if (amd_record_parse(data, size, &record, &err) > 0)
		abort();
	for (int i = 0; i < 2; i++, echo.data += echo.size) {
		amd_sensors_read(&sensors, &reading);
		check(&reading);
	}
	echo.data = data;
	if (amd_kfd_list_processes(&echo.host, sensors.address, pids, &err) > 1)
		abort();
	return 0;
}
