/*
 * Records with the CPUs added up, so that a node's history costs the same at any number of CPUs.
 * CPUs that share a socket, a NUMA node and a set of shapes form a class, which one of them stands
 * for in a reduced layout. Rows that are not CPUs stay as they are.
 */
#pragma once

#include "store/record.h"

struct sums;

/* NULL if sums would save too little, or the layout has rows that they cannot stand for. */
struct sums *sums_new(struct layout *layout);
void sums_free(struct sums *sums); /* accepts NULL */

const struct layout *sums_layout(const struct sums *sums);

/* From a record of the full layout to one of the reduced layout. Times are summed too. */
void sums_reduce(struct sums *sums, const uint64_t *record, uint64_t *reduced);
