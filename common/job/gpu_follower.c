/* Begins and ends a job's holds on GPUs. */
#include "job/gpu_follower.h"

#include <stdio.h>
#include <string.h>

void gpu_follower_free(struct gpu_follower *follower)
{
	free(follower->pasts);
	free(follower->doubt);
	*follower = (struct gpu_follower){ 0 };
}

static struct gpu_past *find_past(const struct gpu_follower *follower, const char *address)
{
	ARRAY_FOR_EACH(past, follower->pasts, follower->n_pasts)
		if (strcmp(past->address, address) == 0)
			return past;
	return NULL;
}

static bool was_taken(const struct gpu_follower *follower, const char *address)
{
	const struct gpu_past *past = find_past(follower, address);

	return past && past->taken_ns > follower->settled_ns;
}

static bool has_failed(const struct gpu_sighting *sighting)
{
	return sighting->status && sighting->status != -EAGAIN && sighting->status != -ENOTSUP;
}

static void remember(struct gpu_follower *follower, const struct gpu_sighting *sighting,
		     int64_t wall_ns)
{
	struct gpu_past *past = find_past(follower, sighting->address);

	if (!past) {
		past = ARRAY_PUSH(follower->pasts, follower->n_pasts);
		snprintf(past->address, sizeof(past->address), "%s", sighting->address);
	}
	if (sighting->others || has_failed(sighting))
		past->taken_ns = wall_ns;
	if (sighting->own) {
		past->own_ns = wall_ns;
		past->left_ns = 0;
	} else if (past->own_ns && !past->left_ns && !sighting->status) {
		past->left_ns = wall_ns;
	}
}

static struct gpu_hold *own_hold(const struct job_gpus *gpus, const char *address)
{
	struct gpu_hold *hold = job_gpus_find(gpus, address, HOLDS_OF_NOW);

	return hold && hold->basis != HOLD_ASSUMED ? hold : NULL;
}

/*
 * Once the job has left, a GPU without a list may be anybody's. A job that has no room for further
 * holds keeps the GPU, and so shares it.
 */
static bool must_let_go(const struct gpu_follower *follower, const struct job_gpus *gpus,
			const struct gpu_sighting *sighting)
{
	const struct gpu_hold *hold = own_hold(gpus, sighting->address);
	const struct gpu_past *past = find_past(follower, sighting->address);
	bool taken = sighting->others || (has_failed(sighting) && past && past->left_ns);

	return hold && hold->basis == HOLD_USED && taken && !sighting->own &&
	       gpus->n_holds < JOB_MAX_HOLDS - 2 * JOB_MAX_GPUS;
}

bool gpu_follower_must_settle(const struct gpu_follower *follower, const struct job_gpus *gpus,
			      const struct gpu_sighting *sightings, size_t n)
{
	ARRAY_FOR_EACH(sighting, sightings, n) {
		bool begins = sighting->own && !own_hold(gpus, sighting->address);

		if (must_let_go(follower, gpus, sighting) ||
		    (begins && (sighting->others || was_taken(follower, sighting->address))))
			return true;
	}
	return false;
}

static void end_hold(struct job_gpus *gpus, struct gpu_hold *hold, int64_t at_ns)
{
	if (at_ns > hold->from_ns)
		hold->to_ns = at_ns;
	else
		*hold = gpus->holds[--gpus->n_holds];
}

static bool follow_processes(struct gpu_follower *follower, struct job_gpus *gpus,
			     const struct gpu_sighting *sighting)
{
	struct gpu_hold *hold = own_hold(gpus, sighting->address);
	bool changed = false;

	if (hold && must_let_go(follower, gpus, sighting)) {
		end_hold(gpus, hold, follower->settled_ns);
		return true;
	}
	/* If another process has only just left, the hold waits for a frame without its work. */
	if (!hold && sighting->own &&
	    (sighting->others || !was_taken(follower, sighting->address))) {
		struct gpu_hold *assumed = job_gpus_find(gpus, sighting->address, HOLDS_OF_NOW);

		if (assumed)
			end_hold(gpus, assumed, follower->settled_ns);
		hold = job_gpus_hold(gpus, sighting->address, HOLD_USED, follower->settled_ns);
		changed = hold || assumed;
	} else if (!hold && sighting->own) {
		string_replace(&follower->doubt,
			       xstrdup("it came to its GPU right after another process, "
				       "and has not had it for a whole interval"));
		follower->doubt_reason = REASON_WARMING_UP;
	}
	if (hold && sighting->others && !gpus->shared)
		changed = gpus->shared = true;
	return changed;
}

/* A job without GPUs of its own may be the user of any whose processes are never listed. */
static bool follow_assumption(const struct gpu_follower *follower, struct job_gpus *gpus,
			      const struct gpu_sighting *sighting)
{
	struct gpu_hold *hold = job_gpus_find(gpus, sighting->address, HOLDS_OF_NOW);

	if (!hold)
		return sighting->status == -ENOTSUP && !gpus->n &&
		       job_gpus_hold(gpus, sighting->address, HOLD_ASSUMED, follower->settled_ns);
	if (hold->basis != HOLD_ASSUMED || (sighting->status && !gpus->n))
		return false;
	end_hold(gpus, hold, follower->settled_ns);
	return true;
}

bool gpu_follower_update(struct gpu_follower *follower, struct job_gpus *gpus,
			 const struct gpu_sighting *sightings, size_t n, int64_t wall_ns)
{
	bool changed = false;

	ARRAY_FOR_EACH(sighting, sightings, n) {
		changed |= follow_processes(follower, gpus, sighting);
		remember(follower, sighting, wall_ns);
		if (!has_failed(sighting))
			continue;
		string_replace(
			&follower->doubt,
			xasprintf("it is unknown which processes use a GPU: %s", sighting->cause));
		follower->doubt_reason =
			sighting->status == -ENODEV ? REASON_UNSUPPORTED : REASON_LOST;
	}
	ARRAY_FOR_EACH(sighting, sightings, n)
		changed |= follow_assumption(follower, gpus, sighting);
	return changed;
}

bool gpu_follower_owns_fault(const struct gpu_follower *follower, const struct job_gpus *gpus,
			     const char *address, int64_t time_ns)
{
	const struct gpu_hold *hold = job_gpus_find(
		gpus, address, (struct hold_period){ .from_ns = time_ns, .to_ns = time_ns });
	const struct gpu_past *past = find_past(follower, address);

	/* The fault that ends a process may be noticed after the process has gone. */
	return (hold && hold->basis == HOLD_GIVEN) ||
	       (past && past->own_ns &&
		(!past->left_ns || time_ns <= past->left_ns + GPU_LATE_FAULT_NS));
}
