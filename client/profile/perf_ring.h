/* The reading end of a perf event's ring buffer, and the records that the kernel writes to it. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#define RECORD_MAX_SIZE UINT16_MAX
#define RECORD_MAX_REGISTERS 33

/* DWARF's numbers of the stack pointer and the program counter. */
#if defined(__x86_64__)
#define RECORD_SP 7
#define RECORD_PC 16
#else
#define RECORD_SP 31
#define RECORD_PC 32
#endif

enum perf_record_kind {
	RECORD_OTHER,
	RECORD_SAMPLE,
	RECORD_MAP,
	RECORD_FORK, /* a new thread if parent is pid */
	RECORD_EXEC,
	RECORD_EXIT, /* of one thread */
	RECORD_LOST,
};

/* A thread's state in user space, also when it was interrupted in the kernel. */
struct stack_sample {
	size_t n_registers; /* 0 if there is no state, or it is that of a 32-bit program */
	uint64_t registers[RECORD_MAX_REGISTERS]; /* by their DWARF numbers */
	uint64_t pc, sp;
	const uint8_t *stack; /* a copy of the memory from sp upward */
	size_t stack_size;
	bool in_kernel;
};

/* False if the copy does not have that word. */
static inline bool stack_sample_read(const struct stack_sample *sample, uint64_t address,
				     uint64_t *word)
{
	uint64_t offset = address - sample->sp;

	if (offset > sample->stack_size || sample->stack_size - offset < sizeof(*word))
		return false;
	memcpy(word, sample->stack + offset, sizeof(*word));
	return true;
}

/* Executable memory. */
struct mapping {
	uint64_t start, end, offset;
	const char *path;
};

struct perf_record {
	enum perf_record_kind kind;
	pid_t pid, tid;
	uint64_t time_ns; /* CLOCK_MONOTONIC */
	union {
		struct stack_sample sample;
		struct mapping mapping;
		pid_t parent;
		uint64_t lost;
	};
};

/* Sets what decides the records' layout. With a stack_size of 0 there must be no samples. */
void perf_ring_choose_layout(struct perf_event_attr *attr, uint32_t stack_size);

/* All zero is a ring that is not mapped, and so empty. */
struct perf_ring {
	struct perf_event_mmap_page *control;
	uint8_t *data;
	size_t size;
	uint8_t *joined;    /* a record that wraps around the end, in one piece */
	size_t oldest_size; /* 0 until oldest has been parsed */
	struct perf_record oldest;
};

/* The size is a power of two, and is rounded up to a page. Returns 0 or a negative errno. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* The oldest record, which stays valid until perf_ring_pop(); or NULL. */
const struct perf_record *perf_ring_peek(struct perf_ring *ring);
void perf_ring_pop(struct perf_ring *ring);
