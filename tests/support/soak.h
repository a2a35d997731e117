/* For the tests that scripts/soak makes long. */
#pragma once

#include <malloc.h>
#include <stdlib.h>

/* A number from the environment. */
static inline long soak_setting(const char *name, long usual)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 10) : usual;
}

/* NOLINTNEXTLINE: the sanitizers' own name, which is null without them */
extern size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static inline size_t soak_heap_bytes(void)
{
	if (__sanitizer_get_current_allocated_bytes)
		return __sanitizer_get_current_allocated_bytes();
	struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
}
