/*
 * Makes a known number of MKL calls: in two threads and a child, ROUNDS of DGEMM each; and then one
 * DGEMM that MKL rejects, a workspace query, a DGEQRF and an FFT. Usage: mkl_calls ROUNDS
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Declared here, so that the linters need no MKL. */
void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
	    const double *, const int *, const double *, const int *, const double *, double *,
	    const int *);
void dgeqrf_(const int *, const int *, double *, const int *, double *, double *, const int *,
	     int *);
long DftiCreateDescriptor_d_1d(void **, int, long);
long DftiCommitDescriptor(void *);
long DftiComputeForward(void *, void *, ...);

#define DFTI_COMPLEX 32

static long rounds;

static void multiply(int lda)
{
	double a[64] = { 0 }, b[64] = { 0 }, c[64] = { 0 }, one = 1;
	const int m = 3, n = 4, k = 5;

	dgemm_("N", "N", &m, &n, &k, &one, a, &lda, b, &k, &one, c, &m);
}

/* In turn, because MKL drops or repeats a record when two threads log to a file at once. */
static void *work(void *unused)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	for (long i = 0; i < rounds; i++) {
		pthread_mutex_lock(&turn);
		multiply(3);
		pthread_mutex_unlock(&turn);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	double a[128] = { 0 }, tau[3], space[64];
	const int m = 6, n = 3, query = -1, size = 64;
	pthread_t thread;
	void *plan;
	int info;

	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	if (fork() == 0) {
		work(NULL);
		return 0;
	}
	pthread_create(&thread, NULL, work, NULL);
	work(NULL);
	pthread_join(thread, NULL);
	wait(NULL);
	multiply(1);
	printf("no newline: ");
	dgeqrf_(&m, &n, a, &m, tau, space, &query, &info);
	dgeqrf_(&m, &n, a, &m, tau, space, &size, &info);
	if (DftiCreateDescriptor_d_1d(&plan, DFTI_COMPLEX, 64) || DftiCommitDescriptor(plan) ||
	    DftiComputeForward(plan, a))
		return 1;
	puts("done");
	return 0;
}
