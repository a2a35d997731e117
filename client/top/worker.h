/*
 * A child process that waits for daemons, so that the screen never blocks. Unlike a thread in
 * libcurl or in a name lookup, a process can be ended at any moment.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct message {
	size_t topic;
	int status;	  /* if it is negative, the body is the sentence that says why */
	int64_t at_ns;	  /* when it reached the worker, by worker_now() */
	struct text body; /* borrowed */
};

/* All zero is a worker that does not run. */
struct worker {
	pid_t pid; /* 0 unless it runs */
	int fd;
	struct text pending;
};

typedef void worker_fn(int fd, void *context);
typedef void message_fn(void *context, const struct message *message);

/* A clock that goes on during a suspend. */
int64_t worker_now(void);

/* The function gets a copy of all memory as it is now, and a socket to the caller. */
MUST_CHECK int worker_start(struct worker *worker, worker_fn *run, void *context,
			    struct error *err);
void worker_stop(struct worker *worker); /* also for one that does not run */

/* Passes on the messages that have come, without waiting, and notices the worker's end. */
void worker_read(struct worker *worker, message_fn *take, void *context);

/* For the child: sends the body, or with a negative status the error. */
void worker_send(int fd, size_t topic, int status, const struct text *body,
		 const struct error *err);
