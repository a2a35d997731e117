/* Mappings that survive truncation of their file. For libhwtally, it needs only libc. */
#include "schema/shm_map.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

/* The handler walks these without a lock, so they are reused but never freed. */
struct region {
	struct region *next;
	atomic_bool taken;
	_Atomic(void *) start;
	atomic_size_t size;
};

static _Atomic(struct region *) regions;
static struct sigaction earlier;

static void pass_on(int number, siginfo_t *info, void *context)
{
	bool sent = info->si_code <= 0; /* by a process; a fault comes again by itself */

	if (earlier.sa_handler == SIG_IGN && sent)
		return;
	if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
		signal(number, SIG_DFL);
		raise(number);
	} else if (earlier.sa_flags & SA_SIGINFO) {
		earlier.sa_sigaction(number, info, context);
	} else {
		earlier.sa_handler(number);
	}
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	for (struct region *region = regions; region && info->si_code > 0; region = region->next) {
		void *start = region->start;
		size_t size = region->size;

		if (start && (uintptr_t)info->si_addr - (uintptr_t)start < size &&
		    mmap(start, size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start)
			return;
	}
	pass_on(number, info, context);
}

static void install_handler(void)
{
	const struct sigaction action = { .sa_sigaction = on_bus_error,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK };

	sigaction(SIGBUS, &action, &earlier);
}

static struct region *take_region(void)
{
	struct region *region = regions;

	while (region && atomic_exchange(&region->taken, true))
		region = region->next;
	if (region || !(region = calloc(1, sizeof(*region))))
		return region;
	region->taken = true;
	while (!atomic_compare_exchange_weak(&regions, &region->next, region))
		continue;
	return region;
}

void *shm_map(int fd, size_t size, int protection)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct region *region = take_region();

	if (!region)
		return NULL;
	pthread_once(&once, install_handler);

	void *start = mmap(NULL, size, protection, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED) {
		region->taken = false;
		return NULL;
	}
	region->size = size;
	region->start = start;
	return start;
}

void shm_unmap(void *start)
{
	for (struct region *region = regions; region && start; region = region->next) {
		if (region->start == start) {
			region->start = NULL;
			munmap(start, region->size);
			region->taken = false;
			return;
		}
	}
}
