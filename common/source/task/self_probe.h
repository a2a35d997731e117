/* A host for a perf_pool, under which events are tried on the calling thread and not on a CPU. */
#pragma once

#include "base/host.h"

struct self_probe {
	struct host host;
	struct host *inner;
};

void self_probe_init(struct self_probe *own, struct host *inner);
