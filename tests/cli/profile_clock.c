/*
 * Linked into a Fortran program, makes its cpu_time exact. The kernel's total for a process holds
 * the time of other running threads only up to their last tick, which is as long as a short call.
 * Reading a thread's own clock brings its part up to date.
 */
#include <dirent.h>
#include <stdlib.h>
#include <time.h>

/* As pthread_getcpuclockid makes it, for threads of which only the id is known. */
static clockid_t clock_of(unsigned long thread)
{
	return (clockid_t)(~thread << 3 | 6);
}

void cpu_time(double *seconds) __asm__("_gfortran_cpu_time_8");

void cpu_time(double *seconds)
{
	DIR *threads = opendir("/proc/self/task");
	struct timespec now;

	if (!threads)
		abort();
	for (struct dirent *entry; (entry = readdir(threads));)
		if (entry->d_name[0] != '.')
			clock_gettime(clock_of(strtoul(entry->d_name, NULL, 10)), &now);
	closedir(threads);
	if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now) < 0)
		abort();
	*seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
