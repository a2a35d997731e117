/* The node's GPUs, for those who want more than their counters. */
#pragma once

#include "source/gpu/gpu_driver.h"

extern const struct source_kind gpu_kind;

struct gpu {
	char *address;
	const struct gpu_driver *driver;
	void *state;
	bool bound; /* at the last scan */
};

/* The GPUs in the order of their numbers, until the next scan. The kind's state may be NULL. */
const struct gpu *gpu_list_known(const void *kind_state, size_t *n);

/* Whether a driver that hwtally knows has a GPU. It needs no scan. */
bool gpu_any_is_bound(struct host *host);
