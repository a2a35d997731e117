/* Names the hosts that a merged report lacks. */
#pragma once

#include "client/report/summary.h"

/*
 * The parts are of one job. Marks the whole as incomplete, with a note, if the scheduler gave the
 * job hosts that have no part.
 */
void summary_note_absent_hosts(struct summary *whole, struct summary *const *parts, size_t n);
