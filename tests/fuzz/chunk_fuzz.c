/* The chunk decoder. The first two bytes say how many values a column has. */
#include "store/chunk.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;
	size_t n = 1 + (size_t)(data[0] | data[1] << 8) % CHUNK_MAX_VALUES;
	uint64_t *values = xcalloc(n, sizeof(*values)), *again = xcalloc(n, sizeof(*again));
	struct chunk_reader reader = { data + 2, data + size };
	struct text encoded = { 0 };

	for (int i = 0; i < 16 && chunk_read_column(&reader, values, n); i++) {
		text_clear(&encoded);
		chunk_add_column(&encoded, values, n, 1);

		const uint8_t *bytes = (const uint8_t *)encoded.data;
		bool whole = chunk_read_column(
			&(struct chunk_reader){ bytes, bytes + encoded.length }, again, n);

		assert(whole && memcmp(values, again, n * sizeof(*values)) == 0);
	}
	text_free(&encoded);
	free(values);
	free(again);
	return 0;
}
