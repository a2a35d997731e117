/* The exact step that brings a missing metric back, from the facts about the machine. */
#pragma once

#include "client/diagnose/machine.h"
#include "client/diagnose/observation.h"

/*
 * For a value that is missing or implausible. own says that this process did the counting, so that
 * its privileges matter. NULL if the value's own sentence says it all. The caller frees it.
 */
char *remedy_for(const struct machine *machine, bool own, const struct observed *value);
