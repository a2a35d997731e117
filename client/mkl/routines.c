/*
 * The table of routines. Counts follow LAPACK Working Note 41: in full for LU and Cholesky, and by
 * their leading terms elsewhere. Eigenvalue and SVD drivers iterate, and have none.
 */
#include "client/mkl/routines.h"

#include <math.h>
#include <string.h>

#define COUNT(name, multiplications, additions)                                                    \
	static struct mkl_operations name(struct mkl_sizes s)                                      \
	{                                                                                          \
		return (struct mkl_operations){ multiplications, additions };                      \
	}
#define PAIRS(name, n) COUNT(name, n, n)
#define BOTH(name, first, second)                                                                  \
	COUNT(name, first(s).multiplications + second(s).multiplications,                          \
	      first(s).additions + second(s).additions)

#define ORDER (s.right ? s.n : s.m) /* of the square matrix */
#define WIDTH (s.right ? s.m : s.n)
#define LONG fmax(s.m, s.n)
#define SHORT fmin(s.m, s.n)

// clang-format off
PAIRS(dot, s.n)
PAIRS(complex_norm, 2 * s.n)
COUNT(scal, s.n, 0)
COUNT(real_scal, 2 * s.n, 0)
COUNT(axpby, 2 * s.n, s.n)
COUNT(asum, 0, s.n)
COUNT(rot, 4 * s.n, 2 * s.n)
PAIRS(gemv, s.m * s.n)
PAIRS(symv, s.n * s.n)
COUNT(trmv, s.n * (s.n + 1) / 2, s.n * (s.n - 1) / 2)
PAIRS(syr, s.n * (s.n + 1) / 2)
PAIRS(gemm, s.m * s.n * s.k)
PAIRS(symm, ORDER * s.m * s.n)
PAIRS(syrk, s.k * s.n * (s.n + 1) / 2)
PAIRS(syr2k, s.k * s.n * s.n)
COUNT(trsm, WIDTH * ORDER * (ORDER + 1) / 2, WIDTH * ORDER * (ORDER - 1) / 2)
COUNT(getrf, SHORT * (SHORT * (3 * LONG - SHORT - 3) + 3 * LONG + 4) / 6,
	     SHORT * (SHORT * (3 * LONG - SHORT) - 3 * LONG + 1) / 6)
COUNT(getrs, s.nrhs * s.n * s.n, s.nrhs * s.n * (s.n - 1))
COUNT(getri, s.n * (5 + s.n * (4 * s.n + 3)) / 6, s.n * (5 + s.n * (4 * s.n - 9)) / 6)
COUNT(potrf, s.n * (s.n + 1) * (s.n + 2) / 6, s.n * (s.n * s.n - 1) / 6)
COUNT(potrs, s.nrhs * s.n * (s.n + 1), s.nrhs * s.n * (s.n - 1))
COUNT(potri, s.n * (s.n + 1) * (s.n + 2) / 3, s.n * (s.n - 1) * (2 * s.n - 1) / 6)
PAIRS(sytrf, s.n * s.n * s.n / 6)
PAIRS(trtrs, s.nrhs * s.n * s.n / 2)
BOTH(gesv, getrf, getrs)
BOTH(posv, potrf, potrs)
BOTH(sysv, sytrf, getrs)
PAIRS(geqrf, SHORT * SHORT * (LONG - SHORT / 3))
PAIRS(orgqr, s.k * (2 * s.m * s.n - (s.m + s.n) * s.k + 2 * s.k * s.k / 3))
PAIRS(ormqr, s.k * WIDTH * (2 * ORDER - s.k))
PAIRS(sytrd, 2 * s.n * s.n * s.n / 3)
BOTH(gebrd, geqrf, geqrf)

#define XY "x incx y incy"
#define GEMM "transa transb m n k alpha a lda>m/k b ldb>k/n beta c ldc>m"
#define TRSM "side uplo transa diag m n alpha a lda>m/n b ldb>m"
#define WORK "work lwork info"
#define WORKS "work lwork +rwork +lrwork iwork liwork info"
#define RANGE "vl vu il iu abstol m w z ldz"
#define REFINE "ferr berr work +rwork -iwork info"

