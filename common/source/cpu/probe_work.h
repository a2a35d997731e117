/* Bursts of instructions for which an event must count something, unless it is withheld. */
#pragma once

#include "base/error.h"

typedef void probe_work_fn(void);

/*
 * The work of that name in a family's [probes]. *work is NULL if this CPU lacks its instructions.
 * An unknown name is a mistake.
 */
MUST_CHECK int probe_work_find(const char *name, probe_work_fn **work, struct error *err);
