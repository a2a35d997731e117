/* Gives each metric of a family the best formula that this node can count, or a reason. */
#pragma once

#include "source/cpu/counters.h"

/* Fills the scan's catalog, and marks the counters that the chosen formulas need. */
void formulas_choose(struct cpu_counters *counters);
