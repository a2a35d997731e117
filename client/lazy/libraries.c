/*
 * The libraries that the client does not link to. With the 35 that they need in turn, they take
 * longer to load than all the rest of "hwtally run -- true". configure finds their sonames.
 */
#include "client/lazy/archive.h"
#include "client/lazy/curl.h"
#include "client/lazy/snappy.h"

struct lazy_library libarchive = { .soname = ARCHIVE_SONAME };
struct lazy_library libcurl = { .soname = CURL_SONAME };
struct lazy_library libsnappy = { .soname = SNAPPY_SONAME };
