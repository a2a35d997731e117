/* What the benchmarks' programs share. They end at the first failure. */
#pragma once

#include "base/parse.h"

#include <err.h>
#include <stdio.h>
#include <time.h>

static inline int64_t bench_now(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static inline void bench_check(int status, const struct error *error)
{
	if (status < 0)
		errx(1, "%s", error->text);
}

static inline int64_t bench_number(const char *argument)
{
	struct error error;
	uint64_t number;

	bench_check(parse_u64(argument, &number, &error), &error);
	return (int64_t)number;
}
