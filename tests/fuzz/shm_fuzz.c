/* libhwtally on any bytes in place of the daemon's file, also when they change under it. */
#include "client/lib/segment.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_all(const struct segment *segment)
{
	static const char *const metrics[] = { "cpu.busy", "cpu.ipc", "memory.used", "" };
	static const char *const scopes[] = { "node", "cpu1", "a scope that is longer than any" };

	for (size_t i = 0; i < ARRAY_SIZE(metrics) * ARRAY_SIZE(scopes); i++) {
		struct hwtally_reading reading;
		uint32_t value, turn;
		char unit[4];
		enum hwtally_status found =
			segment_find(segment, metrics[i % ARRAY_SIZE(metrics)],
				     scopes[i / ARRAY_SIZE(metrics)], &value, unit, sizeof(unit));

		assert(value == SEGMENT_NO_VALUE || value < segment->header.n_values);
		if (segment_read(segment, value, &reading, &turn) == HWTALLY_OK && !found)
			assert(reading.reason || isfinite(reading.value));
		assert(hwtally_reason_name(reading.reason));
	}
	assert(segment_probe(segment) != HWTALLY_OK); /* nobody holds the lock */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("values", 0);
	struct segment segment;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (write(fd, data, size) == (ssize_t)size && segment_open(&segment, path) == HWTALLY_OK) {
		read_all(&segment);
		/* Other bytes between the two stamps, and then a cut. */
		if (pwrite(fd, data + size / 2, size / 4, sizeof(struct shm_header) / 2) > 0)
			read_all(&segment);
		if (ftruncate(fd, (off_t)(data[size / 2] * size / 256)) == 0)
			read_all(&segment);
		segment_close(&segment);
	}
	close(fd);
	return 0;
}
