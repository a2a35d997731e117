/* A command as one line of text, which gives the same words again when pasted into a shell. */
#pragma once

#include "base/alloc.h"

/*
 * Joins the words, up to a NULL, and quotes those that need it. The line is UTF-8 without control
 * characters, since other bytes are spelled as in $'\n'. For free().
 */
NEVER_NULL char *command_spell(char *const *words);

/* The same from the bytes of /proc/PID/cmdline. For free(). */
NEVER_NULL char *command_from_cmdline(const char *bytes, size_t n);

/*
 * A copy of at most limit bytes, which must be 3 or more. A longer command is cut between two
 * characters, and ends with TEXT_CUT_MARK. For free().
 */
NEVER_NULL char *command_cut(const char *command, size_t limit);
