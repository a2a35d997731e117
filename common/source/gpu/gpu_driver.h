/* What hwtally needs for the GPUs of one kernel driver. A new one is a row in gpu.c. */
#pragma once

#include "job/gpus.h"
#include "source/scan.h"

#define GPU_DRIVERS_DIR "/sys/bus/pci/drivers"

#define GPU_MAX_PROCESSES 1024 /* on one GPU; a longer list is a fault of the driver */

/* Each call is about one GPU, and comes from the thread that scans. */
struct gpu_driver {
	const char *name; /* of the PCI driver */

	/* Returns the GPU's state, which lasts even while the GPU is unbound. */
	void *(*open)(struct host *host, const char *address);

	/*
	 * Adds the sources of the GPU with the number id. One that is not bound now should get the
	 * shapes that it had, with rows that are offline.
	 */
	void (*scan)(void *gpu, struct scan *scan, int id, bool bound);

	/* As in struct source_kind. changed is asked only about a GPU that is bound. */
	bool (*changed)(void *gpu);
	void (*settle)(void *gpu);
	void (*close)(void *gpu);

	/*
	 * Optional. Puts the processes that use a bound GPU into pids, and returns their number, or
	 * a negative errno with the cause in err if that cannot be told now. It is asked several
	 * times a second while there are jobs, and must neither wait for the GPU nor wake it.
	 * -EAGAIN means that the first list is on its way, and -ENOTSUP that this GPU will never
	 * have one.
	 */
	int (*list_processes)(void *gpu, pid_t pids[GPU_MAX_PROCESSES], struct error *err);

	/*
	 * Optional. Moves the faults since the last call to the end of a list, and leaves their
	 * scopes to the caller. With fresh, it first waits a moment for those of just now.
	 */
	void (*take_faults)(void *gpu, bool fresh, struct gpu_faults *faults);
};

extern const struct gpu_driver gpu_i915, gpu_xe, gpu_nvidia, gpu_amd;
