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

/* Each row arrives as lost. It sets the values and clears the reason of those that it finds. */
typedef void procfs_table_fn(const char *text, const struct shape *shape, struct raw_reading *rows);

/* The counters of a shape, from a file with a line for each row, which is read at most once in
 * period_ns. It takes over the shape. */
MUST_CHECK int procfs_add_table(struct scan *scan, struct shape *shape, const char *path,
				int64_t period_ns, procfs_table_fn *parse, struct error *err);

/* Defines a metric if its source was added with that status, and otherwise refuses it. */
void procfs_define(struct scan *scan, int status, const struct error *err, const char *metric,
		   const char *formula);
