/* Snappy, loaded at its first use. Include this in place of <snappy-c.h>. */
#pragma once

#include "base/lazy_library.h"

#include <snappy-c.h>

extern struct lazy_library libsnappy;

#define snappy_compress LAZY_FUNCTION(libsnappy, snappy_compress)
#define snappy_max_compressed_length LAZY_FUNCTION(libsnappy, snappy_max_compressed_length)
