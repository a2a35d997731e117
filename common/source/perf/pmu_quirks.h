/* Corrections to what some kernels say about their PMUs. */
#pragma once

#include "model/topology.h"
#include "source/perf/pmu.h"

/* Removes the boxes that only repeat another's counters, so that a sum over boxes is right. */
void pmu_quirks_drop_repeats(struct pmu_list *list, const struct topology *topology);
