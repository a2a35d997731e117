/* A host for a perf_pool, under which events are tried on the calling thread and not on a CPU. */
#pragma once

#include "base/host.h"

struct own_thread {
	struct host host;
	struct host *inner;
};

void own_thread_init(struct own_thread *own, struct host *inner);
