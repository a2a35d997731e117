/* The counted loops, for x86-64 and aarch64. */
#include "client/diagnose/workload_loops.h"

#define SUMS 8 /* registers, so that the steps of a round need not wait for each other */
#define CHAIN 64
#define LOOP_INSTRUCTIONS 2 /* to count down and branch */

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

/* Defines a function whose step multiplies once and adds 1 in each lane of each register \sum. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type and an attribute take none
#define SUM_LOOP(name, target, type, bytes, step)                                                  \
	target static double name(uint64_t rounds)                                                 \
	{                                                                                          \
		typedef type vector __attribute__((vector_size(bytes)));                           \
		vector s[SUMS] = { 0 }, one = s[0] + 1;                                            \
		double total = 0;                                                                  \
                                                                                                   \
		__asm__ volatile("1: .irp sum,%1,%2,%3,%4,%5,%6,%7,%8\n" step "\n.endr\n" AGAIN    \
				 : "+r"(rounds), "+&" VECTOR(s[0]), "+&" VECTOR(s[1]),             \
				   "+&" VECTOR(s[2]), "+&" VECTOR(s[3]), "+&" VECTOR(s[4]),        \
				   "+&" VECTOR(s[5]), "+&" VECTOR(s[6]), "+&" VECTOR(s[7])         \
				 : VECTOR(one)                                                     \
				 : "cc");                                                          \
		for (size_t i = 0; i < SUMS; i++)                                                  \
			for (size_t lane = 0; lane < (bytes) / sizeof(type); lane++)               \
				total += s[i][lane];                                               \
		return total;                                                                      \
	}
// NOLINTEND(bugprone-macro-parentheses)

#define SUM_COUNTS(steps, lanes)                                                                   \
	.instructions = SUMS * (steps) + LOOP_INSTRUCTIONS, .flops = SUMS * 2 * (lanes)

#if defined(__x86_64__)
#define VECTOR "x"
#define AGAIN "sub $1, %0\njnz 1b"
#define ADD "add %2, %1" /* of a register: new cores fold additions of a constant */
#define FMA __attribute__((target("avx,fma")))

SUM_LOOP(fused_double, FMA, double, 32, "vfmadd231pd %9, %9, \\sum")
SUM_LOOP(fused_single, FMA, float, 32, "vfmadd231ps %9, %9, \\sum")
SUM_LOOP(plain_double, , double, 16, "mulpd %9, \\sum\naddpd %9, \\sum")
SUM_LOOP(plain_single, , float, 16, "mulps %9, \\sum\naddps %9, \\sum")

static bool has_fma(void)
{
	return __builtin_cpu_supports("fma");
}
#elif defined(__aarch64__)
#define VECTOR "w"
#define AGAIN "subs %0, %0, #1\nb.ne 1b"
#define ADD "add %1, %1, %2"

SUM_LOOP(fused_double, , double, 16, "fmla \\sum\\().2d, %9.2d, %9.2d")
SUM_LOOP(fused_single, , float, 16, "fmla \\sum\\().4s, %9.4s, %9.4s")
#endif

#ifdef ADD
static double chain(uint64_t rounds)
{
	uint64_t sum = 0;

	__asm__ volatile("1: .rept " TEXT(CHAIN) "\n" ADD "\n.endr\n" AGAIN
			 : "+&r"(rounds), "+&r"(sum)
			 : "r"(UINT64_C(1))
			 : "cc");
	return (double)sum;
}
#endif

const struct loop loops[] = {
#if defined(__x86_64__)
	{ "256-bit double FMA", has_fma, fused_double, LOOP_DOUBLE, SUM_COUNTS(1, 4) },
	{ "256-bit single FMA", has_fma, fused_single, LOOP_SINGLE, SUM_COUNTS(1, 8) },
	{ "128-bit double multiply, add", NULL, plain_double, LOOP_DOUBLE, SUM_COUNTS(2, 2) },
	{ "128-bit single multiply, add", NULL, plain_single, LOOP_SINGLE, SUM_COUNTS(2, 4) },
#elif defined(__aarch64__)
	{ "128-bit double FMA", NULL, fused_double, LOOP_DOUBLE, SUM_COUNTS(1, 2) },
	{ "128-bit single FMA", NULL, fused_single, LOOP_SINGLE, SUM_COUNTS(1, 4) },
#endif
#ifdef ADD
	{ "chain of additions", NULL, chain, LOOP_CHAIN, .instructions = CHAIN + LOOP_INSTRUCTIONS,
	  .cycles = CHAIN },
#endif
	{ 0 },
};

const struct loop *loop_find(enum loop_kind kind)
{
	for (const struct loop *loop = loops; loop->name; loop++)
		if (loop->kind == kind && (!loop->usable || loop->usable()))
			return loop;
	return NULL;
}
