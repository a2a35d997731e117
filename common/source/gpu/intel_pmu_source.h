/* The sources that rest on an Intel GPU's perf PMU: engine time, clock and sleep. */
#pragma once

#include "source/gpu/intel_pmu.h"

/* A GPU's PMU as the last scan found it. */
struct intel_pmu_status {
	struct intel_events events; /* they outlast the PMU, and so does the layout */
	bool listed;		    /* the events are known */
	struct intel_pmu *pmu;	    /* if it is NULL, the next two say why */
	enum reason reason;
	struct error why;
};

void intel_pmu_source_add(struct scan *scan, int id, const char *address,
			  const struct intel_pmu_status *status);
