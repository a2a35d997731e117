/* Ranges of addresses, sorted for lookup. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct span {
	uint64_t start, end;
	uint64_t value; /* the owner's */
};

/* Start from { 0 }, add them all, and then sort. The list is for free(). */
struct spans {
	struct span *list;
	size_t n;
};

void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint64_t value);
void spans_sort(struct spans *spans);

size_t spans_count_up_to(const struct spans *spans, uint64_t address);	    /* of their starts */
const struct span *spans_find(const struct spans *spans, uint64_t address); /* or NULL */
