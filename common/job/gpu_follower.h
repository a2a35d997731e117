/*
 * Decides when a job has a GPU, from who is seen on it. A job that uses a GPU has it for all of its
 * life, idle times included, but for the times around another's use.
 */
#pragma once

#include "job/gpus.h"
#include "model/reason.h"

/* One GPU now, as one job sees it. */
struct gpu_sighting {
	const char *address;
	bool own, others;  /* whether the job has a process there, and whether anyone else has */
	int status;	   /* 0, or what the driver's list_processes() failed with */
	const char *cause; /* with a failure */
};

/* All zero is that of a job that has just begun. */
struct gpu_follower {
	/* The wall time up to which the job's totals are final, and so are its holds. */
	int64_t settled_ns;

	/* When each GPU was last seen with another's process, or could not be seen. */
	struct gpu_taken {
		char address[GPU_ADDRESS_SIZE];
		int64_t at_ns;
	} * taken;
	size_t n_taken;

	/* Why the job may have used a GPU unseen, or NULL. */
	char *doubt;
	enum reason doubt_reason;
};

void gpu_follower_free(struct gpu_follower *follower);

/*
 * Whether a hold is about to begin or end that must not reach back to settled_ns. The caller then
 * makes the job's totals final up to its latest frame, and moves settled_ns there.
 */
bool gpu_follower_must_settle(const struct gpu_follower *follower, const struct job_gpus *gpus,
			      const struct gpu_sighting *sightings, size_t n);

/* Then call this. Returns whether it has changed the job's GPUs. */
bool gpu_follower_update(struct gpu_follower *follower, struct job_gpus *gpus,
			 const struct gpu_sighting *sightings, size_t n, int64_t wall_ns);
