/* What shared memory holds for one layout: every public metric, at each scope that measures it. */
#pragma once

#include "model/plan.h"
#include "schema/shm.h"

struct shm_key {
	const struct metric *metric;
	const char *scope;
	uint32_t value;
};

struct shm_plan {
	/* The first values are its outputs, no two with the same terms. The rest never change. */
	struct plan *live;
	size_t n_values;

	struct shm_key *keys; /* in the order of the file's entries */
	size_t n_keys;
	struct strset scopes; /* the keys point into it */
};

void shm_plan_init(struct shm_plan *plan, struct layout *layout);
void shm_plan_free(struct shm_plan *plan);

/* The key with the metric's name and the scope of one from another plan, or NULL. */
const struct shm_key *shm_plan_find(const struct shm_plan *plan, const struct shm_key *like);
