/* Event names that libpfm4 knows. The library has no locks, so use these from one thread only. */
#pragma once

#include "base/suggest.h"
#include "source/pmu.h"

/* Sets the environment that libpfm4 reads. A program with threads calls it before starting any. */
void event_pfm_prepare(void);

/* Fails as event_encode() does. For an unknown name, libpfm4's own are added to the suggestion. */
MUST_CHECK int event_pfm_encode(const struct pmu_list *pmus, const char *name,
				struct suggestion *suggestion, struct event *event,
				struct error *err);
