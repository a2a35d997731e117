/* Binary search in ranges of addresses. */
#include "client/profile/ranges.h"

#include "base/alloc.h"

#define DIGIT_BITS 10
#define N_DIGITS (1 << DIGIT_BITS)

void ranges_add(struct address_ranges *ranges, uint64_t start, uint64_t end, uint64_t value)
{
	/* A linker gives the debug information of discarded code the address 0. */
	if (start && start < end)
		*ARRAY_PUSH(ranges->list, ranges->n) =
			(struct address_range){ .start = start, .end = end, .value = value };
}

/* A radix sort. With qsort(), MKL's symbols took longer than a second's samples. */
void ranges_sort(struct address_ranges *ranges)
{
	struct address_range *spare = xreallocarray(NULL, ranges->n + 1, sizeof(*spare)),
			     *from = ranges->list;
	uint64_t differing = 0;

	for (size_t i = 1; i < ranges->n; i++)
		differing |= from[i].start ^ from[0].start;
	for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
		size_t positions[N_DIGITS + 1] = { 0 };
		struct address_range *to = spare;

		for (size_t i = 0; i < ranges->n; i++)
			positions[(from[i].start >> shift) % N_DIGITS + 1]++;
		for (size_t digit = 1; digit < N_DIGITS; digit++)
			positions[digit] += positions[digit - 1];
		for (size_t i = 0; i < ranges->n; i++)
			to[positions[(from[i].start >> shift) % N_DIGITS]++] = from[i];
		spare = from;
		from = to;
	}
	ranges->list = from;
	free(spare);
}

size_t ranges_count_up_to(const struct address_ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->n;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->list[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct address_range *ranges_find(const struct address_ranges *ranges, uint64_t address)
{
	size_t n = ranges_count_up_to(ranges, address);

	return n && address < ranges->list[n - 1].end ? &ranges->list[n - 1] : NULL;
}
