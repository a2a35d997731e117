/* One report from those of ranks, hosts or runs. */
#pragma once

#include "client/report/summary.h"

/*
 * Merges all but the profiles and MKL tallies. n is 1 or more. All parts count, and are left as
 * they are, and the caller owns the result.
 */
struct summary *summary_merge(struct summary *const *parts, size_t n);

/*
 * The profiles and MKL tallies of several reports. Those are most of a report's size, so they are
 * added one report at a time. All zero is empty.
 */
struct profile_sum {
	struct profile *profile;
	struct mkl_tally *mkl;
	size_t sampled_tasks, logged_tasks;
};

void profile_sum_add(struct profile_sum *sum, const struct summary *part);

/* Moves the sum into the result of summary_merge(), with a note if some tasks are not covered. */
void profile_sum_finish(struct profile_sum *sum, struct summary *whole);
void profile_sum_free(struct profile_sum *sum); /* leaves the sum empty */

/*
 * Marks the whole as incomplete if ranks of the parts' launch are not among them, with a note that
 * lists those ranks and ends with the cause given.
 */
void summary_note_absent_ranks(struct summary *whole, struct summary *const *parts, size_t n,
			       const char *cause);

/*
 * The parts are of one job. Marks the whole as incomplete, with a note, if the scheduler gave the
 * job hosts that have no part.
 */
void summary_note_absent_hosts(struct summary *whole, struct summary *const *parts, size_t n);

/* Whether the two ran at the same time, allowing for that much difference between their clocks. */
bool summaries_overlap(const struct summary *a, const struct summary *b, int64_t slack_ns);
