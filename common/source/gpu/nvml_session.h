/* The calls to NVML for one GPU. Any of them can block for ever, so use a thread of its own. */
#pragma once

#include "base/parse.h"
#include "source/gpu/nvml_api.h"

/* GPM refreshes its samples every 100 ms. A shorter window succeeds, with zeros and NaNs. */
#define NVML_MIN_WINDOW_NS (110 * MS_NS)

/* Shares, but for Hz, bytes and watts. Those from SM_ACTIVE on come from GPM. */
enum nvml_quantity {
	QUANTITY_BUSY,
	QUANTITY_CLOCK,
	QUANTITY_MEMORY,
	QUANTITY_POWER,
	QUANTITY_SM_ACTIVE,
	QUANTITY_SM_OCCUPANCY,
	QUANTITY_TENSOR,
	QUANTITY_FP64,
	QUANTITY_FP32,
	QUANTITY_DRAM,
	N_QUANTITIES
};

/* A status is one of NVML's codes, or one of these. */
enum {
	STATUS_PENDING = -1, /* no value yet, and nothing is wrong */
	STATUS_MIG = -2,
	STATUS_NO_GPM = -3,
	STATUS_NOT_A_NUMBER = -4,
	STATUS_HUNG = -5,
	STATUS_NO_THREAD = -6,
};

struct nvml_value {
	int status;
	double level;
};

struct nvml_session;

/* Loads the library, which then stays loaded. Returns a status; the caller owns *out with NV_OK. */
int nvml_session_open(const char *address, struct nvml_session **out);
void nvml_session_close(struct nvml_session *session); /* accepts NULL */

/* Rereads the GPU's MIG mode. */
void nvml_session_check_mig(struct nvml_session *session);

/*
 * GPM's values are means since the last call, which must have returned NVML_MIN_WINDOW_NS ago or
 * more. The others are the driver's latest readings. Power is pending unless it is asked for.
 */
void nvml_session_read(struct nvml_session *session, bool with_power,
		       struct nvml_value values[N_QUANTITIES]);
