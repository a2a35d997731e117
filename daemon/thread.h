/* What the daemon's threads share: starting one, timed waits, and waking up a poll loop. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* These abort where the system is out of threads or descriptors, as allocation does. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
int wakeup_new(void); /* a descriptor that polls as readable after wakeup_ring(); close() it */

void wakeup_ring(int fd);
void wakeup_clear(int fd);

/* CLOCK_MONOTONIC, which all deadlines are in. */
int64_t thread_now(void);

/* Returns false once the deadline has passed. */
bool thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns);

/* The timeout for poll() and its kin. INT64_MAX waits for ever. */
int thread_timeout_ms(int64_t deadline_ns);
