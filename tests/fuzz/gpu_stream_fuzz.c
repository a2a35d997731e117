/* Whatever a driver replies or streams, nothing is read out of bounds and no count is a spike. */
#include "source/gpu/drm_uapi.h"
#include "source/gpu/oa_driver.h"
#include "tests/support/fuzz.h"

#include <string.h>
#include <sys/param.h>

/* It gives the same bytes for every question. */
struct parrot {
	struct host host;
	const uint8_t *data;
	size_t size;
};

static ssize_t parrot_read(struct host *host, int fd, void *buffer, size_t size)
{
	const struct parrot *parrot = (struct parrot *)host;

	memcpy(buffer, parrot->data, MIN(size, parrot->size));
	return (ssize_t)MIN(size, parrot->size);
}

static void *pointer_from(uint64_t number)
{
	void *pointer;

	memcpy(&pointer, &number, sizeof(pointer));
	return pointer;
}

static int parrot_ioctl(struct host *host, int fd, unsigned long request, void *argument)
{
	size_t size = ((struct parrot *)host)->size;

	if (request == XE_IOCTL_QUERY) {
		struct xe_query *query = argument;

		if (query->data)
			parrot_read(host, fd, pointer_from(query->data), query->size);
		query->size = (uint32_t)size;
	} else if (request == I915_IOCTL_QUERY) {
		struct i915_query_item *item = pointer_from(((struct i915_query *)argument)->items);

		if (item->data)
			parrot_read(host, fd, pointer_from(item->data), (size_t)item->length);
		item->length = (int32_t)size;
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct host_ops ops = { .read = parrot_read, .ioctl = parrot_ioctl };
	static const struct {
		const struct oa_driver *driver;
		uint32_t pci_id;
	} gpus[] = { { &oa_i915, 0x9a49 }, { &oa_xe, 0x9a49 }, { &oa_xe, 0xe20b } };
	struct parrot parrot = { { &ops }, data, size };

	for (size_t i = 0; i < ARRAY_SIZE(gpus); i++) {
		const struct oa_platform *platform = oa_platform_find(gpus[i].pci_id);
		struct oa_decoder decoder = { .platform = platform,
					      .counters = &oa_configs[platform->live].counters,
					      .n_eus = 96,
					      .timestamp_hz = 19200000 };
		struct oa_gpu_info info = { 0 };
		struct oa_batch batch = { 0 };

		gpus[i].driver->probe(&parrot.host, 0, &info);
		gpus[i].driver->read(&parrot.host, 0, &decoder, &batch);
		for (size_t count = 0; count < N_OA_EU_COUNTS; count++)
			if ((double)batch.counts[count] > 96 * 2e10 * (batch.seconds + 1e-3))
				abort();
	}
	return 0;
}
