/* What MPI launchers tell a rank through its environment. */
#pragma once

#include "client/report/summary.h"

/* The number is -1 if the process is no rank, or its environment cannot be read. */
struct rank launcher_rank_of(pid_t pid);
