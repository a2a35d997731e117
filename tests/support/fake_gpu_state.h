/* What the two halves of the fake GPU share: its sysfs and PMU, and its DRM device. */
#pragma once

#include "tests/support/fake_gpu.h"

#include <pthread.h>

#define FAKE_GPU_MAX 8

struct fake_registers {
	uint32_t flex[7];
	uint32_t select[512]; /* from Xe2 on: 0x13000 to 0x137fc */
};

struct fake_stream {
	struct fake_registers registers;
	int64_t period_ns, next_ns, counted_ns, drained_ns, dropping_until_ns;
	uint64_t n_reports;
	double clock, ticks, a[64]; /* A0 to A35, or the PEC counters */
	bool nonblocking, dead, garbage;
	uint32_t loss; /* 1 for reports and 2 for the buffer, until it is told */
};

struct gpu_state {
	struct fake_gpu gpu;
	struct fake_drm *drm;
	char address[16], pmu[32];
	int index, n_binds;
	bool bound;
	struct fake_gpu_load load;
	char uuid[37];
	struct fake_registers registers;
	struct fake_stream stream;
};

struct fake_drm {
	struct host host;
	struct fake_host *fake;
	pthread_t tester;
	pthread_mutex_t lock; /* for the GPUs; taken inside the fake host's, never around it */
	struct gpu_state gpus[FAKE_GPU_MAX];
	int n_gpus;
	atomic_int n_render_fds;

	/* By descriptor of the fake host. */
	struct fake_fd {
		struct gpu_state *gpu; /* for a leader of its PMU, or for its file "type" */
		int bind;
		int clock_member; /* counts from 1 */
		int n_members;
		uint64_t clock_sum;
	} fds[1024];
};

/* These are called with the lock held, and give it up while an open blocks. */
int fake_oa_ioctl(struct gpu_state *state, unsigned long request, void *argument);
int fake_oa_stream_ioctl(struct gpu_state *state, unsigned long request, void *argument);
ssize_t fake_oa_read(struct gpu_state *state, uint8_t *buffer, size_t size, int64_t now_ns);

#define FAKE_RENDER_FD 5000 /* plus the GPU's index */
#define FAKE_STREAM_FD 6000
