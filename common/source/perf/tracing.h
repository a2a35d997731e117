/* The PMUs that hwtally never opens. */
#pragma once

#include "base/text.h"

/* These patch code, or give a trace to whoever maps the descriptor. */
static inline bool perf_pmu_is_for_tracing(const char *name)
{
	static const char *const starts[] = { "tracepoint", "breakpoint", "kprobe",
					      "uprobe",	    "intel_pt",	  "intel_bts",
					      "arm_spe",    "cs_etm",	  "hisi_ptt" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (string_after(name, starts[i]))
			return true;
	return false;
}
