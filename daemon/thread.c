/* Threads, timed waits and wakeups. */
#include "daemon/thread.h"

#include "base/host.h"
#include "base/log.h"
#include "base/parse.h"

#include <limits.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

static void require(int error, const char *what)
{
	if (error) {
		log_error("cannot create %s: %s", what, strerror(error));
		abort();
	}
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, run, argument), "a thread");
	pthread_setname_np(thread, name);
	return thread;
}

int wakeup_new(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	require(fd < 0 ? errno : 0, "an eventfd");
	return fd;
}

void wakeup_ring(int fd)
{
	eventfd_write(fd, 1);
}

void wakeup_clear(int fd)
{
	eventfd_t count;

	eventfd_read(fd, &count);
}

int64_t thread_now(void)
{
	return host_now(host_linux(), CLOCK_MONOTONIC);
}

bool thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns)
{
	struct timespec until = { deadline_ns / SECOND_NS, deadline_ns % SECOND_NS };

	return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
}

int thread_timeout_ms(int64_t deadline_ns)
{
	if (deadline_ns == INT64_MAX)
		return -1;
	int64_t left_ns = deadline_ns - thread_now();

	return left_ns <= 0 ? 0 : (int)MIN((left_ns + MS_NS - 1) / MS_NS, INT_MAX);
}
