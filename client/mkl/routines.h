/* What is known of BLAS and LAPACK routines: their arguments, and their operation counts. */
#pragma once

#include <stdbool.h>

/* The arguments that a count depends on. */
struct mkl_sizes {
	double m, n, k, nrhs;
	bool right; /* side = R */
};

struct mkl_operations {
	double multiplications, additions;
};

struct mkl_routine {
	/* In a name, "?" stands for s, d, c or z; "R" for s or d; and "C" for c or z. */
	const char *names;

	/*
	 * Only complex types have "+rwork", and only real ones "-iwork". "lda>m" is a leading
	 * dimension with its least value. "lda>m/k" is m if the matrix is on the left or not
	 * transposed, and k if not.
	 */
	const char *arguments;
	struct mkl_operations (*count)(
		struct mkl_sizes sizes); /* NULL if there is no standard one */
};

/* Takes a name in lower case, and gives NULL if it is unknown. */
const struct mkl_routine *mkl_routine_find(const char *name, bool *is_complex);
