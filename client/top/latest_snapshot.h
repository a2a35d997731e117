/* The latest snapshot of one query. Its values become missing when it gets stale. */
#pragma once

#include "client/top/worker.h"
#include "model/series_set.h"

/* All zero is empty. */
struct latest_snapshot {
	struct series_set snapshot; /* once it is stale, only the names of what was there */
	int64_t at_ns;		    /* when that interval first came; 0 before the first */
	bool fresh;
	bool repeated; /* the last answer was of the same interval as the one before */
	char *problem; /* why the last request failed, or NULL */
};

/* The end and length of its interval; all zero before the first. */
struct point latest_snapshot_point(const struct latest_snapshot *latest);

/* Returns whether the message held a snapshot. If not, sets problem and clears fresh. */
bool latest_snapshot_take(struct latest_snapshot *latest, const struct message *message);

/* Whether a reply that is due every step_ns, and last came at at_ns, is overdue. */
bool latest_snapshot_is_late(int64_t at_ns, int64_t now_ns, int64_t step_ns);
void latest_snapshot_age(struct latest_snapshot *latest, int64_t now_ns, int64_t step_ns);

/* The number of steps without a new snapshot; 0 while the snapshot is fresh. */
int latest_snapshot_lag(const struct latest_snapshot *latest, int64_t now_ns, int64_t step_ns);

void latest_snapshot_free(struct latest_snapshot *latest); /* leaves it empty */
