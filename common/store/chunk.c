/*
 * Columns of 64-bit numbers as bytes: the first value, then the differences between neighbours,
 * zigzagged and packed in blocks that each have their own width. Noise does not compress, so what
 * counts is to round up to bits, not to the seven-bit groups of a varint.
 */
#include "store/chunk.h"

#include <assert.h>
#include <endian.h>
#include <string.h>
#include <sys/param.h>

#define BLOCK 16
#define BLOCK_MAX_BYTES (BLOCK * 8)
#define VARINT_MAX_BYTES 10

static uint64_t load_word(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return le64toh(word);
}

static void store_word(uint8_t *bytes, uint64_t word)
{
	word = htole64(word);
	memcpy(bytes, &word, sizeof(word));
}

static uint8_t *put_varint(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

/* It may scribble on 8 bytes past the end that it returns. */
static uint8_t *put_bits(uint8_t *out, const uint64_t *codes, size_t n, unsigned int width)
{
	uint64_t pending = 0;
	unsigned int used = 0;

	for (size_t i = 0; i < n; i++) {
		pending |= codes[i] << used;
		if (used + width >= 64) {
			store_word(out, pending);
			out += 8;
			pending = used ? codes[i] >> (64 - used) : 0;
		}
		used = (used + width) % 64;
	}
	store_word(out, pending);
	return out + (used + 7) / 8;
}

void chunk_add_column(struct text *chunk, const uint64_t *values, size_t n, size_t stride)
{
	uint8_t buffer[2 * VARINT_MAX_BYTES +
		       (CHUNK_MAX_VALUES / BLOCK + 1) * (BLOCK_MAX_BYTES + 1)];
	uint8_t *body = buffer + VARINT_MAX_BYTES;
	uint8_t *out = put_varint(body, values[0]);
	uint8_t *end = values[0] ? out : body; /* zeros at the end are left out */
	uint8_t length[VARINT_MAX_BYTES];

	assert(n >= 1 && n <= CHUNK_MAX_VALUES);
	for (size_t first = 1; first < n; first += BLOCK) {
		size_t count = MIN(BLOCK, n - first);
		uint64_t codes[BLOCK], all = 0;

		for (size_t i = 0; i < count; i++) {
			uint64_t change =
				values[(first + i) * stride] - values[(first + i - 1) * stride];

			codes[i] = change << 1 ^ -(change >> 63);
			all |= codes[i];
		}
		unsigned int width = all ? 64 - (unsigned int)__builtin_clzll(all) : 0;

		*out++ = (uint8_t)width;
		if (width)
			end = out = put_bits(out, codes, count, width);
	}
	size_t prefix = (size_t)(put_varint(length, (uint64_t)(end - body)) - length);

	memcpy(body - prefix, length, prefix);
	text_add_bytes(chunk, body - prefix, prefix + (size_t)(end - body));
}

static bool take_varint(struct chunk_reader *reader, uint64_t *value)
{
	*value = 0;
	for (unsigned int shift = 0; shift < 64 && reader->next < reader->end; shift += 7) {
		uint8_t byte = *reader->next++;

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static bool take_column(struct chunk_reader *reader, struct chunk_reader *column)
{
	uint64_t length;

	if (!take_varint(reader, &length) || length > (uint64_t)(reader->end - reader->next))
		return false;
	*column = (struct chunk_reader){ .next = reader->next, .end = reader->next + length };
	reader->next = column->end;
	return true;
}

/* values[-1] is the value before the block. */
static bool take_block(struct chunk_reader *column, uint64_t *values, size_t n)
{
	size_t width = column->next < column->end ? *column->next++ : 0;
	size_t size = (n * width + 7) / 8;
	uint8_t bytes[BLOCK_MAX_BYTES + 8];
	uint64_t value = values[-1];

	if (width > 64 || size > (size_t)(column->end - column->next))
		return false;
	uint64_t mask = width ? UINT64_MAX >> (64 - width) : 0;

	memcpy(bytes, column->next, size);
	memset(bytes + size, 0, 8);
	column->next += size;
	for (size_t i = 0, bit = 0; i < n; i++, bit += width) {
		uint64_t code = load_word(&bytes[bit / 8]) >> bit % 8;

		if (bit % 8 + width > 64)
			code |= load_word(&bytes[bit / 8 + 1]) << (8 - bit % 8);
		code &= mask;
		value += code >> 1 ^ -(code & 1);
		values[i] = value;
	}
	return true;
}

bool chunk_read_column(struct chunk_reader *reader, uint64_t *values, size_t n)
{
	struct chunk_reader column;

	values[0] = 0;
	if (!take_column(reader, &column) ||
	    (column.next < column.end && !take_varint(&column, &values[0])))
		return false;
	for (size_t first = 1; first < n; first += BLOCK)
		if (!take_block(&column, &values[first], MIN(BLOCK, n - first)))
			return false;
	return column.next == column.end;
}

bool chunk_skip_column(struct chunk_reader *reader)
{
	struct chunk_reader column;

	return take_column(reader, &column);
}

static uint64_t mix(uint64_t sum, uint64_t word)
{
	return ((sum << 31 | sum >> 33) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t chunk_checksum(const void *bytes, size_t size)
{
	const uint8_t *next = bytes;
	uint8_t tail[8] = { 0 };
	uint64_t sum = size;

	for (; size >= 8; next += 8, size -= 8)
		sum = mix(sum, load_word(next));
	if (size)
		memcpy(tail, next, size);
	return mix(sum, load_word(tail));
}
