/*
 * Lists of events, as named definitions of one event each. A member of a group is spelled
 * GROUP{SPEC}:MODIFIERS, and the events whose GROUP is the same are counted together.
 */
#pragma once

#include "base/error.h"
#include "source/settings.h"

/*
 * Adds the events of a list as -e takes it: perf's, in which NAME= may precede an item. An event
 * without that is named by its term name=, or else after its spelling. The members of NAME={...}
 * get the prefix "NAME.". Each failure is a mistake.
 */
MUST_CHECK int event_definitions_add(struct definitions *events, const char *list,
				     struct error *err);

/* Replaces each line of [events] that has several events with those, named with its prefix. */
MUST_CHECK int event_definitions_expand(struct definitions *events, struct error *err);
