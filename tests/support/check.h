/* cmocka, and the assertions that it lacks. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#include <math.h>
#include <string.h>

/* Unlike cmocka's own failures, this one is known not to return, which static analysis needs. */
#define check_that(condition, ...)                                                                 \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fail_msg(__VA_ARGS__);                                                     \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

/* For a call that reports into a struct error named err. */
#define assert_ok(call) check_that((call) >= 0, "%s: %s", #call, err.text)

/* The same, for a call that must fail with a sentence that holds the words given. */
#define assert_fails(call, words)                                                                  \
	do {                                                                                       \
		check_that((call) < 0, "%s succeeded", #call);                                     \
		assert_contains(err.text, words);                                                  \
	} while (0)

static inline void assert_contains(const char *text, const char *part)
{
	check_that(text && strstr(text, part), "\"%s\" is not in \"%s\"", part, text ? text : "");
}

/* The tolerance is relative. NaN is near nothing. */
#define assert_near(value, expected, tolerance)                                                    \
	do {                                                                                       \
		double value_ = (double)(value), expected_ = (double)(expected);                   \
		check_that(fabs(value_ - expected_) <= (tolerance)*fabs(expected_),                \
			   "%s is %.12g, not %.12g", #value, value_, expected_);                   \
	} while (0)

/* SplitMix64: the same numbers everywhere, for seeded property tests. */
static inline uint64_t random_next(uint64_t *state)
{
	uint64_t x = *state += UINT64_C(0x9e3779b97f4a7c15);

	x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
	return x ^ x >> 31;
}
