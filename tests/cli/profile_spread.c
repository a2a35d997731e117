/*
 * Linked into a program, gives each thread that OpenBLAS has started a CPU of its own, as
 * OMP_PROC_BIND does for MKL. Some schedulers would leave them all on one.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dirent.h>
#include <sched.h>
#include <stdlib.h>

__attribute__((constructor)) static void spread(void)
{
	DIR *threads = opendir("/proc/self/task");
	cpu_set_t allowed, one;
	int cpu = -1;

	if (!threads || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		abort();
	for (struct dirent *entry; (entry = readdir(threads));) {
		if (entry->d_name[0] == '.')
			continue;
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (sched_setaffinity((pid_t)strtol(entry->d_name, NULL, 10), sizeof(one), &one) <
		    0)
			abort();
	}
	closedir(threads);
}
