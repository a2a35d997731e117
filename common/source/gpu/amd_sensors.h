/* One reading of amdgpu's files in sysfs, which never wakes the GPU or keeps it awake. */
#pragma once

#include "base/host.h"
#include "model/reason.h"
#include "source/gpu/amd_record.h"

/* In base units: shares, Hz, bytes, watts, degrees Celsius and bytes a second. */
enum amd_quantity {
	AMD_BUSY,
	AMD_CLOCK,
	AMD_MEMORY_BUSY,
	AMD_MEMORY_USED,
	AMD_MEMORY_TOTAL,
	AMD_POWER,
	AMD_TEMPERATURE,
	AMD_THROTTLED, /* the rest come from gpu_metrics */
	AMD_THROTTLED_POWER,
	AMD_THROTTLED_HEAT,
	AMD_LINK_RECEIVE,
	AMD_LINK_TRANSMIT,
	N_AMD_QUANTITIES
};

struct amd_value {
	enum reason reason;
	double level;
	struct error why; /* "" unless the reason is a fault: unsupported, denied or lost */
};

struct amd_reading {
	int64_t end_ns, window_ns; /* the levels stand for the time since the last reading */
	struct amd_value values[N_AMD_QUANTITIES];
};

/* Give the first two. The rest is state, and starts as zero. */
struct amd_sensors {
	struct host *host;
	const char *address;

	int64_t read_ns;
	bool has_record;
	struct amd_record record; /* of the last reading */
	int64_t idle_since_ns, rest_until_ns, next_rest_ns, rest_spacing_ns;
};

/* It can wait for the GPU's firmware. */
void amd_sensors_read(struct amd_sensors *sensors, struct amd_reading *out);
