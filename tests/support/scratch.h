/* Folders for a test's files. It needs no cmocka, since benchmarks use it too. */
#pragma once

#include "base/alloc.h"

#include <ftw.h>
#include <stdio.h>

/* A new one under $TMPDIR whose name starts with prefix. The caller frees the path. */
static inline char *scratch_new(const char *prefix)
{
	const char *tmp = getenv("TMPDIR");
	char *path = xasprintf("%s/%s.XXXXXX", tmp ? tmp : "/tmp", prefix);

	if (!mkdtemp(path)) {
		perror(path);
		abort();
	}
	return path;
}

static inline int scratch_remove_entry(const char *path, const struct stat *info, int type,
				       struct FTW *walk)
{
	return remove(path);
}

/* With all that is in it. */
static inline void scratch_remove(const char *path)
{
	nftw(path, scratch_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
