/* Who is on the node's GPUs, and which faults these have had. Use it from the thread that scans. */
#pragma once

#include "base/process.h"
#include "job/gpu_follower.h"

struct scanner;

#define GPU_USER_MAX_LINEAGE 32

/* A process that a driver lists. It is looked up in /proc once, since it may be gone any moment. */
struct gpu_user {
	pid_t pid;
	struct process *lineage; /* itself and its ancestors; empty if /proc does not have it */
	size_t n_lineage;
	char *cgroups;	  /* the text of /proc/PID/cgroup, or NULL */
	int64_t since_ns; /* monotonic, when it was first listed */
	bool gone;	  /* it has ended, though the list still has it */
};

struct surveyed_gpu {
	char *address;
	int status; /* 0, or what list_processes() failed with */
	char *cause;
	struct gpu_user *users;
	size_t n_users;
};

/* All zero is empty. */
struct gpu_survey {
	struct surveyed_gpu *gpus; /* by number */
	size_t n;
	struct gpu_faults faults; /* those of the last gpu_survey_take_faults() */
	int64_t listed_ns;
};

void gpu_survey_free(struct gpu_survey *survey);

/* Asks the drivers for their lists. The first answers are -EAGAIN, until the lists are made. */
void gpu_survey_list(struct gpu_survey *survey, struct scanner *scanner, struct host *host);

/* Gets the faults since the last call. With fresh, it waits a moment for those of just now. */
void gpu_survey_take_faults(struct gpu_survey *survey, struct scanner *scanner, bool fresh);

typedef bool gpu_user_test_fn(const void *job, const struct gpu_user *user);

/* One for each GPU, for free(). They last until the next call that changes the survey. */
struct gpu_sighting *gpu_survey_sight(const struct gpu_survey *survey, gpu_user_test_fn *belongs,
				      const void *job);

/* Whether a process of the caller's own has the device of a GPU open. */
bool gpu_is_open_in(struct host *host, pid_t pid);
