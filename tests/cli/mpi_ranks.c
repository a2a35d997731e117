/*
 * Two unequal ranks that time themselves: mpi_ranks SECONDS. Rank 0 computes for that much CPU
 * time, and rank 1 for a third of it. Each prints its CPU time in MPI calls and in all, as JSON.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#if __has_include(<mpi.h>)
#include <mpi.h>
#else
#include <openmpi/mpi.h> /* for the linter, which runs without mpicc */
#endif

#define ROUNDS 4
#define MESSAGE_SIZE (8 << 20)

struct times {
	double all, user;
};

static struct times in_mpi;
static char sent[MESSAGE_SIZE], received[MESSAGE_SIZE];

static double cpu_seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static struct times now(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (struct times){ cpu_seconds(), (double)usage.ru_utime.tv_sec +
						      (double)usage.ru_utime.tv_usec / 1e6 };
}

#define TIMED(call)                                                                                \
	do {                                                                                       \
		struct times before = now();                                                       \
		call;                                                                              \
		struct times after = now();                                                        \
		in_mpi.all += after.all - before.all;                                              \
		in_mpi.user += after.user - before.user;                                           \
	} while (0)

/* Partly in libc, which must count as MPI only under an MPI call. */
static void compute(double seconds)
{
	volatile double sum = 0;

	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
		for (int i = 0; i < 200000; i++)
			sum += i;
		memset(sent, (int)(long)sum, MESSAGE_SIZE);
	}
}

/* Large messages are copied by libc or the kernel, where no MPI code is running. */
static void exchange(int rank, double seconds)
{
	double end = cpu_seconds() + seconds;

	for (int more = 1; more;) {
		MPI_Sendrecv(sent, MESSAGE_SIZE, MPI_CHAR, !rank, 0, received, MESSAGE_SIZE,
			     MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		more = cpu_seconds() < end;
		MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
	}
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) / ROUNDS : 0;
	int rank;

	TIMED(MPI_Init(&argc, &argv));
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < ROUNDS; i++) {
		compute(rank == 0 ? seconds : seconds / 3);
		TIMED(exchange(rank, seconds / 4));
	}
	TIMED(MPI_Finalize());

	struct times end = now();

	printf("{\"rank\": %d, \"mpi\": %f, \"all\": %f, \"mpi_user\": %f, \"all_user\": %f}\n",
	       rank, in_mpi.all, end.all, in_mpi.user, end.user);
	return 0;
}
