/* Gives the jobs their GPUs, and those GPUs' faults. Only the main thread calls these. */
#pragma once

#include "daemon/jobs/registry.h"

/* Does what is due, and returns when to call it again. */
int64_t gpu_watch_step(struct jobs *jobs);

/* Before a job is ended: a fault that has killed its process is only milliseconds old. */
void gpu_watch_catch_up(struct jobs *jobs, const struct job *job);

void gpu_watch_free(struct gpu_watch *watch);
