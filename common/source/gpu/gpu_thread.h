/* What the threads that talk to GPU drivers have in common. */
#pragma once

#include "base/parse.h"

#include <pthread.h>

#define GPU_PATIENCE_NS (2 * SECOND_NS) /* of those who wait for such a thread */

#define WITHOUT_LOCK(device, call)                                                                 \
	do {                                                                                       \
		pthread_mutex_unlock(&(device)->lock);                                             \
		call;                                                                              \
		pthread_mutex_lock(&(device)->lock);                                               \
	} while (0)

/* The condition takes the deadlines of gpu_thread_deadline(). */
void gpu_thread_prepare(pthread_mutex_t *lock, pthread_cond_t *change);
struct timespec gpu_thread_deadline(int64_t in_ns);

/* The thread takes no signals. Returns 0 or a positive errno. */
int gpu_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
