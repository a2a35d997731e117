/*
 * Intel GPUs for unit tests: a host that adds i915 and xe to a fake node. It shares no definition
 * with the code under test, and works its reports out from the registers that were really loaded.
 */
#pragma once

#include "tests/support/fake_node.h"

#include <stdatomic.h>

#define FAKE_GPU_CLASSES 5 /* render, copy, video, video enhancement, compute */

struct fake_gpu_load {
	double engines[FAKE_GPU_CLASSES][2]; /* busy shares, by class and instance */
	double mhz, sleep;
	double active, stall, occupancy;
	double stall_reasons[9]; /* by their events: 0x61a to 0x621, and 0x628 */
};

struct fake_gpu_model {
	uint32_t pci_id;
	int generation; /* 9, 11, 12, 13 for DG2 to Arrow Lake, 20 for Xe2 or 30 for Xe3 */
	uint32_t timestamp_hz;
	unsigned int subslices, eus_per_subslice, threads; /* one more subslice is fused off */
	unsigned int engines[FAKE_GPU_CLASSES];
	bool two_gts;
};

enum fake_gpu_fault {
	FAKE_GPU_REPORTS_LOST, /* these two drop the reports of the next half second */
	FAKE_GPU_BUFFER_LOST,
	FAKE_GPU_LONG_SILENCE, /* so does this one, of two seconds, and the driver does not say */
	FAKE_GPU_RESET,	       /* every counter starts again, and the timestamp jumps */
	FAKE_GPU_DEAD_STREAM,  /* it gives nothing more */
	FAKE_GPU_GARBAGE,      /* the next read is cut short */
};

struct fake_gpu {
	/* Set these before fake_gpu_bind(). */
	bool xe, no_pmu, no_oa;
	struct fake_gpu_model model;

	/* A test may change these at any time. */
	atomic_int open_error, render_error, perf_error; /* negative errnos */
	atomic_bool open_blocks, stale_config;

	/* What the code under test did. */
	atomic_int n_attempts, n_opens, n_configs, n_perf_reads;
	atomic_bool opening, streaming;
	atomic_uint sseu_subslices;
};

extern const struct fake_gpu_model fake_skylake, fake_gemini_lake, fake_ice_lake, fake_tiger_lake,
	fake_alder_lake_s, fake_dg2, fake_meteor_lake, fake_arrow_lake, fake_lunar_lake,
	fake_battlemage, fake_panther_lake;

/* For cmocka: *state is a fake node with two CPUs and [gpu] oa = always. */
int fake_gpu_setup(void **state);
int fake_gpu_teardown(void **state);

#define FAKE_GPU_TEST(test) cmocka_unit_test_setup_teardown(test, fake_gpu_setup, fake_gpu_teardown)

/* The node owns it. It is idle at 1 GHz, and not bound yet. */
struct fake_gpu *fake_gpu_add(struct fake_node *node, const char *address,
			      const struct fake_gpu_model *model);
void fake_gpu_bind(struct fake_gpu *gpu);
void fake_gpu_unbind(struct fake_gpu *gpu);
void fake_gpu_set_load(struct fake_gpu *gpu, const struct fake_gpu_load *load);
void fake_gpu_inject(struct fake_gpu *gpu, enum fake_gpu_fault fault);

/*
 * When the test's own thread reads the clock, it first waits until every open stream has been read
 * up to that time. So a tick sees all the reports of its interval, however slow the machine.
 */

/* Waits in real time, and fails the test if the condition does not come true. */
#define fake_gpu_await(condition)                                                                  \
	for (int tries_ = 0; !(condition); tries_++) {                                             \
		check_that(tries_ < 30000, "%s never came true", #condition);                      \
		host_sleep(host_linux(), MS_NS);                                                   \
	}
