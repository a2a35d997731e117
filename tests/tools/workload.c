/* Causes a known number of events: "workload faults N" or "workload switches N". */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int cause_faults(long n)
{
	const size_t batch = 256;
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, batch * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	if (memory == MAP_FAILED)
		return 1;
	madvise(memory, batch * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < (size_t)n; i++) {
		if (i % batch == 0)
			madvise(memory, batch * page, MADV_DONTNEED);
		((volatile char *)memory)[i % batch * page] = 1;
	}
	return 0;
}

/* Two processes on one CPU pass a byte to and fro, and each pass takes a switch. */
static int cause_switches(long n)
{
	int there[2], back[2];
	char byte = 0;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) < 0 || pipe(there) < 0 || pipe(back) < 0)
		return 1;
	pid_t child = fork();

	for (long i = 0; child >= 0 && i < n / 2; i++) {
		if (child && (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1))
			return 1;
		if (!child && (read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1))
			return 1;
	}
	return child < 0 || (child && wait(NULL) != child);
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "faults") == 0)
		return cause_faults(strtol(argv[2], NULL, 10));
	if (argc == 3 && strcmp(argv[1], "switches") == 0)
		return cause_switches(strtol(argv[2], NULL, 10));
	fputs("Usage: workload faults|switches N\n", stderr);
	return 2;
}
