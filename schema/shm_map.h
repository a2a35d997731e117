/*
 * How both sides map the file of shm.h. Touching a mapping beyond the end of a truncated file
 * raises SIGBUS. A mapping made here turns into zeros instead, which its missing stamp then shows.
 */
#pragma once

#include <stddef.h>

/*
 * As mmap() of a whole file, shared, but it gives NULL for a failure. The first call installs a
 * handler for SIGBUS, which passes every other fault on to the one before it.
 */
void *shm_map(int fd, size_t size, int protection);
void shm_unmap(void *start); /* accepts NULL */
