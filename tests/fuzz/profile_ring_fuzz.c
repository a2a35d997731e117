/* Any bytes as the contents of a perf ring, from any place in it, and the mappings they give. */
#include "client/profile/perf_ring.h"
#include "client/profile/resolver.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>

#define RING_SIZE 4096

static void check_map(struct maps *maps, const struct mapping *mapping)
{
	maps_map(maps, mapping);

	const struct mapping *found = maps_find(maps, mapping->end - 1);

	assert(!found || (found->start == mapping->start && !strcmp(found->path, mapping->path)));
	for (size_t i = 0; i < maps->n; i++)
		assert(maps_find(maps, maps->mappings[i].start) == &maps->mappings[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 1 || size > RING_SIZE)
		return 0;
	uint64_t tail = (uint64_t)data[0] * 16;
	struct perf_event_mmap_page control = { .data_tail = tail, .data_head = tail + size - 1 };
	struct perf_ring ring = { &control, xzalloc(RING_SIZE), RING_SIZE };
	struct maps maps = { 0 };

	for (size_t i = 1; i < size; i++)
		ring.data[(tail + i - 1) % RING_SIZE] = data[i];
	for (const struct perf_record *record; (record = perf_ring_peek(&ring));
	     perf_ring_pop(&ring)) {
		if (record->kind == RECORD_MAP)
			check_map(&maps, &record->mapping);
		if (record->kind == RECORD_SAMPLE && record->sample.stack_size)
			free(xmemdup(record->sample.stack, record->sample.stack_size, 1));
	}
	assert(control.data_head - control.data_tail < sizeof(struct perf_event_header));
	maps_clear(&maps);
	free(ring.joined);
	free(ring.data);
	return 0;
}
