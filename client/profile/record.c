/* Parses the records of a perf ring, as perf_event_open(2) lays them out. */
#include "client/profile/record.h"

#include "base/alloc.h"

#include <string.h>
#include <time.h>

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
struct identity {
	pid_t pid, tid;
	uint64_t time_ns;
};

struct cursor {
	const uint8_t *at;
	size_t left;
};

void record_choose_layout(struct perf_event_attr *attr, uint32_t stack_size)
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

/* Skips the bytes if out is NULL. */
static bool take(struct cursor *cursor, void *out, uint64_t size)
{
	if (size > cursor->left)
		return false;
	if (out)
		memcpy(out, cursor->at, size);
	cursor->at += size;
	cursor->left -= size;
	return true;
}

static bool parse_sample(struct cursor *cursor, struct sample *sample)
{
	uint64_t abi, reserved, filled = 0;

	if (!take(cursor, &abi, sizeof(abi)))
		return false;
	for (int i = 0; abi && i < __builtin_popcountll(REGISTER_MASK); i++)
		if (!take(cursor, &sample->registers[DWARF_NUMBER(i)], sizeof(uint64_t)))
			return false;
	sample->n_registers = abi == PERF_SAMPLE_REGS_ABI_64 ? N_UNWOUND : 0;
	sample->pc = sample->registers[RECORD_PC];
	sample->sp = sample->registers[RECORD_SP];
	if (!take(cursor, &reserved, sizeof(reserved)))
		return false;
	sample->stack = cursor->at;
	if (reserved && !(take(cursor, NULL, reserved) && take(cursor, &filled, sizeof(filled))))
		return false;
	sample->stack_size = filled;
	return filled <= reserved;
}

static bool parse_map(struct cursor *cursor, struct record *out)
{
	struct {
		pid_t pid, tid;
		uint64_t start, length, offset;
	} map;

	if (!take(cursor, &map, sizeof(map)) || !memchr(cursor->at, '\0', cursor->left))
		return false;
	out->mapping = (struct mapping){ map.start, map.start + map.length, map.offset,
					 (const char *)cursor->at };
	return out->mapping.end > out->mapping.start;
}

/* The identity at the end of a fork's record is the parent's. */
static bool parse_task(struct cursor *cursor, struct record *out)
{
	struct {
		pid_t pid, parent, tid, parent_tid;
	} task;

	if (!take(cursor, &task, sizeof(task)))
		return false;
	out->pid = task.pid;
	out->tid = task.tid;
	out->parent = task.parent;
	return true;
}

static enum record_kind parse_body(const struct perf_event_header *header, struct cursor *cursor,
				   struct record *out)
{
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		out->sample.in_kernel =
			(header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
		return parse_sample(cursor, &out->sample) ? RECORD_SAMPLE : RECORD_OTHER;
	case PERF_RECORD_MMAP:
		return parse_map(cursor, out) ? RECORD_MAP : RECORD_OTHER;
	case PERF_RECORD_FORK:
		return parse_task(cursor, out) ? RECORD_FORK : RECORD_OTHER;
	case PERF_RECORD_EXIT:
		return parse_task(cursor, out) ? RECORD_EXIT : RECORD_OTHER;
	case PERF_RECORD_COMM:
		return header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_OTHER;
	case PERF_RECORD_LOST:
		if (take(cursor, NULL, sizeof(uint64_t)) &&
		    take(cursor, &out->lost, sizeof(out->lost)))
			return RECORD_LOST;
		return RECORD_OTHER;
	default:
		return RECORD_OTHER;
	}
}

void record_parse(const uint8_t *bytes, size_t size, struct record *out)
{
	struct cursor cursor = { bytes, size };
	struct perf_event_header header;
	struct identity identity;

	memset(out, 0, sizeof(*out));
	if (!take(&cursor, &header, sizeof(header)) || cursor.left < sizeof(identity))
		return;
	if (header.type == PERF_RECORD_SAMPLE) {
		memcpy(&identity, cursor.at, sizeof(identity));
		take(&cursor, NULL, sizeof(identity));
	} else {
		cursor.left -= sizeof(identity);
		memcpy(&identity, cursor.at + cursor.left, sizeof(identity));
	}
	out->pid = identity.pid;
	out->tid = identity.tid;
	out->time_ns = identity.time_ns;
	out->kind = parse_body(&header, &cursor, out);
}
