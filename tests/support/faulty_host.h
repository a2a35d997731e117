/* A host that passes each call on to another, except those that it is told to fail. */
#pragma once

#include "base/host.h"

#include <stdatomic.h>

struct faulty_host {
	struct host host;
	struct host *inner;

	/* Calls that can fail are numbered from 1. Those from first to last give the status. */
	atomic_long n_calls, first, last, n_failed;
	atomic_int status;
	char culprit[256]; /* the first call that failed */
};

void faulty_host_init(struct faulty_host *faulty, struct host *inner);

/* Starts the numbers again. */
void faulty_host_arm(struct faulty_host *faulty, long first, long last, int status);

/* Returns whether any call has failed. */
bool faulty_host_disarm(struct faulty_host *faulty);
