/* Binary search in ranges of addresses. */
#include "client/profile/spans.h"

#include "base/alloc.h"

#define DIGIT_BITS 10
#define N_DIGITS (1 << DIGIT_BITS)

void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint64_t value)
{
	/* A linker moves what describes discarded code to address 0. */
	if (start && start < end)
		*ARRAY_PUSH(spans->list, spans->n) = (struct span){ start, end, value };
}

/* By digits. With qsort(), MKL's symbols took longer than a second's samples. */
void spans_sort(struct spans *spans)
{
	struct span *spare = xreallocarray(NULL, spans->n + 1, sizeof(*spare)), *from = spans->list;
	uint64_t differing = 0;

	for (size_t i = 1; i < spans->n; i++)
		differing |= from[i].start ^ from[0].start;
	for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
		size_t places[N_DIGITS + 1] = { 0 };
		struct span *to = spare;

		for (size_t i = 0; i < spans->n; i++)
			places[(from[i].start >> shift) % N_DIGITS + 1]++;
		for (size_t digit = 1; digit < N_DIGITS; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < spans->n; i++)
			to[places[(from[i].start >> shift) % N_DIGITS]++] = from[i];
		spare = from;
		from = to;
	}
	spans->list = from;
	free(spare);
}

size_t spans_count_up_to(const struct spans *spans, uint64_t address)
{
	size_t low = 0, high = spans->n;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (spans->list[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
	size_t n = spans_count_up_to(spans, address);

	return n && address < spans->list[n - 1].end ? &spans->list[n - 1] : NULL;
}
