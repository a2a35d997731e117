/* Columns of 64-bit numbers as bytes. docs/storage.md describes the format. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

#define CHUNK_MAX_VALUES 600 /* in one column */

/* Appends a column of 1 to CHUNK_MAX_VALUES values, which lie stride elements apart. */
void chunk_add_column(struct text *chunk, const uint64_t *values, size_t n, size_t stride);

/* What is left of a chunk. Its bytes are not trusted. */
struct chunk_reader {
	const uint8_t *next, *end;
};

/* These move past one column, or return false if it is damaged. */
bool chunk_read_column(struct chunk_reader *reader, uint64_t *values, size_t n);
bool chunk_skip_column(struct chunk_reader *reader);

uint64_t chunk_checksum(const void *bytes, size_t size);
