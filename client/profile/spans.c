/* Binary search in ranges of addresses. */
#include "client/profile/spans.h"

#include "base/alloc.h"

void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint64_t value)
{
	/* A linker moves what describes discarded code to address 0. */
	if (start && start < end)
		*ARRAY_PUSH(spans->list, spans->n) = (struct span){ start, end, value };
}

static int by_start(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

void spans_sort(struct spans *spans)
{
	if (spans->n)
		qsort(spans->list, spans->n, sizeof(*spans->list), by_start);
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
