/* The file in which push keeps its checkpoint. */
#pragma once

#include "client/push/checkpoint.h"

struct state;

/*
 * Locks the file against another push, and gives its checkpoint, or a new one if there is no file.
 * It also saves that, so a place that cannot be written is refused now. path is NULL for the
 * default.
 */
MUST_CHECK int state_open(const char *path, struct state **out, struct checkpoint **checkpoint,
			  struct error *err);
void state_close(struct state *state); /* accepts NULL */

/* After any crash, the file holds either the checkpoint from before or this one. */
MUST_CHECK int state_save(struct state *state, const struct checkpoint *checkpoint,
			  struct error *err);
