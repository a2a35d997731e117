/* Starting a GPU's thread, and timed waits. */
#include "source/gpu/gpu_thread.h"

#include "base/host.h"

#include <signal.h>

void gpu_thread_prepare(pthread_mutex_t *lock, pthread_cond_t *change)
{
	pthread_condattr_t attributes;

	pthread_mutex_init(lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(change, &attributes);
	pthread_condattr_destroy(&attributes);
}

struct timespec gpu_thread_deadline(int64_t in_ns)
{
	int64_t then_ns = host_now(host_linux(), CLOCK_MONOTONIC) + in_ns;

	return (struct timespec){ then_ns / SECOND_NS, then_ns % SECOND_NS };
}

int gpu_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int cause = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (cause == 0)
		pthread_setname_np(*thread, "gpu");
	return cause;
}
