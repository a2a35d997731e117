/* The records that the kernel writes to the sampler's rings, and what to ask it for to get them. */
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

enum record_kind {
	RECORD_OTHER,
	RECORD_SAMPLE,
	RECORD_MAP,
	RECORD_FORK, /* a new thread if parent is pid */
	RECORD_EXEC,
	RECORD_EXIT, /* of one thread */
	RECORD_LOST,
};

/* A thread's state in user space, also when it was interrupted in the kernel. */
struct sample {
	size_t n_registers; /* 0 if there is no state, or it is that of a 32-bit program */
	uint64_t registers[RECORD_MAX_REGISTERS]; /* by their DWARF numbers */
	uint64_t pc, sp;
	const uint8_t *stack; /* a copy of the memory from sp upward */
	size_t stack_size;
	bool in_kernel;
};

/* False if the copy does not have that word. */
static inline bool sample_read(const struct sample *sample, uint64_t address, uint64_t *word)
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

struct record {
	enum record_kind kind;
	pid_t pid, tid;
	uint64_t time_ns; /* CLOCK_MONOTONIC */
	union {
		struct sample sample;
		struct mapping mapping;
		pid_t parent;
		uint64_t lost;
	};
};

/* Sets what decides the records' layout. With a stack_size of 0 there must be no samples. */
void record_choose_layout(struct perf_event_attr *attr, uint32_t stack_size);

/* Takes one whole record, which *out then points into. A damaged one gives RECORD_OTHER. */
void record_parse(const uint8_t *bytes, size_t size, struct record *out);
