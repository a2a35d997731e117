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

enum step {
	STEP_DONE,
	STEP_OUTERMOST, /* the thread started here */
	STEP_CUT,	/* the caller lies beyond the copy of the stack */
	STEP_FAILED,
};

/* Anything but STEP_DONE changes only relied and wanted. */
enum step cfi_step(Dwarf_Frame *frame, const struct sample *sample, struct cursor *cursor);

bool cfi_is_signal_frame(Dwarf_Frame *frame); /* accepts NULL */

/* Whether the stack is as at the function's entry, so that a jump here can be a call. */
bool cfi_is_bare(Dwarf_Frame *frame);
