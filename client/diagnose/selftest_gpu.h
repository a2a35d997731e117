/* Selftest's checks of the GPUs. It gives them no work, so it can only tell what is impossible. */
#pragma once

#include "client/diagnose/checks.h"

/* Returns a sentence on how to check further, or NULL if no GPU has values to check. */
const char *selftest_gpu(const struct observation *observation, struct checks *checks);
