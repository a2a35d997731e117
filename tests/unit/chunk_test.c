/* The bytes of a chunk. */
#include "store/chunk.h"
#include "tests/support/check.h"

static struct chunk_reader reader_of(const void *bytes, size_t size)
{
	return (struct chunk_reader){ bytes, (const uint8_t *)bytes + size };
}

/* Differences of every width, with runs of none and with the extremes. */
static void fill(uint64_t *values, size_t n, uint64_t *seed)
{
	static const uint64_t extremes[] = { 0, 1, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN };
	uint64_t shift = random_next(seed) % 64, style = random_next(seed) % 4;
	uint64_t value = style ? random_next(seed) : 0;

	for (size_t i = 0; i < n; i++) {
		if (style == 1)
			value = extremes[random_next(seed) % ARRAY_SIZE(extremes)];
		else if (style == 2)
			value += (random_next(seed) >> shift) - (UINT64_MAX >> shift) / 2;
		else if (random_next(seed) % 50 == 0)
			value = random_next(seed) >> shift;
		values[i] = value;
	}
}

static void any_sequence_comes_back(void **state)
{
	uint64_t values[2][CHUNK_MAX_VALUES], back[CHUNK_MAX_VALUES], seed = 7;
	struct text chunk = { 0 };

	for (int round = 0; round < 5000; round++) {
		size_t n = 1 + random_next(&seed) % (round % 2 ? 40 : CHUNK_MAX_VALUES);

		text_clear(&chunk);
		for (size_t i = 0; i < 2; i++) {
			fill(values[i], n, &seed);
			chunk_add_column(&chunk, values[i], n, 1);
		}
		struct chunk_reader reader = reader_of(chunk.data, chunk.length), skipper = reader;

		assert_true(chunk_read_column(&reader, back, n));
		assert_memory_equal(back, values[0], n * sizeof(*back));
		assert_true(chunk_skip_column(&skipper));
		assert_true(chunk_read_column(&skipper, back, n));
		assert_memory_equal(back, values[1], n * sizeof(*back));
		assert_ptr_equal(skipper.next, skipper.end);
	}
	text_free(&chunk);
}

static void the_bytes_are_those_of_the_manual(void **state)
{
	const uint64_t values[] = { 300, 0, 5, 302, 0, 5, 299, 0, 5, 299, 0, 5 };
	const uint8_t bytes[] = { 0x05, 0xac, 0x02, 0x03, 0x2c, 0x00, 0x00, 0x01, 0x05 };
	struct text chunk = { 0 };

	for (size_t column = 0; column < 3; column++)
		chunk_add_column(&chunk, &values[column], 4, 3);
	assert_int_equal(chunk.length, sizeof(bytes));
	assert_memory_equal(chunk.data, bytes, sizeof(bytes));
	assert_int_equal(chunk_checksum(bytes, sizeof(bytes)), UINT64_C(0xcbb37f90d2c83c29));
	text_free(&chunk);
}

static void damaged_columns_are_refused(void **state)
{
	static const struct {
		const char *bytes;
		size_t size;
	} damaged[] = {
		{ "", 0 },
		{ "\x03\x01", 2 },	       /* longer than the chunk */
		{ "\x01\x80", 2 },	       /* an unfinished first value */
		{ "\x03\x01\x41\x00", 4 },     /* 65 bits wide */
		{ "\x03\x01\x08\x00", 4 },     /* a block cut short */
		{ "\x04\x01\x01\x00\x00", 5 }, /* bytes left over */
		{ "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 11 },
	};
	uint64_t values[4];

	for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
		struct chunk_reader reader = reader_of(damaged[i].bytes, damaged[i].size);

		check_that(!chunk_read_column(&reader, values, 4), "case %zu was accepted", i);
	}
}

static void any_changed_bit_changes_the_checksum(void **state)
{
	uint8_t bytes[29] = { 1, 2, 3 };
	uint64_t sum = chunk_checksum(bytes, sizeof(bytes));

	assert_int_not_equal(chunk_checksum(bytes, sizeof(bytes) - 1), sum);
	for (size_t bit = 0; bit < 8 * sizeof(bytes); bit++) {
		bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
		assert_int_not_equal(chunk_checksum(bytes, sizeof(bytes)), sum);
		bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_sequence_comes_back),
		cmocka_unit_test(the_bytes_are_those_of_the_manual),
		cmocka_unit_test(damaged_columns_are_refused),
		cmocka_unit_test(any_changed_bit_changes_the_checksum),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
