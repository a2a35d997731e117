/* Maps a perf ring and takes records from it, in place wherever they are in one piece. */
#include "client/profile/ring.h"

#include "base/alloc.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

int ring_map(struct ring *ring, int fd, size_t size)
{
	size_t page = (size_t)getpagesize();

	size = MAX(size, page);
	void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;
	*ring = (struct ring){ memory, (uint8_t *)memory + page, size };
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->size);
	free(ring->joined);
	*ring = (struct ring){ 0 };
}

static const uint8_t *in_one_piece(struct ring *ring, uint64_t position, size_t size)
{
	size_t start = position & (ring->size - 1), first = ring->size - start;

	if (size <= first)
		return ring->data + start;
	if (!ring->joined)
		ring->joined = xzalloc(MIN(ring->size, RECORD_MAX_SIZE));
	memcpy(ring->joined, ring->data + start, first);
	memcpy(ring->joined + first, ring->data, size - first);
	return ring->joined;
}

const struct record *ring_peek(struct ring *ring)
{
	if (ring->oldest_size)
		return &ring->oldest;
	if (!ring->control)
		return NULL;
	uint64_t tail = ring->control->data_tail;
	uint64_t filled = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - tail;
	struct perf_event_header header;

	if (filled < sizeof(header))
		return NULL;
	memcpy(&header, in_one_piece(ring, tail, sizeof(header)), sizeof(header));
	if (header.size < sizeof(header) || header.size > MIN(filled, ring->size)) {
		/* There is no telling where the next record starts. */
		ring->oldest = (struct record){ RECORD_LOST, .lost = 1 };
		ring->oldest_size = filled;
	} else {
		record_parse(in_one_piece(ring, tail, header.size), header.size, &ring->oldest);
		ring->oldest_size = header.size;
	}
	return &ring->oldest;
}

void ring_pop(struct ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->control->data_tail + ring->oldest_size,
			 __ATOMIC_RELEASE);
	ring->oldest_size = 0;
}
