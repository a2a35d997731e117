/* Takes fields from the front of bytes that are not trusted, and need not be aligned. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct byte_reader {
	const uint8_t *at;
	size_t left;
};

/* False if fewer bytes are left. Skips the bytes if out is NULL. */
static inline bool bytes_take(struct byte_reader *reader, void *out, uint64_t size)
{
	if (size > reader->left)
		return false;
	if (out)
		memcpy(out, reader->at, size);
	reader->at += size;
	reader->left -= size;
	return true;
}
