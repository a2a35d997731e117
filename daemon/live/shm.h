/* Publishes each main interval in the file that schema/shm.h describes. Calls must not overlap. */
#pragma once

#include "daemon/sampling/ring.h"

struct shm;

/* It has no file until shm_prepare(). The folder must be this daemon's alone. */
struct shm *shm_new(const char *run_dir, const char *instance);
void shm_free(struct shm *shm); /* tells readers, and removes the file; accepts NULL */

/*
 * Makes a new file, unless the one there is whole and fits. After a failure there is none, and
 * shm_publish() does nothing.
 */
MUST_CHECK int shm_prepare(struct shm *shm, struct layout *layout, int64_t interval_ns,
			   struct error *err);

/* For the sampler: stores the ring's newest interval. Its one system call wakes the readers. */
void shm_publish(struct shm *shm, struct ring *ring);