static const struct mkl_routine routines[] = {
	/* BLAS 1 */
	{ "?axpy", "n alpha " XY, dot },
	{ "?axpby", "n alpha x incx beta y incy", axpby },
	{ "Rdot dsdot", "n " XY, dot },
	{ "Cdotc Cdotu", "result n " XY, dot },
	{ "?copy ?swap", "n " XY },
	{ "Rnrm2", "n x incx", dot },
	{ "scnrm2 dznrm2", "n x incx", complex_norm },
	{ "Rasum", "n x incx", asum },
	{ "scasum dzasum i?amax i?amin", "n x incx" },
	{ "?scal", "n alpha x incx", scal },
	{ "csscal zdscal", "n alpha x incx", real_scal },
	{ "Rrot", "n " XY " c s", rot },
	{ "Crot csrot zdrot", "n " XY " c s" },
	{ "?rotg", "a b c s" },
	{ "Rrotm", "n " XY " param" },

	/* BLAS 2 */
	{ "?gemv", "trans m n alpha a lda>m x incx beta y incy", gemv },
	{ "?gbmv", "trans m n kl ku alpha a lda x incx beta y incy" },
	{ "?symv Chemv", "uplo n alpha a lda>n x incx beta y incy", symv },
	{ "Rsbmv Chbmv", "uplo n k alpha a lda x incx beta y incy" },
	{ "Rspmv Chpmv", "uplo n alpha ap x incx beta y incy", symv },
	{ "?trmv ?trsv", "uplo trans diag n a lda>n x incx", trmv },
	{ "?tbmv ?tbsv", "uplo trans diag n k a lda x incx" },
	{ "?tpmv ?tpsv", "uplo trans diag n ap x incx", trmv },
	{ "Rger Cgerc Cgeru", "m n alpha " XY " a lda>m", gemv },
	{ "?syr Cher", "uplo n alpha x incx a lda>n", syr },
	{ "Rspr Chpr", "uplo n alpha x incx ap", syr },
	{ "Rsyr2 Cher2", "uplo n alpha " XY " a lda>n", symv },
	{ "Rspr2 Chpr2", "uplo n alpha " XY " ap", symv },

	/* BLAS 3 */
	{ "?gemm Cgemm3m", GEMM, gemm },
	{ "?gemmt", "uplo transa transb n k alpha a lda>n/k b ldb>k/n beta c ldc>n", syrk },
	{ "?symm Chemm", "side uplo m n alpha a lda>m/n b ldb>m beta c ldc>m", symm },
	{ "?syrk Cherk", "uplo trans n k alpha a lda>n/k beta c ldc>n", syrk },
	{ "?syr2k Cher2k", "uplo trans n k alpha a lda>n/k b ldb>n/k beta c ldc>n", syr2k },
	{ "?trmm ?trsm", TRSM, trsm },
	{ "?gemm_batch Cgemm3m_batch", GEMM " group_count group_size", gemm },
	{ "?trsm_batch", TRSM " group_count group_size", trsm },
	{ "?gemm_batch_strided", "transa transb m n k alpha a lda>m/k stridea b ldb>k/n strideb "
				 "beta c ldc>m stridec batch_size", gemm },
	{ "?trsm_batch_strided", "side uplo transa diag m n alpha a lda>m/n stridea b ldb>m "
				 "strideb batch_size", trsm },

	/* LAPACK: linear equations */
	{ "?getrf ?getrf2 ?getf2", "m n a lda ipiv info", getrf },
	{ "?getrs", "trans n nrhs a lda ipiv b ldb info", getrs },
	{ "?getri", "n a lda ipiv " WORK, getri },
	{ "?gesv", "n nrhs a lda ipiv b ldb info", gesv },
	{ "?gesvx", "fact trans n nrhs a lda af ldaf ipiv equed r c b ldb x ldx rcond " REFINE },
	{ "?gerfs", "trans n nrhs a lda af ldaf ipiv b ldb x ldx " REFINE },
	{ "?gecon", "norm n a lda anorm rcond work +rwork -iwork info" },
	{ "?gbtrf", "m n kl ku ab ldab ipiv info" },
	{ "?gbtrs", "trans n kl ku nrhs ab ldab ipiv b ldb info" },
	{ "?gbsv", "n kl ku nrhs ab ldab ipiv b ldb info" },
	{ "?gttrf", "n dl d du du2 ipiv info" },
	{ "?gttrs", "trans n nrhs dl d du du2 ipiv b ldb info" },
	{ "?gtsv", "n nrhs dl d du b ldb info" },
	{ "?ptsv", "n nrhs d e b ldb info" },
	{ "?potrf ?potrf2 ?potf2", "uplo n a lda info", potrf },
	{ "?potrs", "uplo n nrhs a lda b ldb info", potrs },
	{ "?potri", "uplo n a lda info", potri },
	{ "?posv", "uplo n nrhs a lda b ldb info", posv },
	{ "?pocon", "uplo n a lda anorm rcond work +rwork -iwork info" },
	{ "?pstrf", "uplo n a lda piv rank tol work info" },
	{ "?pptrf", "uplo n ap info", potrf },
	{ "?pptri", "uplo n ap info", potri },
	{ "?pptrs", "uplo n nrhs ap b ldb info", potrs },
	{ "?ppsv", "uplo n nrhs ap b ldb info", posv },
	{ "?pbtrf", "uplo n kd ab ldab info" },
	{ "?pbtrs ?pbsv", "uplo n kd nrhs ab ldab b ldb info" },
	{ "?sytrf Chetrf", "uplo n a lda ipiv " WORK, sytrf },
	{ "?sytrs Chetrs", "uplo n nrhs a lda ipiv b ldb info", getrs },
	{ "?sytri Chetri", "uplo n a lda ipiv work info" },
	{ "?sysv Chesv", "uplo n nrhs a lda ipiv b ldb " WORK, sysv },
	{ "?trtri", "uplo diag n a lda info", sytrf },
	{ "?trtrs", "uplo trans diag n nrhs a lda b ldb info", trtrs },
	{ "?trcon", "norm uplo diag n a lda rcond work +rwork -iwork info" },

	/* Orthogonal factors and least squares */
	{ "?geqrf ?gelqf ?geqlf ?gerqf ?geqrfp", "m n a lda tau " WORK, geqrf },
	{ "?geqr2 ?gelq2", "m n a lda tau work info", geqrf },
	{ "?geqp3", "m n a lda jpvt tau work lwork +rwork info", geqrf },
	{ "?geqrt", "m n nb a lda t ldt work info", geqrf },
	{ "Rorgqr Cungqr Rorglq Cunglq Rorgql Cungql Rorgrq Cungrq", "m n k a lda tau " WORK, orgqr },
	{ "Rormqr Cunmqr Rormlq Cunmlq Rormql Cunmql Rormrq Cunmrq",
	  "side trans m n k a lda tau c ldc " WORK, ormqr },
	{ "?gels", "trans m n nrhs a lda b ldb " WORK },
	{ "?gelsd", "m n nrhs a lda b ldb s rcond rank work lwork +rwork iwork info" },
	{ "?gelss", "m n nrhs a lda b ldb s rcond rank work lwork +rwork info" },
	{ "?gelsy", "m n nrhs a lda b ldb jpvt rcond rank work lwork +rwork info" },

	/* Eigenvalues and singular values */
	{ "Rsyev Cheev", "jobz uplo n a lda w work lwork +rwork info" },
	{ "Rsyevd Cheevd", "jobz uplo n a lda w " WORKS },
	{ "Rsyevr Cheevr", "jobz range uplo n a lda " RANGE " isuppz " WORKS },
	{ "Rsyevx Cheevx", "jobz range uplo n a lda " RANGE " work lwork +rwork iwork ifail info" },
	{ "Rsygv Chegv", "itype jobz uplo n a lda b ldb w work lwork +rwork info" },
	{ "Rsygvd Chegvd", "itype jobz uplo n a lda b ldb w " WORKS },
	{ "Rsygvx Chegvx",
	  "itype jobz range uplo n a lda b ldb " RANGE " work lwork +rwork iwork ifail info" },
	{ "Rsygst Chegst", "itype uplo n a lda b ldb info" },
	{ "Rspev Chpev", "jobz uplo n ap w z ldz work +rwork info" },
	{ "Rspevd Chpevd", "jobz uplo n ap w z ldz " WORKS },
	{ "Rsbev Chbev", "jobz uplo n kd ab ldab w z ldz work +rwork info" },
	{ "Rsytrd Chetrd", "uplo n a lda d e tau " WORK, sytrd },
	{ "Rorgtr Cungtr", "uplo n a lda tau " WORK },
	{ "Rormtr Cunmtr", "side uplo trans m n a lda tau c ldc " WORK },
	{ "Rstev", "jobz n d e z ldz work info" },
	{ "?steqr", "compz n d e z ldz work info" },
	{ "?stedc", "compz n d e z ldz " WORKS },
	{ "Rsterf", "n d e info" },
	{ "?geev", "jobvl jobvr n a lda +w -wr -wi vl ldvl vr ldvr work lwork +rwork info" },
	{ "?gees",
	  "jobvs sort select n a lda sdim +w -wr -wi vs ldvs work lwork +rwork bwork info" },
	{ "?ggev", "jobvl jobvr n a lda b ldb +alpha -alphar -alphai beta vl ldvl vr ldvr work "
		   "lwork +rwork info" },
	{ "?gehrd Rorghr Cunghr", "n ilo ihi a lda tau " WORK },
	{ "?hseqr", "job compz n ilo ihi h ldh +w -wr -wi z ldz " WORK },
	{ "?gesvd", "jobu jobvt m n a lda s u ldu vt ldvt work lwork +rwork info" },
	{ "?gesdd", "jobz m n a lda s u ldu vt ldvt work lwork +rwork iwork info" },
	{ "?gebrd", "m n a lda d e tauq taup " WORK, gebrd },

	/* Helpers */
	{ "ilaenv", "ispec name opts n1 n2 n3 n4" },
	{ "?lacpy", "uplo m n a lda b ldb" },
	{ "?laset", "uplo m n alpha beta a lda" },
	{ "?lascl", "type kl ku cfrom cto m n a lda info" },
	{ "?laswp", "n a lda k1 k2 ipiv incx" },
	{ "?lange", "norm m n a lda work" },
	{ "?lansy Clanhe", "norm uplo n a lda work" },
	{ "?larnv", "idist iseed n x" },
	{ "?larfg", "n alpha x incx tau" },
	{ "?larf", "side m n v incv tau c ldc work" },
	{ "?larft", "direct storev n k v ldv tau t ldt" },
	{ "?larfb", "side trans direct storev m n k v ldv t ldt c ldc work ldwork" },

	/* ScaLAPACK has no counts, because each rank logs the sizes of the whole. */
	{ "p?gemm", "transa transb m n k alpha a ia ja desca b ib jb descb beta c ic jc descc" },
	{ "p?getrf", "m n a ia ja desca ipiv info" },
	{ "p?getrs", "trans n nrhs a ia ja desca ipiv b ib jb descb info" },
	{ "p?gesv", "n nrhs a ia ja desca ipiv b ib jb descb info" },
	{ "p?potrf p?potri", "uplo n a ia ja desca info" },
	{ "p?geqrf", "m n a ia ja desca tau " WORK },
	{ "pRsyevd pCheevd", "jobz uplo n a ia ja desca w z iz jz descz " WORKS },
	{ NULL },
};
// clang-format on

/* The pattern ends at a blank. */
static bool matches(const char *pattern, const char *name, bool *is_complex)
{
	*is_complex = false;
	for (; *name && *pattern && *pattern != ' '; pattern++, name++) {
		bool real_type = *name == 's' || *name == 'd';
		bool complex_type = *name == 'c' || *name == 'z';

		if (complex_type && (*pattern == '?' || *pattern == 'C'))
			*is_complex = true;
		else if (*pattern != *name && !(real_type && (*pattern == '?' || *pattern == 'R')))
			return false;
	}
	return !*name && (!*pattern || *pattern == ' ');
}

const struct mkl_routine *mkl_routine_find(const char *name, bool *is_complex)
{
	for (const struct mkl_routine *routine = routines; routine->names; routine++)
		for (const char *at = routine->names; *at; at += *at == ' ') {
			if (matches(at, name, is_complex))
				return routine;
			at = strchrnul(at, ' ');
		}
	return NULL;
}
