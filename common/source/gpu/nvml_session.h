/* The calls to NVML for one GPU. Any of them can block for ever, so use a thread of its own. */
#pragma once

#include "base/parse.h"
#include "source/gpu/gpu_driver.h"
#include "source/gpu/nvml_api.h"

/* GPM refreshes its samples every 100 ms. A shorter window succeeds, with zeros and NaNs. */
#define NVML_MIN_WINDOW_NS (110 * MS_NS)

/* In base units. The errors are counts since the last reading, and all others are levels. */
enum nvml_quantity {
	QUANTITY_BUSY,
	QUANTITY_CLOCK,
	QUANTITY_MEMORY,
	QUANTITY_MEMORY_TOTAL,
	QUANTITY_POWER,
	QUANTITY_TEMPERATURE,
	QUANTITY_THROTTLED,
	QUANTITY_THROTTLED_POWER,
	QUANTITY_THROTTLED_HEAT,
	QUANTITY_ECC_ERRORS,
	QUANTITY_XID_ERRORS,

	/* GPM gives these. */
	QUANTITY_SM_ACTIVE,
	QUANTITY_SM_OCCUPANCY,
	QUANTITY_TENSOR,
	QUANTITY_FP64,
	QUANTITY_FP32,
	QUANTITY_DRAM,
	QUANTITY_PCIE_RECEIVED,
	QUANTITY_PCIE_SENT,
	QUANTITY_LINK_RECEIVED,
	QUANTITY_LINK_SENT,

	/* And these follow from its shares. */
	QUANTITY_FLOPS_DP,
	QUANTITY_FLOPS_SP,
	QUANTITY_BANDWIDTH,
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
	STATUS_ABSURD = -7,
	STATUS_NO_PEAK = -8,
	STATUS_NOT_DUE = -9, /* it was not read, so its window goes on */
};

struct nvml_value {
	double level;
	int status;
	bool counted; /* the level is a count since the last reading, and no rate */
};

struct nvml_session;

/* Loads the library, which then stays loaded. Returns a status; the caller owns *out with NV_OK. */
int nvml_session_open(const char *address, struct nvml_session **out);
void nvml_session_close(struct nvml_session *session); /* accepts NULL */

/* Rereads the GPU's MIG mode. */
void nvml_session_check_mig(struct nvml_session *session);

/*
 * GPM's values are means since the last call, which must have returned NVML_MIN_WINDOW_NS ago or
 * more. The others are the driver's latest readings. Xid errors are left pending.
 */
void nvml_session_read(struct nvml_session *session, int64_t now_ns,
		       struct nvml_value values[N_QUANTITIES]);

/* Takes up to *n new Xid errors, and sets *n to their number. Returns a status. */
int nvml_session_take_xids(struct nvml_session *session, unsigned int *xids, size_t *n);

/* Call it after each read. Returns a status; with NV_OK there are *n pids, each once. */
int nvml_session_list_processes(struct nvml_session *session, int64_t now_ns,
				pid_t pids[GPU_MAX_PROCESSES], size_t *n);

/* The rule for one of NVML's lists, apart so that it can be fuzzed. It appends to the *n pids. */
int nvml_processes_add(const struct nv_process *records, size_t n_records,
		       pid_t pids[GPU_MAX_PROCESSES], size_t *n);
