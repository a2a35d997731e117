/* What the threads that talk to drivers have in common. */
#pragma once

#include "base/parse.h"

#include <pthread.h>

#define DRIVER_THREAD_TIMEOUT_NS (2 * SECOND_NS) /* for waits on such a thread */

#define WITHOUT_LOCK(device, call)                                                                 \
	do {                                                                                       \
		pthread_mutex_unlock(&(device)->lock);                                             \
		call;                                                                              \
		pthread_mutex_lock(&(device)->lock);                                               \
	} while (0)

/* These wait for at most ns of real time: for any change, or until the flag has that value. */
void driver_thread_wait(pthread_cond_t *change, pthread_mutex_t *lock, int64_t ns);
void driver_thread_wait_for(pthread_cond_t *change, pthread_mutex_t *lock, const bool *flag,
			    bool value, int64_t ns);

/* The thread takes no signals. Returns 0 or a positive errno. */
int driver_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
