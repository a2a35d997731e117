/* Follows a sampled stack from callee to caller, by the call-frame information in ELF files. */
#pragma once

#include "client/profile/space.h"

struct unwinder;

/*
 * Gets an address inside the running instruction, and then inside each call, with its mapping or
 * NULL. Returns whether to go on.
 */
typedef bool unwinder_frame_fn(void *context, uint64_t address, const struct mapping *mapping);

/* The space is that process's. It may change between walks, and must outlive the unwinder. */
struct unwinder *unwinder_new(pid_t pid, const struct space *space);
void unwinder_free(struct unwinder *unwinder); /* accepts NULL */

/* Returns true if the frames led to the start of the thread, or visit had seen enough. */
bool unwinder_walk(struct unwinder *unwinder, const struct sample *sample, unwinder_frame_fn *visit,
		   void *context);
