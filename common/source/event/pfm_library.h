/*
 * libpfm4, loaded when it is first needed. Linking it would cost every process 2 MB, for the
 * relocations of its tables, and the built-in metrics never use it.
 */
#pragma once

#include "base/error.h"

#include <perfmon/pfmlib_perf_event.h>

struct pfm_library {
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_next) *get_event_next;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_initialize) *initialize;
	__typeof__(pfm_strerror) *strerror;
};

/* Loads and initializes it, unless that is done. It fails with -ENOENT. */
MUST_CHECK int pfm_library_start(struct error *err);

/* Its functions, once it has started. */
const struct pfm_library *pfm_library(void);
