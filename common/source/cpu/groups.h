/* Turns the counters that formulas need into sources. */
#pragma once

#include "source/cpu/counters.h"

void groups_open(const struct counters *counters);
