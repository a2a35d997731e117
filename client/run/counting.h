/* The two ways of counting a command and its descendants: through the daemon, or without one. */
#pragma once

#include "client/child.h"
#include "client/report/output_file.h"
#include "client/report/summary.h"
#include "client/run/process_tree.h"
#include "source/settings.h"
#include "source/task/run_usage.h"

/* All of it outlives the counting. */
struct counting_request {
	const struct args *args;
	const struct child *child; /* held before its exec */
	const struct process_tree *tree;
	const char *command;
	struct definitions events;
	struct output_file *timeline; /* or NULL */
	int64_t interval_ns;	      /* of the timeline; 0 for the default */

	/* For how long the daemon is waited for: until a monotonic time, and after the command. */
	int64_t start_deadline_ns, end_wait_ns;
};

struct counting {
	/* Does what is due. Returns when to call it again on CLOCK_MONOTONIC, or INT64_MAX. */
	int64_t (*work)(struct counting *counting);

	/* Gets what the command has used so far, and the memory that it holds. */
	void (*take_usage)(struct counting *counting, const struct run_usage *usage,
			   int64_t now_ns);

	/* Ends the counting. Adds its rows and notes to a summary that has the usage's figures. */
	void (*finish)(struct counting *counting, const struct run_usage *usage,
		       struct summary *summary);
	void (*close)(struct counting *counting);
};

/* Fails with API_NO_DAEMON, or with the daemon's refusal. */
MUST_CHECK int counting_open_daemon(const struct counting_request *request, struct counting **out,
				    struct error *err);

/* Fails with a mistake for a bad event. What the kernel forbids is a row with a reason. */
MUST_CHECK int counting_open_alone(const struct counting_request *request, struct counting **out,
				   struct error *err);
