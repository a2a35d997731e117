/* One step from a frame to its caller's, by call-frame information. */
#pragma once

#include "client/profile/perf_ring.h"

#include <elfutils/libdw.h>

/* The registers in one frame of a stack. */
struct unwind_cursor {
	uint64_t registers[RECORD_MAX_REGISTERS];
	uint64_t pc;
	bool interrupted; /* pc is the next instruction to run, and no return address */
	uint64_t guessed; /* a bit for each register whose value may be a callee's */
	uint64_t relied;  /* a bit for each guessed register that was used to find a frame */
	uint64_t wanted;  /* after STEP_CUT, the address that the copy lacks */
};

/* How to find the caller from one address. */
struct cfi_rule {
	Dwarf_Frame *frame;	  /* for free(); NULL unless an expression has to be evaluated */
	uint64_t saved, computed; /* a bit for each register: at an offset, or by an expression */
	int32_t cfa_offset;
	int8_t cfa_register; /* -1 for an expression */
	int8_t link;	     /* the register with the return address */
	bool outermost, signal;
	int16_t offsets[RECORD_MAX_REGISTERS];
};

enum cfi_result {
	STEP_DONE,
	STEP_OUTERMOST, /* the thread started here */
	STEP_CUT,	/* the caller lies beyond the copy of the stack */
	STEP_FAILED,
};

/* Takes over the frame. False if its rules are invalid. */
bool cfi_compile(Dwarf_Frame *frame, struct cfi_rule *out);

/* Moves the cursor to the caller. Unless it gives STEP_DONE, only relied and wanted change. */
enum cfi_result cfi_step(const struct cfi_rule *rule, const struct stack_sample *sample,
			 struct unwind_cursor *cursor);

/* Whether the stack is as at the function's entry, so that a jump here can be a call. */
bool cfi_is_bare(const struct cfi_rule *rule); /* accepts NULL */
