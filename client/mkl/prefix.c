/* Reads the labels of mpirun --tag-output, mpiexec -prepend-rank and srun --label. */
#include "client/mkl/prefix.h"

#include "client/mkl/record.h"

#include <string.h>

#define LONGEST_JOB 128 /* from version 5 on, it holds a host's name */
#define STREAM_LENGTH 8 /* "<stdout>" */

struct mkl_tag mkl_tag_find(const char *text, const char *end)
{
	for (const char *at = text; (at = memchr(at, '<', (size_t)(end - at))); at++) {
		if (at == text || at[-1] != ']' || end - at < STREAM_LENGTH ||
		    memcmp(at, "<std", 4) != 0 || at[STREAM_LENGTH - 1] != '>')
			continue;
		const char *start = at - 1, *number = NULL;

		for (; start > text && at - start < LONGEST_JOB && *start != '['; start--)
			if (*start == ',' && !number)
				number = start + 1;

		int rank = number && *start == '[' ? mkl_read_number(&number, at) : -1;
		const char *after = at + STREAM_LENGTH;

		after += after < end && *after == ':';
		/* The version that has "@" in a job's name also adds a blank. */
		if (rank >= 0 && after < end && *after == ' ' &&
		    memchr(start, '@', (size_t)(at - start)))
			after++;
		if (rank >= 0)
			return (struct mkl_tag){ start, after, rank };
	}
	return (struct mkl_tag){ NULL, NULL, -1 };
}

int mkl_prefix_rank(const char *line, const char *end)
{
	const char *at = line;
	char closing = ':';

	if (at < end && *at == '[') {
		closing = ']';
		at++;
	} else if (at < end && *at == 'P') {
		at++;
		if (mkl_read_number(&at, end) < 0)
			return -1;
	}
	while (at < end && *at == ' ')
		at++;

	int rank = mkl_read_number(&at, end);

	return end - at >= 2 && at[0] == closing && at[1] == ' ' ? rank : -1;
}
