/* Starting a thread that talks to a driver, and timed waits. */
#include "base/driver_thread.h"

#include "base/host.h"

#include <signal.h>
#include <sys/param.h>

static struct timespec deadline_in(int64_t ns)
{
	int64_t then_ns = host_now(host_linux(), CLOCK_MONOTONIC) + MAX(ns, 0);

	return (struct timespec){ .tv_sec = then_ns / SECOND_NS, .tv_nsec = then_ns % SECOND_NS };
}

void driver_thread_wait(pthread_cond_t *change, pthread_mutex_t *lock, int64_t ns)
{
	struct timespec deadline = deadline_in(ns);

	pthread_cond_clockwait(change, lock, CLOCK_MONOTONIC, &deadline);
}

void driver_thread_wait_for(pthread_cond_t *change, pthread_mutex_t *lock, const bool *flag,
			    bool value, int64_t ns)
{
	struct timespec deadline = deadline_in(ns);

	while (*flag != value &&
	       pthread_cond_clockwait(change, lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
}

int driver_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int cause = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (cause == 0)
		pthread_setname_np(*thread, name);
	return cause;
}
