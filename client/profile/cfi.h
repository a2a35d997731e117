/* One step from a frame to its caller's, by call-frame information. */
#pragma once

#include "client/profile/record.h"

#include <elfutils/libdw.h>

struct cursor {
	uint64_t registers[RECORD_MAX_REGISTERS];
	uint64_t pc;
	bool interrupted; /* pc is the next instruction to run, and no return address */
	uint64_t guessed; /* a bit for each register whose value may be a callee's */
	uint64_t relied;  /* and for each such guess that a frame was found by */
	uint64_t wanted;  /* after STEP_CUT, the address that the copy lacks */
};

/* How to find the caller from one address. */
struct rule {
	Dwarf_Frame *frame;	  /* for free(); NULL unless an expression has to be evaluated */
	uint64_t saved, computed; /* a bit for each register: at an offset, or by an expression */
	int32_t cfa_offset;
	int8_t cfa_register; /* -1 for an expression */
	int8_t link;	     /* the register with the return address */
	bool outermost, signal;
	int16_t offsets[RECORD_MAX_REGISTERS];
};

enum step {
	STEP_DONE,
	STEP_OUTERMOST, /* the thread started here */
	STEP_CUT,	/* the caller lies beyond the copy of the stack */
	STEP_FAILED,
};

/* Takes over the frame. False if it makes no sense. */
bool cfi_digest(Dwarf_Frame *frame, struct rule *out);

/* Anything but STEP_DONE changes only relied and wanted. */
enum step cfi_step(const struct rule *rule, const struct sample *sample, struct cursor *cursor);

/* Whether the stack is as at the function's entry, so that a jump here can be a call. */
bool cfi_is_bare(const struct rule *rule); /* accepts NULL */
