/* The latest answer to one question. Its values are taken away when it gets old. */
#pragma once

#include "client/fetch/snapshot.h"
#include "client/top/worker.h"

/* Start from { 0 }. */
struct latest_snapshot {
	struct snapshot snapshot; /* once it is stale, only the names of what was there */
	int64_t at_ns;		  /* when that interval first came; 0 before the first */
	bool fresh;
	bool repeated; /* the last answer was of the same interval as the one before */
	char *problem; /* why the last request failed, or NULL */
};

/* Returns whether it was a snapshot. Anything else is a problem, and ends the freshness. */
bool latest_snapshot_take(struct latest_snapshot *sighting, const struct message *message);

/* Whether something that comes at each step, and last came then, is overdue. */
bool latest_snapshot_is_late(int64_t at_ns, int64_t now_ns, int64_t step_ns);
void latest_snapshot_age(struct latest_snapshot *sighting, int64_t now_ns, int64_t step_ns);

/* The steps for which it has been missed; 0 while it is fresh. */
int latest_snapshot_lag(const struct latest_snapshot *sighting, int64_t now_ns, int64_t step_ns);

void latest_snapshot_free(struct latest_snapshot *sighting); /* leaves it empty */
