/* The kind of source for CPU counters. */
#include "source/kinds.h"

static void scan_cpu(struct scan *scan, void *state)
{
}

const struct source_kind cpu_kind = { .scan = scan_cpu };
