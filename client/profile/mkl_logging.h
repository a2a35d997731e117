/* Tells the time that MKL_VERBOSE adds from the time of the call that it logs. */
#pragma once

#include "client/profile/profile.h"

/*
 * Whether a stack, innermost frame first, is one that only the log causes. routines starts empty,
 * and collects the functions of MKL that were seen to format a record.
 */
bool mkl_logging_is_in(struct strset *routines, const struct place *const *frames, size_t n);
