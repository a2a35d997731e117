/* Decides which of the reports at hand count, and which of them are one job or launch. */
#pragma once

#include "client/report/saved.h"

/* Merges the parts that count; there must be one or more. The caller owns the result. */
struct summary *parts_merge(struct saved *saved);
