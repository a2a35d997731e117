/* Sources that read /proc, which needs no privilege. Each adds the counters named here. */
#pragma once

#include "source/scan.h"

/* busy_seconds and idle_seconds, for each CPU. */
MUST_CHECK int procfs_add_cpu_times(struct scan *scan, struct error *err);

/* memory_used, a gauge of the node. */
MUST_CHECK int procfs_add_memory(struct scan *scan, struct error *err);

/* A counter of the node: the number after key, in a file of "key number" lines. */
MUST_CHECK int procfs_add_counter(struct scan *scan, const char *name, const char *path,
				  const char *key, struct error *err);
