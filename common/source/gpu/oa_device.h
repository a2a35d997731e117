/*
 * The thread that opens, reads and closes one GPU's OA stream, so that nobody else waits for the
 * driver. Only oa_device_read() may be called from another thread than the one that scans.
 */
#pragma once

#include "source/gpu/intel_pmu.h"
#include "source/gpu/oa_driver.h"
#include "source/source.h"

#define OA_UNIT_OF "the OA unit of the GPU at %s"
#define XE_IDLE_DIR "/sys/bus/pci/devices/%s/tile0/gt0/gtidle"

struct oa_device;

struct oa_settings {
	enum reason closed; /* if set, the stream is closed and readings have this reason */
	bool gen11;	    /* that generation is allowed */
	int64_t period_ns;  /* between two reads of the stream */

	/* How often the driver has been unbound. A stream goes silent then, and gives no error. */
	unsigned int n_unbinds;

	/* The stream opens when this PMU shows a quiet GPU. Keep it until the next settings. */
	struct intel_pmu *quiet;
	bool when_asleep; /* without a PMU: it opens when XE_IDLE_DIR shows the GPU in C6 */
	enum reason no_quiet_reason; /* if set, why no quiet moment can be found */
};

/* The thread starts with the first settings that want the stream. */
struct oa_device *oa_device_new(struct host *host, const struct oa_driver *driver,
				const char *address);

/* A thread that is stuck in the driver is left to clean up by itself, and still uses the host. */
void oa_device_free(struct oa_device *device); /* accepts NULL */

/* Waits briefly, until the thread has found out whether this GPU has a usable unit. */
void oa_device_configure(struct oa_device *device, const struct oa_settings *wanted);

/* Waits, for a limited time, until a stream that is not wanted is closed. */
void oa_device_settle(struct oa_device *device);

/* Gives the N_OA_EU_COUNTS totals, and all of the reading but its values. It never waits for the
 * driver. */
void oa_device_read(struct oa_device *device, struct raw_reading *reading, uint64_t *totals);

/* Why the last attempt failed, or REASON_NONE if it did not. */
enum reason oa_device_failure(struct oa_device *device, struct error *why);

/* The sentence for the usual cause of REASON_DENIED. */
void oa_device_explain_denial(const struct oa_driver *driver, const char *address,
			      struct error *why);
