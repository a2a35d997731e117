/* The kind of source for GPU counters. */
#include "source/kinds.h"

static void scan_gpu(struct scan *scan, void *state)
{
}

const struct source_kind gpu_kind = { .scan = scan_gpu };
