/* The processes of ROCm, as amdgpu's compute driver KFD lists them. None of this touches a GPU. */
#pragma once

#include "source/gpu/gpu_driver.h"

/* Whether any process has KFD open, which keeps its GPUs awake. */
bool amd_kfd_in_use(struct host *host);

/* As list_processes in struct gpu_driver, for the GPU at that PCI address. */
MUST_CHECK int amd_kfd_list_processes(struct host *host, const char *address,
				      pid_t pids[GPU_MAX_PROCESSES], struct error *err);
