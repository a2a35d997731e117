/*
 * Spends most of its time in a few large products, and little in many tiny products and FFTs. It
 * prints the share of the tiny ones by its CPU clock. With an argument it only spins in MKL's
 * clock.
 */
#include <stdio.h>
#include <time.h>

/* Declared here, so that the linters need no MKL. */
void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
	    const double *, const int *, const double *, const int *, const double *, double *,
	    const int *);
double dsecnd_(void);
long DftiCreateDescriptor_d_1d(void **, int, long);
long DftiCommitDescriptor(void *);
long DftiComputeForward(void *, void *, ...);

#define DFTI_COMPLEX 32
#define LARGE 1000

static double a[LARGE * LARGE], b[LARGE * LARGE], c[LARGE * LARGE];

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static void multiply(int n)
{
	const double one = 1;

	dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &one, c, &n);
}

static void large(void)
{
	for (int i = 0; i < 12; i++)
		multiply(LARGE);
}

static void tiny(void *plan)
{
	for (int i = 0; i < 40000; i++) {
		multiply(4);
		DftiComputeForward(plan, c);
	}
}

static void wait_by_mkl(void)
{
	dsecnd_();
	for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
		for (int i = 0; i < 1000; i++)
			dsecnd_();
}

int main(int argc, char **argv)
{
	void *plan;

	if (argc > 1) {
		wait_by_mkl();
		return 0;
	}
	if (DftiCreateDescriptor_d_1d(&plan, DFTI_COMPLEX, 8) || DftiCommitDescriptor(plan))
		return 1;
	large();

	double start = cpu_seconds();

	tiny(plan);
	printf("%.4f\n", 1 - start / cpu_seconds());
	return 0;
}
