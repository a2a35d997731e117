/*
 * The thread that opens, reads and closes one GPU's OA stream, so that nobody else waits for the
 * driver. Only oa_device_read() may be called from another thread than the one that scans.
 */
#pragma once

#include "source/gpu/intel_pmu.h"
#include "source/gpu/oa_driver.h"
#include "source/source.h"

struct oa_device;

struct oa_orders {
	enum reason closed; /* with one, the stream is closed and readings give it */
	bool gen11;	    /* that generation is allowed */
	int64_t period_ns;  /* between two reads of the stream */

	/* How often the driver has been unbound. A stream goes silent then, and gives no error. */
	unsigned int n_unbinds;

	/* It opens when this says that the GPU is quiet. Keep it open until the next orders. */
	struct intel_pmu *quiet;
	enum reason blind; /* with one, it must open at a quiet moment but cannot find one */
};

/* The thread starts with the first orders that want the stream. */
struct oa_device *oa_device_new(struct host *host, const struct oa_driver *driver,
				const char *address);

/* A thread that is stuck in the driver is left to clean up by itself, and still uses the host. */
void oa_device_free(struct oa_device *device); /* accepts NULL */

/* It waits, but briefly, until the thread has found out whether this GPU has a usable unit. */
void oa_device_order(struct oa_device *device, const struct oa_orders *orders);

/* Waits, for a limited time, until a stream that is not wanted is closed. */
void oa_device_settle(struct oa_device *device);

/* The totals of the N_OA_EU_COUNTS. It never waits for the driver. */
void oa_device_read(struct oa_device *device, struct raw_reading *reading);

/* Why the last attempt failed, or REASON_NONE if it did not. */
enum reason oa_device_trouble(struct oa_device *device, struct error *why);
