/*
 * The thread that asks NVML about one GPU, and the totals that it keeps. Only nvidia_device_read()
 * may be called from another thread than the one that scans.
 */
#pragma once

#include "source/gpu/nvml_session.h"

struct nvidia_device;

struct nvidia_total {
	int status;	     /* the rest holds only with NV_OK */
	uint64_t until_ns;   /* the end of the last window that had a value */
	uint64_t covered_ns; /* the length of all such windows */
	uint64_t count;	     /* the level times seconds, in the quantity's unit */
};

/* What one count of each quantity stands for. */
double nvidia_device_unit(enum nvml_quantity quantity);

struct nvidia_device *nvidia_device_new(const char *address);

/* It waits briefly. A thread that is stuck in the driver is left behind, and cannot hold up exit.
 */
void nvidia_device_free(struct nvidia_device *device);

/* Has it read at that period, or with 0 let go of NVML. It never waits. */
void nvidia_device_order(struct nvidia_device *device, int64_t period_ns);

/* Waits, for a limited time, until it has let go if it was told to. */
void nvidia_device_settle(struct nvidia_device *device);

/* It never waits for the driver. */
struct nvidia_total nvidia_device_read(struct nvidia_device *device, enum nvml_quantity quantity);
