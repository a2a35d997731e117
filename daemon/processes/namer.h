/* Finds the command, the start, the user and the job of the few processes that are at the top. */
#pragma once

#include "daemon/jobs/jobs.h"
#include "daemon/processes/guarded_reader.h"

struct namer;

/* What is known of one process. Its owner keeps it from look to look, and fills in the first three.
 */
struct process_names {
	pid_t pid;
	uint32_t uid;
	bool stale; /* it is new, or may have called exec */

	uint64_t start_ticks;	    /* 0 if unknown */
	char *user, *command, *job; /* each may be NULL */
	uint64_t jobs_generation;   /* at which the job was looked up */
	bool job_is_known;
};

void process_names_free(struct process_names *names); /* accepts NULL */

/* It borrows all three. jobs may be NULL. Use a namer from one thread. */
struct namer *namer_new(struct host *host, struct guarded_reader *reader, struct jobs *jobs);
void namer_free(struct namer *namer);

/* A process that has ended keeps the names that it had. */
void namer_update(struct namer *namer, struct process_names **processes, size_t n);
