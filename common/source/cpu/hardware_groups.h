/* The node's events that need a hardware counter, packed and opened once all kinds have theirs. */
#pragma once

#include "source/scan.h"

/* Opens what scan_add_hardware() was given, as one source for each group. */
void hardware_groups_open(struct scan *scan);
