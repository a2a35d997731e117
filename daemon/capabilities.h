/* The capabilities of this process. They belong to a thread, so call these before starting one. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* CAP_SYS_ADMIN and CAP_PERFMON, which older headers lack. */
#define CAPABILITIES_FOR_COUNTING (UINT64_C(1) << 21 | UINT64_C(1) << 38)

uint64_t capabilities_permitted(void);

/* Lets the next program that it starts have these, which must be permitted. */
MUST_CHECK int capabilities_make_ambient(uint64_t mask, struct error *err);

/* Takes the others out of the bounding set, if it has CAP_SETPCAP. */
void capabilities_bound(uint64_t mask);

/* Drops the others from every set, and sets no-new-privileges. */
MUST_CHECK int capabilities_keep_only(uint64_t mask, struct error *err);
