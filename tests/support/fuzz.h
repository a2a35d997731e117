/* The entry point of a libFuzzer target. Its seeds are in tests/fuzz/corpus/NAME. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL. The caller frees it. */
static inline char *fuzz_string(const uint8_t *data, size_t size)
{
	return xstrndup((const char *)data, size);
}
