/* What HTTP asks the main thread to do to a job: register a run, announce a job, or end either. */
#pragma once

#include "source/settings.h"
#include "source/task/run_usage.h"
#include "store/job_table.h"

#include <stdatomic.h>

struct jobs;

/* Shared by the HTTP thread and the main thread. The last release frees it. */
struct job_command {
	struct job_viewer caller; /* caller.all means an operator */
	pid_t caller_pid;
	char *command; /* or NULL */

	/* To register a run. */
	pid_t pid;
	struct definitions events;
	int64_t interval_ns;
	int64_t until_ns; /* the wall time after which the client no longer waits, or 0 */

	/* Without a pid. */
	char id[JOB_ID_SIZE];
	int64_t uid;	      /* or JOB_NO_UID */
	struct job_gpus gpus; /* with an announcement */
	char *hosts;	      /* or NULL */
	bool end;
	int outcome; /* an enum job_outcome, or -1 to go by the exit status */
	int signal;
	int exit_status; /* or JOB_NO_STATUS */
	struct run_usage usage;

	/* The HTTP thread may read these once done is set. */
	int status;
	struct error err;
	struct job_record *report;
	atomic_bool done;

	atomic_int refs;
};

struct job_command *job_command_new(void);
void job_command_release(struct job_command *command);

/* Lines of NAME=SPEC. */
MUST_CHECK int job_command_add_events(struct job_command *command, const char *lines,
				      struct error *err);

/* The next jobs_step() carries it out. */
void jobs_submit(struct jobs *jobs, struct job_command *command);

/* For the main thread. It waits for users' names until the deadline. */
void job_commands_carry_out(struct jobs *jobs, int64_t deadline_ns);
