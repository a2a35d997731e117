/* Ranges of addresses, sorted for lookup. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct address_range {
	uint64_t start, end;
	uint64_t value; /* for the caller's use */
};

/* All zero is empty. Add all ranges and sort them before any lookup. The list is for free(). */
struct address_ranges {
	struct address_range *list;
	size_t n;
};

void ranges_add(struct address_ranges *ranges, uint64_t start, uint64_t end, uint64_t value);
void ranges_sort(struct address_ranges *ranges);

/* The number of ranges that start at or below the address. */
size_t ranges_count_up_to(const struct address_ranges *ranges, uint64_t address);
const struct address_range *ranges_find(const struct address_ranges *ranges,
					uint64_t address); /* or NULL */
