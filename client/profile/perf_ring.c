/* Maps a perf ring, and parses its records in place, as perf_event_open(2) lays them out. */
#include "client/profile/perf_ring.h"

#include "base/alloc.h"
#include "base/byte_reader.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

/* The DWARF number of each register in REGISTER_MASK, in the order of asm/perf_regs.h. */
#if defined(__x86_64__)
#define REGISTER_MASK 0xff01ffULL /* without the flags and segments */
#define N_UNWOUND 17
static const uint8_t dwarf_numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 };
#define DWARF_NUMBER(i) dwarf_numbers[i]
#elif defined(__aarch64__)
#define REGISTER_MASK 0x1ffffffffULL
#define N_UNWOUND 32
#define DWARF_NUMBER(i) (i)
#else
#define REGISTER_MASK 0ULL /* which the kernel refuses, so that the report gives a reason */
#define N_UNWOUND 0
#define DWARF_NUMBER(i) (i)
#endif

/* What starts a sample, and ends every other record. */
struct sample_id {
	pid_t pid, tid;
	uint64_t time_ns;
};

void perf_ring_choose_layout(struct perf_event_attr *attr, uint32_t stack_size)
{
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	if (!stack_size)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = REGISTER_MASK;
	attr->sample_stack_user = stack_size;
}

static bool parse_sample(struct byte_reader *reader, struct stack_sample *sample)
{
	uint64_t abi, reserved, filled = 0;

	if (!bytes_take(reader, &abi, sizeof(abi)))
		return false;
	for (int i = 0; abi && i < __builtin_popcountll(REGISTER_MASK); i++)
		if (!bytes_take(reader, &sample->registers[DWARF_NUMBER(i)], sizeof(uint64_t)))
			return false;
	sample->n_registers = abi == PERF_SAMPLE_REGS_ABI_64 ? N_UNWOUND : 0;
	sample->pc = sample->registers[RECORD_PC];
	sample->sp = sample->registers[RECORD_SP];
	if (!bytes_take(reader, &reserved, sizeof(reserved)))
		return false;
	sample->stack = reader->at;
	if (reserved &&
	    !(bytes_take(reader, NULL, reserved) && bytes_take(reader, &filled, sizeof(filled))))
		return false;
	sample->stack_size = filled;
	return filled <= reserved;
}

static bool parse_map(struct byte_reader *reader, struct perf_record *out)
{
	struct {
		pid_t pid, tid;
		uint64_t start, length, offset;
	} map;

	if (!bytes_take(reader, &map, sizeof(map)) || !memchr(reader->at, '\0', reader->left))
		return false;
	out->mapping = (struct mapping){ .start = map.start,
					 .end = map.start + map.length,
					 .offset = map.offset,
					 .path = (const char *)reader->at };
	return out->mapping.end > out->mapping.start;
}

/* The sample_id at the end of a fork's record is the parent's. */
static bool parse_task(struct byte_reader *reader, struct perf_record *out)
{
	struct {
		pid_t pid, parent, tid, parent_tid;
	} task;

	if (!bytes_take(reader, &task, sizeof(task)))
		return false;
	out->pid = task.pid;
	out->tid = task.tid;
	out->parent = task.parent;
	return true;
}

static enum perf_record_kind parse_body(const struct perf_event_header *header,
					struct byte_reader *reader, struct perf_record *out)
{
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		out->sample.in_kernel =
			(header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
		return parse_sample(reader, &out->sample) ? RECORD_SAMPLE : RECORD_OTHER;
	case PERF_RECORD_MMAP:
		return parse_map(reader, out) ? RECORD_MAP : RECORD_OTHER;
	case PERF_RECORD_FORK:
		return parse_task(reader, out) ? RECORD_FORK : RECORD_OTHER;
	case PERF_RECORD_EXIT:
		return parse_task(reader, out) ? RECORD_EXIT : RECORD_OTHER;
	case PERF_RECORD_COMM:
		return header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_OTHER;
	case PERF_RECORD_LOST:
		if (bytes_take(reader, NULL, sizeof(uint64_t)) &&
		    bytes_take(reader, &out->lost, sizeof(out->lost)))
			return RECORD_LOST;
		return RECORD_OTHER;
	default:
		return RECORD_OTHER;
	}
}

/* Takes one whole record, which *out then points into. A damaged one gives RECORD_OTHER. */
static void parse_record(const uint8_t *bytes, size_t size, struct perf_record *out)
{
	struct byte_reader reader = { bytes, size };
	struct perf_event_header header;
	struct sample_id id;

	memset(out, 0, sizeof(*out));
	if (!bytes_take(&reader, &header, sizeof(header)) || reader.left < sizeof(id))
		return;
	if (header.type == PERF_RECORD_SAMPLE) {
		memcpy(&id, reader.at, sizeof(id));
		bytes_take(&reader, NULL, sizeof(id));
	} else {
		reader.left -= sizeof(id);
		memcpy(&id, reader.at + reader.left, sizeof(id));
	}
	out->pid = id.pid;
	out->tid = id.tid;
	out->time_ns = id.time_ns;
	out->kind = parse_body(&header, &reader, out);
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
	size_t page = (size_t)getpagesize();

	size = MAX(size, page);
	void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;
	*ring = (struct perf_ring){ .control = memory,
				    .data = (uint8_t *)memory + page,
				    .size = size };
	return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->size);
	free(ring->joined);
	*ring = (struct perf_ring){ 0 };
}

static const uint8_t *in_one_piece(struct perf_ring *ring, uint64_t position, size_t size)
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

const struct perf_record *perf_ring_peek(struct perf_ring *ring)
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
		ring->oldest = (struct perf_record){ RECORD_LOST, .lost = 1 };
		ring->oldest_size = filled;
	} else {
		parse_record(in_one_piece(ring, tail, header.size), header.size, &ring->oldest);
		ring->oldest_size = header.size;
	}
	return &ring->oldest;
}

void perf_ring_pop(struct perf_ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->control->data_tail + ring->oldest_size,
			 __ATOMIC_RELEASE);
	ring->oldest_size = 0;
}
