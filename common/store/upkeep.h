/* Keeps a database compact, and within its limits of age and size. */
#pragma once

#include "store/store.h"
#include "store/tiers.h"

/* Start from { tiers }. A failure sticks to the database, maybe with a transaction open. */
struct upkeep {
	struct tiers *tiers;
	struct store_limits limits;
	bool limits_applied;
	struct job_account jobs;
	int64_t record_bytes;		 /* of one raw record in memory */
	int64_t pages_bytes, free_bytes; /* the database, once its log is written back */
	int64_t file_bytes, log_bytes;	 /* on the disk */
};

/* About the most that one transaction should write. */
int64_t upkeep_portion(const struct upkeep *upkeep);

/* Commits the open transaction, if any, and takes the sizes. */
void upkeep_commit(struct upkeep *upkeep);

/* Fails with -ENOSPC if writing this much could take the files past max_size. */
void upkeep_make_room(struct upkeep *upkeep, int64_t bytes);

/* Expires, evicts and compacts. It touches the database only if one of them is due. */
void upkeep_run(struct upkeep *upkeep);

/* Empties the log and gives back free pages down to this size, unless a reader is in the way. */
void upkeep_shrink(struct upkeep *upkeep, int64_t largest);
