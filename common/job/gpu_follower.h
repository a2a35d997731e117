/*
 * Decides when a job has a GPU, from who is seen on it. A job that uses a GPU has it for all of its
 * life, idle times included, but for the times around another's use.
 */
#pragma once

#include "base/parse.h"
#include "job/gpus.h"
#include "model/reason.h"

#define GPU_LATE_FAULT_NS (SECOND_NS / 2) /* the longest time until a fault is noticed */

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

	/* What has been seen on each GPU, as wall times or 0. */
	struct gpu_past {
		char address[GPU_ADDRESS_SIZE];
		int64_t taken_ns; /* when it last had another's process, or could not be seen */
		int64_t own_ns;	  /* when it last had one of the job's */
		int64_t left_ns;  /* when a list first lacked those since then */
	} * pasts;
	size_t n_pasts;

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

/* Whether a fault that has just been noticed is on a GPU that the job was given, or was using. */
bool gpu_follower_owns_fault(const struct gpu_follower *follower, const struct job_gpus *gpus,
			     const char *address, int64_t time_ns);
