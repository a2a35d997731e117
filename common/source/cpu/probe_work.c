/* Bursts of instructions for which an event must count something. Each takes microseconds. */
#include "source/cpu/probe_work.h"

#include "base/parse.h"

#include <stdint.h>
#include <sys/auxv.h>

#define ROUNDS 64

enum probe_work {
	WORK_ARITHMETIC,
	WORK_AVX,
	WORK_AVX512,
	WORK_SVE,
	WORK_BRANCHES,
	WORK_CACHE_MISSES,
	N_WORKS
};

static const char *const names[N_WORKS] = {
	[WORK_ARITHMETIC] = "arithmetic", [WORK_AVX] = "avx",
	[WORK_AVX512] = "avx512",	  [WORK_SVE] = "sve",
	[WORK_BRANCHES] = "branches",	  [WORK_CACHE_MISSES] = "cache_misses",
};

/* Being volatile, each sum takes one instruction of its own width in each round. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type takes none
#define ADD_UP(type)                                                                               \
	do {                                                                                       \
		volatile type sum = { 0 };                                                         \
                                                                                                   \
		for (int round = 0; round < ROUNDS; round++)                                       \
			sum = sum + 1;                                                             \
	} while (0)
#define VECTOR(type, bits) type __attribute__((vector_size((bits) / 8)))
// NOLINTEND(bugprone-macro-parentheses)

static void add_scalars_and_128_bits(void)
{
	ADD_UP(float);
	ADD_UP(double);
	ADD_UP(VECTOR(float, 128));
	ADD_UP(VECTOR(double, 128));
}

/* The sequence goes on from call to call, so that no predictor can learn it. */
static void branch_at_random(void)
{
	static _Thread_local uint64_t random = 1;

	for (int round = 0; round < 16 * ROUNDS; round++) {
		random = random * UINT64_C(6364136223846793005) + 1;
		if (random >> 63)
			__asm__ volatile("nop");
	}
}

#if defined(__x86_64__)
__attribute__((target("avx"))) static void add_256_bits(void)
{
	ADD_UP(VECTOR(float, 256));
	ADD_UP(VECTOR(double, 256));
}

__attribute__((target("avx512f"))) static void add_512_bits(void)
{
	ADD_UP(VECTOR(float, 512));
	ADD_UP(VECTOR(double, 512));
}

static void miss_every_cache(void)
{
	static const int line;

	for (int round = 0; round < ROUNDS; round++)
		__asm__ volatile("clflush %0\nmfence\nmovl %0, %%eax" : : "m"(line) : "eax");
}
#elif defined(__aarch64__)
static void add_scalable_vectors(void)
{
	for (int round = 0; round < ROUNDS; round++)
		__asm__ volatile(".inst 0x65c00000" : : : "v0"); /* fadd z0.d, z0.d, z0.d */
}
#endif

static probe_work_fn *work_on_this_cpu(enum probe_work work)
{
	switch (work) {
	case WORK_ARITHMETIC:
		return add_scalars_and_128_bits;
	case WORK_BRANCHES:
		return branch_at_random;
#if defined(__x86_64__)
	case WORK_AVX:
		return __builtin_cpu_supports("avx") ? add_256_bits : NULL;
	case WORK_AVX512:
		return __builtin_cpu_supports("avx512f") ? add_512_bits : NULL;
	case WORK_CACHE_MISSES:
		return miss_every_cache;
#elif defined(__aarch64__)
	case WORK_SVE:
		return getauxval(AT_HWCAP) & HWCAP_SVE ? add_scalable_vectors : NULL;
#endif
	default:
		return NULL;
	}
}

int probe_work_find(const char *name, probe_work_fn **work, struct error *err)
{
	int index = parse_choice(name, names, N_WORKS, err);

	if (index < 0)
		return index;
	*work = work_on_this_cpu((enum probe_work)index);
	return 0;
}
