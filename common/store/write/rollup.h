/*
 * Records with the CPUs added up, so that a node's history costs the same at any number of CPUs.
 * CPUs that share a socket, a NUMA node and a set of shapes form a class, which one of them stands
 * for in a reduced layout. Rows that are not CPUs stay as they are.
 */
#pragma once

#include "store/record.h"

struct rollup;

/* NULL if sums would save too little, or the layout has rows that they cannot stand for. */
struct rollup *rollup_new(struct layout *layout);
void rollup_free(struct rollup *rollup); /* accepts NULL */

const struct layout *rollup_layout(const struct rollup *rollup);

/* From a record of the full layout to one of the reduced layout. Times are summed too. */
void rollup_reduce(struct rollup *rollup, const uint64_t *record, uint64_t *reduced);
