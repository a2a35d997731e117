/* What a failed perf_event_open really means, and what to do about it. */
#pragma once

#include "model/reason.h"
#include "source/perf_spec.h"

/* Puts the cause and its remedy in err. */
enum reason perf_diagnose(const struct pmu_list *pmus, const struct perf_counter *counter, int cpu,
			  int status, struct error *err);
