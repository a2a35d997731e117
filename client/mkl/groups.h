/* Totals of calls by some key, in bounded memory: past a limit, new keys share "other". */
#pragma once

#include "client/mkl/log_record.h"
#include "client/mkl/overhead.h"
#include "client/mkl/signature.h"

#include <stdint.h>

/* Whole numbers, which a double holds exactly: times to 104 days, and beyond that to 16 digits. */
struct mkl_totals {
	double calls, untimed_calls, counted_calls, no_work_calls;
	double ns, flops;
	double rated_ns, rated_flops; /* of the calls that are both resolved and counted */
	double unresolved_calls;      /* too short for the log to time; they are not in ns */
	double unresolved_ns;	      /* an upper bound on those calls' time */
	double overhead_ns;	      /* what was taken off the logged times */
};

static inline void mkl_totals_add(struct mkl_totals *sum, const struct mkl_totals *part)
{
	sum->calls += part->calls;
	sum->untimed_calls += part->untimed_calls;
	sum->counted_calls += part->counted_calls;
	sum->no_work_calls += part->no_work_calls;
	sum->ns += part->ns;
	sum->flops += part->flops;
	sum->rated_ns += part->rated_ns;
	sum->rated_flops += part->rated_flops;
	sum->unresolved_calls += part->unresolved_calls;
	sum->unresolved_ns += part->unresolved_ns;
	sum->overhead_ns += part->overhead_ns;
}

/* The number of calls whose time is in ns. */
static inline double mkl_totals_resolved_calls(const struct mkl_totals *totals)
{
	return totals->calls - totals->untimed_calls - totals->unresolved_calls;
}

struct mkl_group {
	struct mkl_totals totals;
	struct mkl_signature *signature; /* of a routine, which owns it */
	struct mkl_group *routine;	 /* of a shape; NULL if it is among the other routines */
	struct mkl_work work;		 /* of each call of a shape */
	struct mkl_times times;		 /* of a shape's calls in the log that is being read */
	struct mkl_times pending;	 /* of those calls that are not yet in any totals */
	uint32_t length;
	bool known; /* signature, routine and work are filled in */
	char key[];
};

/* All zero is empty, and has no room until limit is set. */
struct mkl_groups {
	size_t limit, n;
	struct mkl_group **list;
	struct mkl_slot *slots;
	size_t n_slots, key_bytes;
	struct mkl_totals other[MKL_N_KINDS];
	bool overflowed;
};

/* Finds or adds a group. NULL if there is no room for it. */
struct mkl_group *mkl_groups_get(struct mkl_groups *groups, const char *key, size_t length);

/*
 * mkl_groups_get() in three steps, so that the cache misses of several keys overlap. Hashing
 * prefetches the slot, and the second step prefetches the group.
 */
uint32_t mkl_groups_hash(const struct mkl_groups *groups, const char *key, size_t length);
void mkl_groups_prefetch(const struct mkl_groups *groups, uint32_t hash, size_t length);
struct mkl_group *mkl_groups_get_hashed(struct mkl_groups *groups, const char *key, size_t length,
					uint32_t hash);

/* If group is NULL, the part goes to "other". */
static inline void mkl_groups_add(struct mkl_groups *groups, struct mkl_group *group,
				  enum mkl_kind kind, const struct mkl_totals *part)
{
	mkl_totals_add(group ? &group->totals : &groups->other[kind], part);
}

void mkl_groups_free(struct mkl_groups *groups);
